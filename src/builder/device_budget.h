#pragma once

#include <cstdint>

#include "engine/contents.h"

namespace ingot {

/// Throws if not even the smallest inputs could run within the budget: the weights, every GPU stage's arena and
/// workspace, and the tensors between stages. Zero is no budget. Larger inputs are judged when they come, since memory
/// follows the shape in use.
void require_device_room(const TargetPlan& plan, std::uint64_t budget_bytes);

/// Likewise for the shapes that the plan is tuned for, and for copies of host buffers, but only a warning.
void warn_of_little_device_room(const TargetPlan& plan, std::uint64_t budget_bytes);

}  // namespace ingot
