#pragma once

#include "onnx/emitter.h"

namespace ingot::onnx {

/// In ONNX an axis broadcasts whenever its extent is 1 in a run, but in a core graph only if it is the constant 1.
/// This stretches `x` by a gather along the open axes that are likely to be 1 where `other` is not: those that are so
/// at the opt shapes, and those that the data decides. Any other open axes must then be equal, which costs nothing.
Value* stretch_open_axes(Emitter& e, Value* x, const Shape& other);

}  // namespace ingot::onnx
