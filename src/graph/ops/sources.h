#pragma once

#include "graph/op.h"

namespace ingot {

/// An int64 tensor whose elements are known once shapes are: what is left of arithmetic on shapes.
struct ExtentValues {
  static constexpr std::string_view kName = "extent_values";
  Dims dims;
  std::vector<Extent> values;

  static constexpr auto fields() {
    return std::tuple{Field{"dims", &ExtentValues::dims}, Field{"values", &ExtentValues::values}};
  }
  TensorTypes infer(Inference& inference) const;
  void evaluate(Evaluation& evaluation) const;
};

/// The int64 vector 0, 1, ..., count - 1.
struct Iota {
  static constexpr std::string_view kName = "iota";
  Extent count;

  static constexpr auto fields() { return std::tuple{Field{"count", &Iota::count}}; }
  TensorTypes infer(Inference& inference) const;
  void evaluate(Evaluation& evaluation) const;
};

}  // namespace ingot
