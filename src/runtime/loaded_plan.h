#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/contents.h"
#include "runtime/executor.h"

namespace ingot {

/// Hands a stage to the runtime of its device.
std::unique_ptr<LoadedStage> load_stage(const CompiledStage& stage);

inline bool runs_on_gpu(const CompiledStage& stage) { return stage.device == "cuda"; }
/// 87 if its GPU stages are for sm_87, and 0 if it has none.
int gpu_architecture(const TargetPlan& plan);

/// A plan made ready on this machine. Contexts share it.
struct LoadedPlan {
  explicit LoadedPlan(std::shared_ptr<const TargetPlan> stored);

  std::shared_ptr<const TargetPlan> plan;
  std::vector<std::unique_ptr<LoadedStage>> stages;
  bool uses_gpu = false;
  std::uint64_t device_weight_bytes = 0;
};

}  // namespace ingot
