#pragma once

#include "onnx/emitter.h"

// In ONNX an axis broadcasts whenever its extent is 1 in a run, but in a core graph only if it is the constant 1. An
// open axis can be stretched by a gather, which costs a copy and ends a fusion. So only those that are likely to need
// it are, by the rules in docs/onnx.md. Any others must be equal.
namespace ingot::onnx {

/// Stretches the operands' open axes to each other's, leaving out the last `kept_axes`.
Values stretch_open_axes(Emitter& e, Values operands, int kept_axes = 0);
/// Stretches those of `x` alone.
Value* stretch_open_axes(Emitter& e, Value* x, const Shape& other);

/// Gives an axis the extent `wanted`, which it must have already unless it is 1 in the run.
Value* stretch_axis(Emitter& e, Value* x, int axis, const Extent& wanted);

}  // namespace ingot::onnx
