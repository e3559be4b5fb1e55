#pragma once

#include "passes/fusion.h"
#include "targets/cpu/planner.h"

namespace ingot::cpu {

/// A convolution, pooling, matrix product or attention, with the rest of its fusion.
void lower_arithmetic(Planner& planner, const Fusion& fusion);

/// A view, Concat, Pad, Gather or Resize. False if the node is none of these.
bool lower_movement(Planner& planner, const Node& node);

void lower_by_reference(Planner& planner, const Node& node);

}  // namespace ingot::cpu
