#pragma once

#include "graph/op.h"

namespace ingot {

/// The same elements in row-major order, under other extents.
struct Reshape {
  static constexpr std::string_view kName = "reshape";
  Shape shape;

  static constexpr auto fields() { return std::tuple{Field{"shape", &Reshape::shape}}; }
  TensorTypes infer(Inference& inference) const;
  void evaluate(Evaluation& evaluation) const;
};

/// Axis i of the result is axis `order[i]` of the operand.
struct Transpose {
  static constexpr std::string_view kName = "transpose";
  std::vector<int> order;

  static constexpr auto fields() { return std::tuple{Field{"order", &Transpose::order}}; }
  TensorTypes infer(Inference& inference) const;
  void evaluate(Evaluation& evaluation) const;
};

/// Elements start, start + step, ... along one axis. All `count` of them are in range.
struct Slice {
  static constexpr std::string_view kName = "slice";
  int axis = 0;
  Extent start;
  Extent count;
  std::int64_t step = 1;  ///< May be negative.

  static constexpr auto fields() {
    return std::tuple{Field{"axis", &Slice::axis}, Field{"start", &Slice::start}, Field{"count", &Slice::count},
                      Field{"step", &Slice::step}};
  }
  TensorTypes infer(Inference& inference) const;
  void evaluate(Evaluation& evaluation) const;
};

/// Broadcasts to `shape`, which is the result's whole shape.
struct Expand {
  static constexpr std::string_view kName = "expand";
  Shape shape;

  static constexpr auto fields() { return std::tuple{Field{"shape", &Expand::shape}}; }
  TensorTypes infer(Inference& inference) const;
  void evaluate(Evaluation& evaluation) const;
};

}  // namespace ingot
