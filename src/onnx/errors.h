#pragma once

#include <string_view>

#include "base/error.h"

namespace ingot::onnx {

template <class... Args>
Error invalid(std::string_view pattern, const Args&... args) {
  return error(ErrorCode::kInvalidModel, pattern, args...);
}

template <class... Args>
Error unsupported(std::string_view pattern, const Args&... args) {
  return error(ErrorCode::kUnsupported, pattern, args...);
}

}  // namespace ingot::onnx
