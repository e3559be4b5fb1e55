#pragma once

#include "graph/graph.h"

namespace ingot::cpu {

/// Concats are followed into one another only so far, which bounds recursion. Deeper nesting costs a copy.
inline constexpr int kDeepestConcat = 256;

/// The types that the kernels widen to float32 and compute on.
bool computes_as_float(DType dtype);

/// Whether a kernel, or a view, stands for the node. Any other runs by its reference meaning, as a step of the plan.
bool has_kernel(const Node& node);

/// Whether its kernel ends in a program, which can take in the pointwise nodes that follow.
bool has_epilogue(const Node& node);

bool is_depthwise(const Node& node);

/// Whether it multiplies bytes. Other nodes with int8 operands round them, and multiply floats.
bool multiplies_int8(const Node& node);

/// The scale with which the value is held as bytes, or zero. It is held so only if some product reads it so.
float quantized_scale(const Value& value, int concats_left = kDeepestConcat);

}  // namespace ingot::cpu
