#pragma once

#include "passes/fusion.h"
#include "targets/cpu/planner.h"

namespace ingot::cpu {

/// Gives the step its shape and its program: the fusion's nodes after the anchor, and the stores. `order` is the
/// order of the anchor's axes in which its kernel works.
void write_epilogue(Planner& planner, const Fusion& fusion, const Order& order, Step& step);

/// A pointwise or reduction fusion: one pass over the data for each reduction, and one for what is stored after them.
void lower_elementwise(Planner& planner, const Fusion& fusion);

/// The value as floats, rounded as if stored so.
Place rounded(Planner& planner, const Value* value, const Storage& storage, const Order& order);

}  // namespace ingot::cpu
