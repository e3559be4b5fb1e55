// Samplers whose other operands say where to read.
#pragma once

#include "targets/cuda/lowering/site.h"

namespace ingot::cuda {

Candidates list_scatter(const Site& site);
Candidates list_region_pool(const Site& site);

}  // namespace ingot::cuda
