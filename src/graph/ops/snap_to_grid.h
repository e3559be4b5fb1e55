#pragma once

#include "graph/op.h"

namespace ingot {

/// scale * (clamp(round(x / scale) + zero_point, -128, 127) - zero_point): quantisation and its inverse, as one node
/// that no rewrite looks into. The precision stage spells it out again, so targets never meet it.
struct SnapToGrid {
  static constexpr std::string_view kName = "snap_to_grid";
  float scale = 1;
  int zero_point = 0;

  static constexpr auto fields() {
    return std::tuple{Field{"scale", &SnapToGrid::scale}, Field{"zero_point", &SnapToGrid::zero_point}};
  }
  TensorTypes infer(Inference& inference) const;
  void evaluate(Evaluation& evaluation) const;
};

}  // namespace ingot
