#include "graph/ops/resize.h"

#include <algorithm>
#include <cmath>

#include "graph/evaluation.h"
#include "graph/inference.h"
#include "graph/loops.h"

namespace ingot {
namespace {

// How one axis is resampled. Every mode is separable.
class AxisSampler {
 public:
  AxisSampler(const Resize& op, int axis, std::int64_t from, std::int64_t to)
      : op_(op),
        from_(static_cast<double>(from)),
        to_(static_cast<double>(to)),
        width_(op.scales.empty() ? to_ : op.scales[axis] * from_),
        start_(op.region.empty() ? 0 : op.region[axis]),
        end_(op.region.empty() ? 1 : op.region[op.shape.size() + axis]) {}

  bool changes_nothing() const {
    return from_ == to_ && width_ == to_ &&
           (op_.coordinates != Resize::Coordinates::kTfCropAndResize || (start_ == 0 && end_ == 1));
  }

  bool is_outside(std::int64_t index) const {
    const double x = source_of(index);
    return op_.coordinates == Resize::Coordinates::kTfCropAndResize && (x < 0 || x > from_ - 1);
  }

  std::int64_t nearest(std::int64_t index) const {
    // A scale such as 0.6 is no more exact than a float, and neither is what follows from it.
    const double x = op_.scales.empty() ? source_of(index) : static_cast<float>(source_of(index));
    switch (op_.rounding) {
      case Resize::Rounding::kRoundPreferFloor:
        return clamped(std::ceil(x - 0.5));
      case Resize::Rounding::kRoundPreferCeil:
        return clamped(std::floor(x + 0.5));
      case Resize::Rounding::kFloor:
        return clamped(std::floor(x));
      default:
        return clamped(std::ceil(x));
    }
  }

  std::vector<ResizeTap> taps(std::int64_t index) const {
    const double x = std::clamp(source_of(index), -from_ - 2, 2 * from_ + 2);
    const double squeeze = op_.antialias ? std::min(width_ / from_, 1.0) : 1;
    const double reach = (op_.mode == Resize::Mode::kLinear ? 1 : 2) / squeeze;
    std::vector<ResizeTap> found;
    double total = 0;
    for (auto i = static_cast<std::int64_t>(std::floor(x - reach)) + 1; static_cast<double>(i) < x + reach; ++i) {
      const auto position = static_cast<double>(i);
      const double weight = kernel(std::abs(position - x) * squeeze);
      if (weight == 0 || (op_.exclude_outside && clamped(position) != i)) continue;
      found.push_back({clamped(position), weight});
      total += weight;
    }
    for (ResizeTap& tap : found) tap.weight /= total;
    return found;
  }

 private:
  // Multiplying before dividing keeps positions that are whole, or halfway, exact.
  double source_of(std::int64_t index) const {
    const auto x = static_cast<double>(index);
    const double centre = (x + 0.5) * from_ / width_;
    switch (op_.coordinates) {
      case Resize::Coordinates::kHalfPixel:
        return centre - 0.5;
      case Resize::Coordinates::kHalfPixelSymmetric:
        return from_ / 2 * (1 - to_ / width_) + centre - 0.5;
      case Resize::Coordinates::kPytorchHalfPixel:
        return to_ > 1 ? centre - 0.5 : 0;
      case Resize::Coordinates::kAlignCorners:
        return to_ > 1 ? x * (from_ - 1) / (width_ - 1) : 0;
      case Resize::Coordinates::kAsymmetric:
        return x * from_ / width_;
      case Resize::Coordinates::kTfHalfPixelForNearest:
        return centre;
      default:
        return (to_ > 1 ? start_ + x * (end_ - start_) / (width_ - 1) : (start_ + end_) / 2) * (from_ - 1);
    }
  }

  double kernel(double distance) const {
    if (op_.mode == Resize::Mode::kLinear) return std::max(1 - distance, 0.0);
    const double a = op_.cubic_coefficient;
    if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
    return distance < 2 ? a * (distance - 1) * (distance - 2) * (distance - 2) : 0;
  }

  std::int64_t clamped(double position) const {
    return position > 0 ? static_cast<std::int64_t>(std::min(position, from_ - 1)) : 0;
  }

