#pragma once

#include "ingot/model.h"
#include "onnx/scope.h"

namespace ingot::onnx {

/// Of the main graph, once it is imported and its dead nodes are gone.
ModelOutline outline_of(Scope& scope);

}  // namespace ingot::onnx
