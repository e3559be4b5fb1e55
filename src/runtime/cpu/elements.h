#pragma once

#include "runtime/cpu/strided.h"

// Plain loops for what the vector kernels leave: other types, other strides and rare functions.

namespace ingot::cpu {

/// Reads a run of elements of any type as floats. `stride` counts bytes.
void read_floats(const Kernels& kernels, DType dtype, float scale, const std::byte* from, Index stride, Index count,
                 float* to);
/// The reverse, for the floating-point types, bool and quantised bytes.
void write_floats(const Kernels& kernels, DType dtype, float scale, const float* from, Index count, std::byte* to,
                  Index stride);

/// The vector kernel if there is one. Logical functions take booleans only.
PointwiseKernel pointwise_kernel(const Kernels& kernels, Fn fn);

}  // namespace ingot::cpu
