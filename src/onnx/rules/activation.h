#pragma once

#include "onnx/emitter.h"

namespace ingot::onnx {

/// An activation by its ONNX name, as recurrent layers list them. Parameters that are left out take their defaults.
Value* activate(Emitter& e, std::string_view name, Value* x, std::optional<float> alpha, std::optional<float> beta);

}  // namespace ingot::onnx
