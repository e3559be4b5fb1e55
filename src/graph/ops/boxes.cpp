#include "graph/ops/boxes.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "graph/evaluation.h"
#include "graph/inference.h"
#include "graph/loops.h"

namespace ingot {
namespace {

float intersection_over_union(const float* a, const float* b) {
  const float height = std::min(a[2], b[2]) - std::max(a[0], b[0]);
  const float width = std::min(a[3], b[3]) - std::max(a[1], b[1]);
  if (!(height > 0 && width > 0)) return 0;
  const float shared = height * width;
  return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared);
}

/// The pixels that one cell of a region's grid reads along one axis.
struct CellTaps {
  struct Tap {
    std::int64_t pixel;
    double weight;
  };
  std::vector<Tap> taps;
  double samples = 0;
  bool leaves_image = false;
};

CellTaps interpolated_taps(double start, double length, std::int64_t samples, std::int64_t size) {
  CellTaps cell{.samples = samples > 0 ? static_cast<double>(samples) : std::ceil(length)};
  const double spacing = length / cell.samples;
  const auto limit = static_cast<double>(size);
  if (!(cell.samples >= 1 && std::isfinite(start + length)) || size == 0) return {};
  // Adaptive samples are at least half a pixel apart, so however large the region, few lie in the image.
  const double first = samples > 0 ? 0 : std::max(std::floor((-1 - start) / spacing) - 1, 0.0);
  const auto visited =
      static_cast<std::int64_t>(std::clamp(cell.samples - first, 0.0, samples > 0 ? cell.samples : 2 * limit + 8));
  for (std::int64_t i = 0; i < visited; ++i) {
    const double position = start + (first + static_cast<double>(i) + 0.5) * spacing;
    if (position < -1 || position > limit) continue;
    const double inside = std::clamp(position, 0.0, limit - 1);
    const auto low = static_cast<std::int64_t>(inside);
    const double fraction = inside - static_cast<double>(low);
    cell.taps.push_back({low, 1 - fraction});
    cell.taps.push_back({std::min(low + 1, size - 1), fraction});
  }
  cell.leaves_image = static_cast<double>(cell.taps.size()) < 2 * cell.samples;
  return cell;
}

std::vector<CellTaps> taps_along(const RegionPool& op, double low, double high, std::int64_t cells, std::int64_t size) {
  std::vector<CellTaps> all(cells);
  const bool whole_pixels = op.kind == RegionPool::Kind::kMaxOfPixels;
  const double start = whole_pixels ? std::round(low) : low;
  const double side = std::max<double>(whole_pixels ? std::round(high) - start + 1 : high - low, op.least_side);
  const double length = side / static_cast<double>(cells);
  for (std::int64_t i = 0; i < cells && std::isfinite(start + side); ++i) {
    const double offset = static_cast<double>(i) * side / static_cast<double>(cells);
    if (!whole_pixels) {
      all[i] = interpolated_taps(start + offset, length, op.samples, size);
      continue;
    }
    const auto bounded = [&](double pixel) {
      return static_cast<std::int64_t>(std::clamp<double>(start + pixel, 0, static_cast<double>(size)));
    };
    const std::int64_t end = bounded(std::ceil(static_cast<double>(i + 1) * side / static_cast<double>(cells)));
    for (std::int64_t pixel = bounded(std::floor(offset)); pixel < end; ++pixel) all[i].taps.push_back({pixel, 1});
  }
  return all;
}

template <class T>
double pool_cell(RegionPool::Kind kind, const T* plane, std::int64_t width, const CellTaps& rows,
                 const CellTaps& columns) {
  if (rows.taps.empty() || columns.taps.empty()) return 0;
  double sum = 0;
  double largest = rows.leaves_image || columns.leaves_image ? 0 : -std::numeric_limits<double>::infinity();
  for (const CellTaps::Tap& row : rows.taps) {
    for (const CellTaps::Tap& column : columns.taps) {
      const double term = row.weight * column.weight * plane[row.pixel * width + column.pixel];
      sum += term;
      largest = std::max(largest, term);
    }
  }
  return kind == RegionPool::Kind::kAverage ? sum / (rows.samples * columns.samples) : largest;
}

}  // namespace

