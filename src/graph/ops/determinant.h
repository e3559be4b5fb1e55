#pragma once

#include "graph/op.h"

namespace ingot {

/// [..., n, n] to [...].
struct Determinant {
  static constexpr std::string_view kName = "determinant";

  static constexpr auto fields() { return std::tuple{}; }
  TensorTypes infer(Inference& inference) const;
  void evaluate(Evaluation& evaluation) const;
};

}  // namespace ingot
