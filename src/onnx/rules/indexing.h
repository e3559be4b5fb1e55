#pragma once

#include "onnx/emitter.h"

namespace ingot::onnx {

/// ONNX's GatherElements: the result has the shape of `indices`, which replace the position along one axis.
Value* gather_elements(Emitter& e, Value* data, Value* indices, int axis);

}  // namespace ingot::onnx