  const Resize& op_;
  double from_;
  double to_;
  double width_;  // The result's extent before it is rounded down.
  double start_;
  double end_;
};

template <class T>
Tensor interpolate_axis(const Tensor& source, int axis, std::int64_t extent, const AxisSampler& sampler) {
  Dims dims = source.dims();
  const AxisSplit split = split_at(dims, axis);
  dims[axis] = extent;
  std::vector<std::vector<ResizeTap>> taps(extent);
  for (std::int64_t i = 0; i < extent; ++i) taps[i] = sampler.taps(i);
  Tensor result = Tensor::zeros(kDTypeOf<T>, dims);
  const T* in = source.as<T>().data();
  T* out = result.as<T>().data();
  for (std::int64_t outer = 0; outer < split.outer; ++outer, in += split.extent * split.inner) {
    for (std::int64_t i = 0; i < extent; ++i, out += split.inner) {
      for (const ResizeTap& tap : taps[i]) {
        const auto weight = static_cast<T>(tap.weight);
        for (std::int64_t j = 0; j < split.inner; ++j) out[j] += weight * in[tap.position * split.inner + j];
      }
    }
  }
  return result;
}

void round_into_range(Tensor& numbers, DType dtype) {
  const auto least = static_cast<double>(lowest_of<std::int64_t>(dtype));
  const auto most = static_cast<double>(highest_of<std::uint64_t>(dtype));
  for (double& number : numbers.as<double>()) number = std::clamp(std::nearbyint(number), least, most);
}

}  // namespace

TensorTypes Resize::infer(Inference& inference) const {
  inference.require_count(1);
  inference.require_rank(0, static_cast<int>(shape.size()));
  inference.require(scales.empty() || scales.size() == shape.size(), "a scale for each axis");
  inference.require(region.empty() || region.size() == 2 * shape.size(), "a start and an end for each axis");
  for (const float scale : scales) inference.require(scale > 0 && std::isfinite(scale), "positive scales");
  for (const float limit : region) inference.require(std::isfinite(limit), "a finite region");
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == inference.shape(0)[axis]) continue;
    inference.require_at_most(0, shape[axis], "extents that are not negative");
    inference.require_at_most(min(shape[axis], 1), inference.shape(0)[axis], "an element to sample");
  }
  return {{inference.dtype(0), shape}};
}

std::vector<ResizeTap> Resize::taps(int axis, std::int64_t from, std::int64_t to, std::int64_t index) const {
  const AxisSampler sampler(*this, axis, from, to);
  if (sampler.changes_nothing()) return {{index, 1}};
  return mode == Mode::kNearest ? std::vector<ResizeTap>{{sampler.nearest(index), 1}} : sampler.taps(index);
}

void Resize::evaluate(Evaluation& evaluation) const {
  const Tensor& source = evaluation.input();
  const Dims dims = evaluation.resolve(shape);
  if (source.size() == 0 || element_count(dims) == 0)
    return evaluation.set_output(0, Tensor::zeros(source.dtype(), dims));
  const bool interpolates = mode != Mode::kNearest;
  const DType wide = is_float(source.dtype()) && source.dtype() != DType::kFloat64 ? DType::kFloat32 : DType::kFloat64;
  Tensor result = interpolates ? source.converted(wide) : source;
  for (int axis = source.rank() - 1; axis >= 0; --axis) {
    const AxisSampler sampler(*this, axis, source.dims()[axis], dims[axis]);
    if (sampler.changes_nothing()) continue;
    if (interpolates) {
      with_float_type(wide, [&]<class T>(T) { result = interpolate_axis<T>(result, axis, dims[axis], sampler); });
    } else {
      Dims positions(dims[axis]);
      for (std::int64_t i = 0; i < dims[axis]; ++i) positions[i] = sampler.nearest(i);
      result = take_along(result, axis, positions);
    }
  }
  for (int axis = 0; coordinates == Coordinates::kTfCropAndResize && axis < source.rank(); ++axis) {
    const AxisSampler sampler(*this, axis, source.dims()[axis], dims[axis]);
    Dims positions(dims[axis]);
    for (std::int64_t i = 0; i < dims[axis]; ++i) positions[i] = sampler.is_outside(i) ? -1 : i;
    result = take_along(result, axis, positions, filled(result.dtype(), {}, extrapolation));
  }
  if (interpolates && !is_float(source.dtype())) {
    result = result.clone();
    round_into_range(result, source.dtype());
  }
  evaluation.set_output(0, result);
}

}  // namespace ingot
