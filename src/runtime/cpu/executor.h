#pragma once

#include "runtime/cpu/schedule.h"
#include "runtime/executor.h"

namespace ingot::cpu {

/// `options.threads` is not zero here.
std::unique_ptr<Executor> make_plan_executor(const PackedPlan& packed, const ExecutorOptions& options);

}  // namespace ingot::cpu
