#pragma once

#include "graph/ops/check_indices.h"
#include "onnx/emitter.h"

namespace ingot::onnx {

/// Indices that the model gave, with a check that they are in range. Where they follow from constants and shapes it
/// becomes a requirement, which costs nothing in a run and holds on every target. Otherwise it is a node.
Value* checked_indices(Emitter& e, Value* indices, CheckIndices check);
/// The same for indices along one axis of `data`.
Value* checked_indices(Emitter& e, Value* indices, const Value& data, int axis);

}  // namespace ingot::onnx
