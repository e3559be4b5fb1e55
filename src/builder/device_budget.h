#pragma once

#include <cstdint>

#include "engine/contents.h"

namespace ingot {

/// Throws if not even the smallest inputs could run within the budget. Zero is no budget. Larger inputs are judged
/// when they come, since memory follows the shape in use.
void require_device_room(const TargetPlan& plan, std::uint64_t budget_bytes);

}  // namespace ingot
