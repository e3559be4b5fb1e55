#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ingot/options.h"
#include "ingot/report.h"

namespace ingot {

/// "0.1.0".
std::string version();

using NamedShapes = std::map<std::string, Dims>;

/// A built model. Copies share everything, and any number of threads may use one at once.
///
/// Loading checks the file and touches no device, so any engine can be inspected anywhere. The first `Context`
/// makes it ready on this machine. An engine holds GPU code: trust it as you would a program.
class Engine {
 public:
  /// Maps the file, which must not be overwritten in place while the engine lives. (`save` never does that.)
  static Engine load(const std::string& path);
  /// Copies the bytes.
  static Engine deserialize(std::string_view bytes);
  /// Whether a file starts like an engine, ours or TensorRT's, so that `load` is the one to judge it.
  static bool is_engine_file(const std::string& path);

  /// On failure, a file that was there is left whole.
  void save(const std::string& path) const;
  std::string serialize() const;

  /// In the model's order.
  const std::vector<TensorInfo>& inputs() const;
  const std::vector<TensorInfo>& outputs() const;
  /// An unknown name throws, with the list of real ones.
  const TensorInfo& input(std::string_view name) const;
  const TensorInfo& output(std::string_view name) const;
  /// At least one, and each names every input. A context accepts the shapes that fit any one of them.
  const std::vector<Profile>& profiles() const;

  const Metadata& metadata() const;
  /// The same engine with other metadata.
  Engine with_metadata(Metadata metadata) const;
  EngineReport report() const;

  /// Picks the stored plan that fits this machine, loads its kernels and packs its weights, once. If none fits, the
  /// full library plans again from the graph, and the lean runtime throws. Returns the plan in use.
  const PlanReport& prepare() const;

  struct State;
  explicit Engine(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  const State& state() const { return *state_; }

 private:
  std::shared_ptr<const State> state_;
};

}  // namespace ingot
