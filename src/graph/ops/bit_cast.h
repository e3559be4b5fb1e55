#pragma once

#include "graph/op.h"

namespace ingot {

/// The same bits as another type of the same size.
struct BitCast {
  static constexpr std::string_view kName = "bit_cast";
  DType to = DType::kFloat32;

  static constexpr auto fields() { return std::tuple{Field{"to", &BitCast::to}}; }
  TensorTypes infer(Inference& inference) const;
  void evaluate(Evaluation& evaluation) const;
};

}  // namespace ingot
