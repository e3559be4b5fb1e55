#pragma once

#include "runtime/cuda/plan.h"
#include "runtime/stage_flow.h"

namespace ingot::cuda {

StageFlow trace_flow(const Plan& plan);

}  // namespace ingot::cuda
