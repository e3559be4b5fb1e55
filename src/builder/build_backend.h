#pragma once

#include <memory>
#include <optional>

#include "builder/build_limits.h"
#include "engine/contents.h"
#include "precision/backend.h"

namespace ingot {

/// Runs a plan of this graph on host tensors. Nothing is loaded until the first run.
Runnable make_runnable(const Graph& graph, std::shared_ptr<const TargetPlan> plan, const BuildOptions& options);

/// Compiles and runs graphs for the precision stage: on the chain's target if it is on this machine and has the
/// memory, and otherwise in a simulation of its rounding.
class BuildBackend {
 public:
  BuildBackend(const TargetChain& chain, BuildLimits& limits);

  /// It refers to this object.
  Backend backend();
  /// The plan of the last `finish`, if the target is on this machine.
  std::shared_ptr<TargetPlan> take_finished_plan() { return std::move(finished_); }

 private:
  Runnable compile_trial(const Graph& graph);
  Runnable compile_finished(const Graph& graph);
  Runnable simulate(const Graph& graph);
  Runnable simulated_if_out_of_room(Runnable real, const Graph& graph);

  const TargetChain& chain_;
  BuildLimits& limits_;
  bool runs_here_;
  bool simulated_ = false;
  std::shared_ptr<TargetPlan> finished_;
};

}  // namespace ingot
