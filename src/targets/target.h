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

/// A place where nodes can run.
class Target {
 public:
  virtual ~Target() = default;
  /// As `--target` spells it: "cuda:sm_90".
  virtual std::string name() const = 0;
  /// Why it cannot run this node, or nothing if it can.
  virtual std::optional<std::string> refusal(const Node& node) const = 0;
  /// Fuses, lays out and tunes a graph of accepted nodes. Its inputs and outputs are dense and in their own types,
  /// whatever their `narrowed` says.
  virtual CompiledStage compile(Graph graph, const BuildOptions& options) const = 0;
};

std::unique_ptr<Target> make_reference_target();
std::unique_ptr<Target> make_cpu_target();
/// `architecture` is 87 for sm_87, or 0 for this machine's GPU. Throws if that GPU or NVRTC is missing.
std::unique_ptr<Target> make_cuda_target(int architecture = 0);

}  // namespace ingot
