#pragma once

#include "graph/ops/ordering.h"
#include "onnx/emitter.h"

namespace ingot::onnx {

/// ONNX's GatherElements: the result has the shape of `indices`, which replace the position along one axis.
Value* gather_elements(Emitter& e, Value* data, Value* indices, int axis);

/// Scatters into data whose first `indexed_axes` count as one, which `rows` indexes.
Value* scatter_rows(Emitter& e, Scatter op, Value* data, int indexed_axes, Value* rows, Value* updates);

}  // namespace ingot::onnx
