#pragma once

#include "graph/builder.h"
#include "targets/cuda/gpu.h"

namespace ingot::cuda {

/// conv(a, v) + conv(b, w) => conv(concat(a, b), concat(v, w)) for 1x1 convolutions and their biases, as where a
/// residual block projects its shortcut. It saves writing and reading one wide result. Null where it would not pay.
Value* merge_summed_convs(const Node& sum, GraphBuilder& builder, const Gpu& gpu);

}  // namespace ingot::cuda
