#pragma once

#include "targets/cuda/lowering/site.h"

namespace ingot::cuda {

/// Whether this Reduce, Statistics, Softmax or Normalize is best run a row at a time, given its operand's layout.
bool reduces_rows(const Node& node, const Layout& operand, const Gpu& gpu);

Candidates list_reduction(const Site& site);

}  // namespace ingot::cuda
