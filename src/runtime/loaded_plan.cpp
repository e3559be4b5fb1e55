#include "runtime/loaded_plan.h"

#include <cstdlib>

#include "runtime/cpu/stage.h"
#include "runtime/cuda/stage.h"
#include "runtime/reference_stage.h"

namespace ingot {

std::unique_ptr<LoadedStage> load_stage(const CompiledStage& stage) {
  if (stage.device == "cuda") return cuda::load_stage(from_datum<cuda::Plan>(stage.plan));
  if (stage.device == "cpu") return cpu::load_stage(stage.plan);
  if (stage.device == "reference") return reference::load_stage(from_datum<reference::Plan>(stage.plan));
  throw error(ErrorCode::kInvalidEngine, "a stage is for the unknown device '{}'", stage.device);
}

int gpu_architecture(const TargetPlan& plan) {
  for (const PlacedStage& stage : plan.stages) {
    const std::string& name = stage.compiled.architecture;
    if (runs_on_gpu(stage.compiled) && name.starts_with("sm_")) return std::atoi(name.c_str() + 3);
  }
  return 0;
}

LoadedPlan::LoadedPlan(std::shared_ptr<const TargetPlan> stored) : plan(std::move(stored)) {
  for (const PlacedStage& stage : plan->stages) {
    stages.push_back(load_stage(stage.compiled));
    uses_gpu |= runs_on_gpu(stage.compiled);
    device_weight_bytes += stages.back()->device_weight_bytes();
  }
}

}  // namespace ingot
