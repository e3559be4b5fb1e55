#pragma once

#include <memory>

#include "runtime/cuda/plan.h"
#include "runtime/executor.h"

namespace ingot::cuda {

/// Loads the kernels and packs the weights on this machine's GPU. The result keeps no reference to `plan`.
/// Throws kDevice if there is no GPU that runs the plan, and kInvalidEngine if the plan contradicts itself.
std::unique_ptr<LoadedStage> load_stage(const Plan& plan);

/// Whether a GPU of one architecture runs cubins made for another.
bool runs_on(int plan_architecture, int device_architecture);

}  // namespace ingot::cuda
