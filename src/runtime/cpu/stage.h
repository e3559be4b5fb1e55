#pragma once

#include <memory>

#include "runtime/executor.h"

namespace ingot::cpu {

/// Readies a plan of the CPU target, with the best kernels that this processor can run.
std::unique_ptr<LoadedStage> load_stage(const Datum& plan);

}  // namespace ingot::cpu
