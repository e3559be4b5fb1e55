#include "runtime/cpu/packing.h"

#include <array>
#include <cmath>

namespace ingot::cpu {
namespace {

float float_at(const std::byte* address) { return *reinterpret_cast<const float*>(address); }

}  // namespace

WeightLayout::WeightLayout(const Step& step, const Kernels& kernels, const Bindings& bindings)
    : lanes_(kernels.lanes),
      panel_columns_(kernels.panel_columns),
      winograd_(step.tactic.winograd),
      compact_(step.tactic.compact_weights),
      transforms_(kernels.winograd(winograd_)) {
  const Strided weights(step.inputs[1], bindings);
  const int stack_rank = step.kind == Step::Kind::kMatMul ? step.axis : 1;
  stack_.assign(weights.shape.begin(), weights.shape.begin() + stack_rank);
  stack_strides_ = weights.strides;
  columns_ = weights.shape[stack_rank];
  column_stride_ = weights.strides[stack_rank];
  const auto depth = std::span(weights.shape).subspan(stack_rank + 1);
  depth_offsets_.resize(product_of(depth));
  for (Index k = 0; k < std::ssize(depth_offsets_); ++k) {
    depth_offsets_[k] = offset_of(k, depth, std::span(weights.strides).subspan(stack_rank + 1));
  }
  taps_ = product_of(step.window.size);
  if (step.weight_scales) column_scales_ = step.weight_scales->as<float>().data();
  activation_scale_ = step.inputs[0].scale;
  quantized_offset_ = kernels.quantized_offset;
  measure();
}

WeightLayout::WeightLayout(const Kernels& kernels, Index columns, Index column_stride, Index depth, Index depth_stride)
    : lanes_(kernels.lanes), panel_columns_(kernels.panel_columns), columns_(columns), column_stride_(column_stride) {
  for (Index k = 0; k < depth; ++k) depth_offsets_.push_back(k * depth_stride);
  measure();
}

void WeightLayout::measure() {
  words_ = divide_up(std::ssize(depth_offsets_) / taps_, is_quantized() ? 4 : 1);
  column_bytes_ = (winograd_ != 0 && !compact_ ? Index{winograd_ + 2} * (winograd_ + 2) : taps_) * words_ * kFloatBytes;
  matrix_bytes_ = pad_to(columns_, lanes_) * (column_bytes_ + (is_quantized() ? 2 * kFloatBytes : 0));
}

void WeightLayout::pack(const std::byte* source, Index matrix, Index panel, std::byte* packed) const {
  source += offset_of(matrix, stack_, stack_strides_) + columns_of(panel).begin * column_stride_;
  if (is_quantized()) return pack_quantized(source, matrix, panel, packed);
  auto* floats = reinterpret_cast<float*>(packed + panel_offset(matrix, panel));
  if (winograd_ != 0) return pack_winograd(source, panel, floats);
  pack_floats(source, panel, floats);
}

void WeightLayout::pack_floats(const std::byte* source, Index panel, float* packed) const {
  const Index columns = columns_of(panel).size();
  const Index width = width_of(panel);
  const Range depth{0, std::ssize(depth_offsets_)};
  for (Index k = 0; k < depth.end && width > columns; ++k)
    std::fill_n(packed + k * width + columns, width - columns, 0);
  if (column_stride_ == kFloatBytes) {
    for (Index k = 0; k < depth.end; ++k) {
      std::copy_n(reinterpret_cast<const float*>(source + depth_offsets_[k]), columns, packed + k * width);
    }
    return;
  }
  constexpr Index kRun = 32;  // Both sides of the transposition stay in the first-level cache.
  for (Index first = 0; first < depth.end; first += kRun) {
    const Index end = depth.from(first, kRun).end;
    for (Index column = 0; column < columns; ++column) {
      const std::byte* from = source + column * column_stride_;
      for (Index k = first; k < end; ++k) packed[k * width + column] = float_at(from + depth_offsets_[k]);
    }
  }
}

void WeightLayout::pack_winograd(const std::byte* source, Index panel, float* packed) const {
  const Index width = width_of(panel);
  std::array<float, 9 * kMaxPanelColumns> filters;
  for (Index k = 0; k < words_; ++k) {
    float* to = compact_ ? packed + k * 9 * width : filters.data();
    for (Index tap = 0; tap < 9; ++tap) {
      const std::byte* from = source + depth_offsets_[tap * words_ + k];
      for (Index column = 0; column < width; ++column)
        to[tap * width + column] = float_at(from + column * column_stride_);
    }
    if (!compact_) transforms_.transform_weights(to, 1, width, packed + k * width, words_ * width);
  }
}

void WeightLayout::pack_quantized(const std::byte* source, Index matrix, Index panel, std::byte* packed) const {
  auto* bytes = reinterpret_cast<std::int8_t*>(packed + panel_offset(matrix, panel));
  auto* first_sums = reinterpret_cast<std::uint32_t*>(packed + first_sums_offset(matrix, panel));
  auto* scales = reinterpret_cast<float*>(packed + scales_offset(matrix, panel));
  const Range columns = columns_of(panel);
  const Index width = width_of(panel);
  const Index depth = std::ssize(depth_offsets_) / taps_;
  std::fill_n(bytes, width * column_bytes_, 0);
  for (Index column = 0; column < columns.size(); ++column, source += column_stride_) {
    const float scale = column_scales_[matrix * columns_ + columns.begin + column];
    std::uint32_t sum = 0;  // It may wrap, as the kernel's sums do: the two cancel.
    for (Index tap = 0; tap < taps_; ++tap) {
      for (Index k = 0; k < depth; ++k) {
        const float steps = std::rint(float_at(source + depth_offsets_[tap * depth + k]) / scale);
        const int weight = std::isnan(steps) ? 0 : static_cast<int>(std::clamp(steps, -128.F, 127.F));
        bytes[((tap * words_ + k / 4) * width + column) * 4 + k % 4] = static_cast<std::int8_t>(weight);
        sum -= weight * quantized_offset_;
      }
    }
    first_sums[column] = sum;
    scales[column] = scale * activation_scale_;
  }
}

Index depthwise_bytes(const Strided& weights) {
  return product_of(std::span(weights.shape).subspan(1)) * pad_to(weights.shape[0], kMaxLanes) * kFloatBytes;
}

void pack_depthwise(const Strided& weights, const std::byte* source, std::byte* packed) {
  const auto window = std::span(weights.shape).subspan(1);
  for (Index tap = 0; tap < product_of(window); ++tap) {
    const std::byte* from = source + offset_of(tap, window, std::span(weights.strides).subspan(1));
    float* to = reinterpret_cast<float*>(packed) + tap * pad_to(weights.shape[0], kMaxLanes);
    for (Index channel = 0; channel < weights.shape[0]; ++channel) {
      to[channel] = float_at(from + channel * weights.strides[0]);
    }
  }
}

}  // namespace ingot::cpu
