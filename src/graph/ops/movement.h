#pragma once

#include "graph/op.h"

namespace ingot {

/// Joins tensors along one axis. Every other extent must agree.
struct Concat {
  static constexpr std::string_view kName = "concat";
  int axis = 0;

  static constexpr auto fields() { return std::tuple{Field{"axis", &Concat::axis}}; }
  TensorTypes infer(Inference& inference) const;
  void evaluate(Evaluation& evaluation) const;
};

/// Grows every axis by amounts that are not negative. Operands: x, and a scalar to fill with if the mode is constant.
struct Pad {
  static constexpr std::string_view kName = "pad";
  enum class Mode { kConstant, kReflect, kEdge, kWrap };
  Mode mode = Mode::kConstant;
  Shape before;
  Shape after;

  static constexpr auto fields() {
    return std::tuple{Field{"mode", &Pad::mode}, Field{"before", &Pad::before}, Field{"after", &Pad::after}};
  }
  TensorTypes infer(Inference& inference) const;
  void evaluate(Evaluation& evaluation) const;
};

/// Replaces one axis of the data by the axes of the indices. A negative index counts from the end, and an index that
/// is still out of range is clamped. Operands: data, indices (int32 or int64).
struct Gather {
  static constexpr std::string_view kName = "gather";
  int axis = 0;

  static constexpr auto fields() { return std::tuple{Field{"axis", &Gather::axis}}; }
  TensorTypes infer(Inference& inference) const;
  void evaluate(Evaluation& evaluation) const;
};

}  // namespace ingot
