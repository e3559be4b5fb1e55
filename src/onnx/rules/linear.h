#pragma once

#include "onnx/emitter.h"

namespace ingot::onnx {

/// NumPy's matmul, where either operand may be a vector.
Value* matrix_product(Emitter& e, Value* a, Value* b);

}  // namespace ingot::onnx
