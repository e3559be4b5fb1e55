#pragma once

#include "runtime/plan_choice.h"

namespace ingot {

/// Plans an engine's graph for this machine, and checks a plan of short floats against FP32 on made-up inputs. One that
/// fails gives way to an FP32 plan.
Replanned plan_for_this_machine(const EngineContents& contents);

}  // namespace ingot