TensorTypes SuppressBoxes::infer(Inference& inference) const {
  inference.require_count(4);
  for (int i = 0; i < 4; ++i) {
    inference.require(inference.dtype(i) == DType::kFloat32, "float32 operands");
    inference.require_rank(i, i < 2 ? 3 : 0);
  }
  const Shape& boxes = inference.shape(0);
  const Shape& scores = inference.shape(1);
  inference.require(boxes[2] == 4, "four numbers for each box");
  inference.require_equal(boxes[1], scores[2], "a score for each box");
  return {{DType::kInt64, {inference.require_equal(boxes[0], scores[0], "one batch size"), scores[1], count}}};
}

void SuppressBoxes::evaluate(Evaluation& evaluation) const {
  const Dims& dims = evaluation.input(1).dims();
  const std::int64_t most = evaluation.resolve(count);
  const float overlap_limit = evaluation.input(2).as<float>()[0];
  const float score_floor = evaluation.input(3).as<float>()[0];
  const auto result = evaluation.output().as<std::int64_t>();
  std::ranges::fill(result, -1);
  for (std::int64_t row = 0; row < dims[0] * dims[1]; ++row) {
    const float* boxes = evaluation.input(0).as<float>().data() + row / dims[1] * dims[2] * 4;
    const float* scores = evaluation.input(1).as<float>().data() + row * dims[2];
    Dims candidates;
    for (std::int64_t box = 0; box < dims[2]; ++box) {
      if (scores[box] > score_floor) candidates.push_back(box);
    }
    std::ranges::sort(candidates, [&](std::int64_t a, std::int64_t b) {
      return scores[a] > scores[b] || (scores[a] == scores[b] && a < b);
    });
    std::int64_t* const first = result.data() + row * most;
    std::int64_t* end = first;
    for (const std::int64_t box : candidates) {
      if (end == first + most) break;
      const auto overlaps = [&](std::int64_t kept) {
        return intersection_over_union(boxes + kept * 4, boxes + box * 4) > overlap_limit;
      };
      if (std::none_of(first, end, overlaps)) *end++ = box;
    }
  }
}

TensorTypes RegionPool::infer(Inference& inference) const {
  inference.require_count(3);
  inference.require_float(0);
  inference.require_rank(0, 4);
  inference.require_rank(1, 2);
  inference.require_rank(2, 1);
  inference.require_index(2);
  inference.require(inference.shape(1)[1] == 4, "four numbers for each region");
  inference.require(height > 0 && width > 0 && samples >= 0 && samples <= 1 << 16, "a grid, and at most 65536 samples");
  const Extent regions =
      inference.require_equal(inference.shape(1)[0], inference.shape(2)[0], "an image for each region");
  inference.require_at_most(min(regions, 1), inference.shape(0)[0], "an image");
  return {{inference.dtype(0), {regions, inference.shape(0)[1], height, width}}};
}

void RegionPool::evaluate(Evaluation& evaluation) const {
  const Dims& dims = evaluation.input().dims();
  const Tensor& regions = evaluation.input(1);
  with_float_type(evaluation.input().dtype(), [&]<class T>(T) {
    const Tensor x = evaluation.input().converted(kDTypeOf<T>);
    Tensor result(kDTypeOf<T>, evaluation.output_dims());
    T* next = result.as<T>().data();
    for (std::int64_t region = 0; region < result.dims()[0]; ++region) {
      const auto corner = [&](int index) { return regions.number_at(region * 4 + index); };
      const std::vector<CellTaps> rows = taps_along(*this, corner(1), corner(3), height, dims[2]);
      const std::vector<CellTaps> columns = taps_along(*this, corner(0), corner(2), width, dims[3]);
      const std::int64_t image = std::clamp<std::int64_t>(evaluation.input(2).integer_at(region), 0, dims[0] - 1);
      for (std::int64_t channel = 0; channel < dims[1]; ++channel) {
        const T* plane = x.as<T>().data() + (image * dims[1] + channel) * dims[2] * dims[3];
        for (const CellTaps& row : rows) {
          for (const CellTaps& column : columns) *next++ = static_cast<T>(pool_cell(kind, plane, dims[3], row, column));
        }
      }
    }
    evaluation.set_output(0, result);
  });
}

}  // namespace ingot
