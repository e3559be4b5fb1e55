#include "graph/ops/snap_to_grid.h"

#include <algorithm>
#include <cmath>

#include "graph/evaluation.h"
#include "graph/inference.h"

namespace ingot {

TensorTypes SnapToGrid::infer(Inference& inference) const {
  inference.require_count(1);
  inference.require(inference.dtype(0) == DType::kFloat32 && scale > 0, "float32 and a positive scale");
  return {inference.type(0)};
}

void SnapToGrid::evaluate(Evaluation& evaluation) const {
  const auto zero = static_cast<float>(zero_point);
  const std::span<const float> in = evaluation.input().as<float>();
  std::transform(in.begin(), in.end(), evaluation.output().as<float>().begin(), [&](float x) {
    return scale * (std::clamp(std::nearbyint(x / scale) + zero, -128.0F, 127.0F) - zero);
  });
}

}  // namespace ingot
