#pragma once

#include <memory>

#include "runtime/executor.h"

namespace ingot::cpu {

struct Kernels;

/// Readies a plan of the CPU target, with the best kernels that this processor can run.
std::unique_ptr<LoadedStage> load_stage(const Datum& plan);
/// The same with one of `supported_kernels()`.
std::unique_ptr<LoadedStage> load_stage(const Datum& plan, const Kernels& kernels);

}  // namespace ingot::cpu
