#include "graph/storage.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "graph/loops.h"

namespace ingot {
namespace {

// Weights whose largest magnitude lies between these lose nothing that matters to float16's range.
constexpr float kLeastHealthyPeak = 0x1p-8F;
constexpr float kLargestHalf = 65504;
// The reciprocal of a scale must be finite too.
constexpr float kLeastScale = 0x1p-126F;

float round_to_tf32(float value) {
  if (!std::isfinite(value)) return value;
  return std::bit_cast<float>((std::bit_cast<std::uint32_t>(value) + 0x1000U) & ~0x1FFFU);
}

void round_to_int8(const float* from, float* to, std::int64_t count, float scale) {
  // At this magnitude a float's last place is 1, so adding it rounds to an integer.
  constexpr float kRounder = 0x1.8p23F;
  for (std::int64_t i = 0; i < count; ++i) {
    const float steps = from[i] / scale;
    const float held = steps >= -128 ? std::min(steps, 127.0F) : steps < 0 ? -128.0F : 0.0F;
    to[i] = ((held + kRounder) - kRounder) * scale;
  }
}

template <class Function>
Tensor map_floats(const Tensor& tensor, Function function) {
  const Tensor source = tensor.converted(DType::kFloat32);
  Tensor result(DType::kFloat32, tensor.dims());
  std::transform(source.as<float>().begin(), source.as<float>().end(), result.as<float>().begin(), function);
  return result;
}

// The largest finite magnitude of each channel.
std::vector<float> channel_peaks(const Tensor& weights, int axis) {
  const AxisSplit split = split_at(weights.dims(), axis);
  const Tensor wide = weights.converted(DType::kFloat32);
  // Magnitudes order as their bits do, and integer maxima vectorise.
  const std::int32_t* bits = wide.as<std::int32_t>().data();
  const auto magnitude = [](std::int32_t word) { return (word & INT32_MAX) < 0x7F800000 ? word & INT32_MAX : 0; };
  std::vector<std::int32_t> peaks(split.extent);
  for (std::int64_t outer = 0; outer < split.outer; ++outer, bits += split.extent * split.inner) {
    if (split.inner == 1) {
      for (std::int64_t c = 0; c < split.extent; ++c) peaks[c] = std::max(peaks[c], magnitude(bits[c]));
      continue;
    }
    for (std::int64_t c = 0; c < split.extent; ++c) {
      std::int32_t peak = peaks[c];
      for (std::int64_t i = 0; i < split.inner; ++i) peak = std::max(peak, magnitude(bits[c * split.inner + i]));
      peaks[c] = peak;
    }
  }
  std::vector<float> result;
  result.reserve(peaks.size());
  for (const std::int32_t peak : peaks) result.push_back(std::bit_cast<float>(peak));
  return result;
}

// Weights that a model has quantised itself keep their grid, so that nothing is rounded twice.
float int8_step(const float* channel, const AxisSplit& split, float peak) {
  const auto holds_exactly = [&](float step) {
    for (std::int64_t outer = 0; outer < split.outer; ++outer) {
      for (std::int64_t i = 0; i < split.inner; ++i) {
        const float steps = channel[outer * split.extent * split.inner + i] / step;
        if (steps > 127.5F || std::abs(steps - std::nearbyint(steps)) > 1e-3F) return false;
      }
    }
    return step >= kLeastScale;
  };
  for (int steps = 127; steps > 0; --steps) {
    if (holds_exactly(peak / static_cast<float>(steps))) return peak / static_cast<float>(steps);
  }
  return holds_exactly(peak / 128) ? peak / 128 : std::max(peak / 127, kLeastScale);
}

}  // namespace

std::string to_string(const Storage& storage) {
  const std::string type = storage.tf32 ? "tf32" : to_string(storage.dtype);
  return storage.scale == 1 ? type : formatted("{}*{:.4g}", type, storage.scale);
}

Tensor round_through(const Tensor& tensor, const Storage& storage) {
  if (storage.tf32) return map_floats(tensor, round_to_tf32).converted(tensor.dtype());
  const float scale = storage.scale;
  if (storage.dtype == DType::kInt8) {
    const Tensor source = tensor.converted(DType::kFloat32);
    Tensor result(DType::kFloat32, tensor.dims());
    round_to_int8(source.as<float>().data(), result.as<float>().data(), source.size(), scale);
    return result.converted(tensor.dtype());
  }
  if (scale == 1) return tensor.converted(storage.dtype).converted(tensor.dtype());
  const Tensor stored = map_floats(tensor, [scale](float x) { return x / scale; }).converted(storage.dtype);
  return map_floats(stored, [scale](float x) { return x * scale; }).converted(tensor.dtype());
}

std::vector<float> weight_scales(const Tensor& weights, int axis, DType dtype) {
  std::vector<float> scales(weights.dims().at(axis), 1);
  if (scales.empty() || (dtype != DType::kInt8 && dtype != DType::kFloat16)) return scales;
  const std::vector<float> peaks = channel_peaks(weights, axis);
  if (dtype == DType::kInt8) {
    const AxisSplit split = split_at(weights.dims(), axis);
    const Tensor wide = weights.converted(DType::kFloat32);
    for (std::int64_t c = 0; c < split.extent; ++c) {
      if (peaks[c] > 0) scales[c] = int8_step(wide.as<float>().data() + c * split.inner, split, peaks[c]);
    }
    return scales;
  }
  const float peak = *std::max_element(peaks.begin(), peaks.end());
  if (peak > kLargestHalf || (peak > 0 && peak < kLeastHealthyPeak && weights.dtype() != DType::kFloat16)) {
    std::fill(scales.begin(), scales.end(), std::max(std::ldexp(1.0F, std::ilogb(peak) - 10), kLeastScale));
  }
  return scales;
}

Tensor round_weights(const Tensor& weights, int axis, const Storage& storage) {
  if (weights.size() == 0) return weights;
  const std::vector<float> scales = weight_scales(weights, axis, storage.dtype);
  if (storage.dtype != DType::kInt8) return round_through(weights, {storage.dtype, scales.front(), storage.tf32});
  const AxisSplit split = split_at(weights.dims(), axis);
  const Tensor source = weights.converted(DType::kFloat32);
  Tensor result(DType::kFloat32, weights.dims());
  const float* from = source.as<float>().data();
  float* to = result.as<float>().data();
  for (std::int64_t row = 0; row < split.outer * split.extent; ++row) {
    round_to_int8(from + row * split.inner, to + row * split.inner, split.inner, scales[row % split.extent]);
  }
  return result.converted(weights.dtype());
}

}  // namespace ingot
