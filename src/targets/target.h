#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/stage.h"
#include "graph/graph.h"
#include "ingot/options.h"

namespace ingot {

/// Thrown by `Target::compile` when nodes that it had accepted turn out not to work. They move to the next target.
struct NodesRefused : Error {
  NodesRefused(std::vector<std::string> failed_origins, std::string reason)
      : Error(ErrorCode::kUnsupported, std::move(reason)), origins(std::move(failed_origins)) {}
  std::vector<std::string> origins;
};

/// The refusal of a node that the user sent elsewhere. It is no fallback.
inline constexpr std::string_view kMovedOnRequest = "it was asked to run elsewhere";

/// Nodes that a target is to compile together, and the tensors that cross their border.
struct Piece {
  std::vector<const Node*> nodes;
  std::vector<const Value*> inputs;
  std::vector<const Value*> outputs;
};

struct Objection {
  const Node* node;
  std::string reason;
};

/// A place where nodes can run.
class Target {
 public:
  virtual ~Target() = default;
  /// As `--target` spells it: "cuda:sm_90".
  virtual std::string name() const = 0;
  /// Why it cannot run this node, or nothing if it can.
  virtual std::optional<std::string> refusal(const Node& node) const = 0;
  /// Rewrites a simplified graph so that it refuses less of it. Only the target that was asked for is called.
  virtual void adapt(Graph& /*graph*/) const {}
  /// Accepted nodes that must move on after all, now that it sees its pieces. It is asked again until there are none.
  /// With `may_choose`, it may also give up nodes that it could run. Only the target that was asked for is called.
  virtual std::vector<Objection> review(const std::vector<Piece>& /*pieces*/, bool /*may_choose*/) const { return {}; }
  /// Fuses, lays out and tunes a graph of accepted nodes. Its inputs and outputs are dense and in their own types,
  /// whatever their `narrowed` says.
  virtual CompiledStage compile(Graph graph, const BuildOptions& options) const = 0;
};

std::unique_ptr<Target> make_reference_target();
std::unique_ptr<Target> make_cpu_target();
/// `architecture` is 87 for sm_87, or 0 for this machine's GPU. Throws if that GPU or NVRTC is missing.
std::unique_ptr<Target> make_cuda_target(int architecture = 0);

}  // namespace ingot
