#pragma once

#include "targets/cuda/lowering/site.h"

namespace ingot::cuda {

/// Whether an Attention node runs as one kernel. Any other is first spelled out as products and a softmax.
bool has_flash_kernel(const Node& attention, const Gpu& gpu);

Candidates list_attention(const Site& site);

}  // namespace ingot::cuda
