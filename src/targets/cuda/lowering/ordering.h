// Operators that rank or scan the elements of rows.
#pragma once

#include "targets/cuda/lowering/site.h"

namespace ingot::cuda {

Candidates list_arg_reduce(const Site& site);
Candidates list_cumulative(const Site& site);
Candidates list_top_k(const Site& site);
Candidates list_suppress_boxes(const Site& site);
Candidates list_non_zero(const Site& site);

}  // namespace ingot::cuda
