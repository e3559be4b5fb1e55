#pragma once

#include "ingot/model.h"
#include "onnx/proto.h"

namespace ingot::onnx {

/// The graph then points into `edits`. Throws if they name what it lacks, or give two tensors one name.
void apply_edits(const ModelEdits& edits, GraphProto& graph);

}  // namespace ingot::onnx
