#pragma once

#include "base/datum.h"
#include "runtime/stage_flow.h"

namespace ingot::cpu {

/// As one thread would run the plan.
StageFlow trace_flow(const Datum& stored_plan);

}  // namespace ingot::cpu
