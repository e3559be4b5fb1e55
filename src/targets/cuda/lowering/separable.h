#pragma once

#include "targets/cuda/lowering/site.h"

namespace ingot::cuda {

/// Kernels for a whole chain of a depthwise convolution and a pointwise one on either side of it, or both. Nothing for
/// any other chain.
Candidates list_separable(std::span<const Site> chain);

}  // namespace ingot::cuda
