#pragma once

#include "graph/op.h"

namespace ingot {

/// Greedy non-maximum suppression, with a result of fixed size: int64 [batch, classes, count] holds the positions of
/// the boxes kept, best first (the earlier of equals), and then -1. The operands are float32: boxes [batch, n, 4] as
/// (low y, low x, high y, high x), scores [batch, classes, n], and two scalars. A box goes if its intersection over
/// union with a kept box exceeds the first, or if its score does not exceed the second.
struct SuppressBoxes {
  static constexpr std::string_view kName = "suppress_boxes";
  Extent count;

  static constexpr auto fields() { return std::tuple{Field{"count", &SuppressBoxes::count}}; }
  TensorTypes infer(Inference& inference) const;
  void evaluate(Evaluation& evaluation) const;
};

/// Pools each region to a grid, giving [regions, channels, height, width]. Operands: x [batch, channels, h, w], regions
/// [regions, 4] as (x1, y1, x2, y2) in pixels of x, and the int64 image [regions] of each, which is clamped.
struct RegionPool {
  static constexpr std::string_view kName = "region_pool";
  /// The first two interpolate samples, as ONNX's RoiAlign does. The last takes whole pixels, as MaxRoiPool does.
  enum class Kind { kAverage, kMaxOfWeighted, kMaxOfPixels };
  Kind kind = Kind::kAverage;
  std::int64_t height = 1;
  std::int64_t width = 1;
  std::int64_t samples = 0;  ///< Along each side of a cell. Zero means about one for each pixel.
  float least_side = 0;      ///< A region is widened to this.

  static constexpr auto fields() {
    return std::tuple{Field{"kind", &RegionPool::kind}, Field{"height", &RegionPool::height},
                      Field{"width", &RegionPool::width}, Field{"samples", &RegionPool::samples},
                      Field{"least_side", &RegionPool::least_side}};
  }
  TensorTypes infer(Inference& inference) const;
  void evaluate(Evaluation& evaluation) const;
};

}  // namespace ingot
