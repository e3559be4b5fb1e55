#include "targets/cuda/lowering/weights.h"

#include <algorithm>

#include "graph/interpreter.h"
#include "graph/ops/matmul.h"
#include "graph/ops/window.h"

namespace ingot::cuda {

std::optional<Weights> Weights::of(const Site& site) {
  const Node& node = site.anchor();
  const Tensor* source = node.input(1)->constant();
  if (source == nullptr || source->size() == 0 || !is_float(source->dtype()) || source->dtype() == DType::kFloat64)
    return std::nullopt;

  Weights weights;
  weights.name_ = node.input(1)->name;
  weights.source_ = *source;
  weights.storage_ = {site.narrowed(1).dtype};
  const Dims& dims = source->dims();
  if (const auto* conv = node.as<Conv>()) {
    const std::int64_t columns = dims[0] / conv->groups;
    const std::int64_t taps = element_count(conv->window.size);
    weights.extents_ = {conv->groups, columns, taps, dims[1]};
    weights.strides_ = {columns * dims[1] * taps, dims[1] * taps, 1, taps};
    weights.scale_strides_ = {columns, 1, 0, 0};
    weights.scale_dims_ = Dims(dims.size() - 1, 1);
    weights.scale_dims_[0] = dims[0];
  } else {
    const bool transposed = node.as<MatMul>()->transpose_b;
    const std::int64_t columns = dims[dims.size() - (transposed ? 2 : 1)];
    const std::int64_t depth = dims[dims.size() - (transposed ? 1 : 2)];
    const std::int64_t batches = source->size() / (columns * depth);
    const Shape& result = node.output()->shape();
    if (batches > 1 && element_count(Shape(result.begin(), result.end() - 2)) != batches) return std::nullopt;
    weights.extents_ = {batches, columns, 1, depth};
    weights.strides_ = {columns * depth, transposed ? depth : 1, 0, transposed ? 1 : columns};
    weights.scale_strides_ = {0, 1, 0, 0};
    weights.scale_dims_ = {columns};
  }

  weights.scales_ = {1};
  if (weights.storage_.dtype != source->dtype()) {
    weights.scales_ = weight_scales(*source, weight_axis(node, 1).value(), weights.storage_.dtype);
  }
  if (std::ranges::count(weights.scales_, weights.scales_.front()) == std::ssize(weights.scales_)) {
    weights.scales_.resize(1);
    weights.scale_strides_ = {0, 0, 0, 0};
  }
  return weights;
}

Rescale Weights::rescale(float other_scale) const {
  if (scales_.size() == 1) return {scales_.front() * other_scale};
  Tensor by_channel(DType::kFloat32, scale_dims_);
  std::ranges::transform(scales_, by_channel.as<float>().begin(), [&](float scale) { return scale * other_scale; });
  return {1, by_channel};
}

Weights::Axis Weights::axis(int which, std::int64_t target_stride) const {
  return {extents_[which], strides_[which], target_stride, scale_strides_[which]};
}

std::vector<Weights::Block> Weights::with_interleaved_columns(const Block& block, std::int64_t target_stride) const {
  // Column 32g + 8q + 2j + e goes to row 32g + 8j + 2q + e. Each block takes as many of those digits as are whole.
  struct Digit {
    std::int64_t column_step, row_step;
  };
  const std::vector<Digit> digits{{32, 32}, {8, 2}, {2, 8}, {1, 1}};
  std::vector<Block> blocks;
  std::int64_t column = 0;
  std::int64_t row = 0;
  for (std::size_t first = 0; first < digits.size(); ++first) {
    const std::int64_t count = (extents_[1] - column) / digits[first].column_step;
    if (count == 0) continue;
    Block part{{},
               block.source_offset + column * strides_[1],
               block.target_offset + row * target_stride,
               column * scale_strides_[1]};
    for (std::size_t i = first; i < digits.size(); ++i) {
      const std::int64_t step = digits[i].column_step;
      part.axes.push_back({i == first ? count : digits[i - 1].column_step / step, step * strides_[1],
                           digits[i].row_step * target_stride, step * scale_strides_[1]});
    }
    part.axes.insert(part.axes.end(), block.axes.begin(), block.axes.end());
    blocks.push_back(std::move(part));
    column += count * digits[first].column_step;
    row += count * digits[first].row_step;
  }
  return blocks;
}

Place Weights::add(Tactic& tactic, const Shape& shape, const std::vector<Block>& blocks) const {
  std::vector<WeightCopy> copies;
  for (const Block& block : blocks) {
    WeightCopy& copy = copies.emplace_back(WeightCopy{source_});
    copy.source_offset = block.source_offset;
    copy.target_offset = block.target_offset;
    const bool scaled = scales_ != std::vector<float>{1};
    if (scaled) {
      copy.scales = scales_;
      copy.scale_offset = block.scale_offset;
    }
    for (const Axis& part : block.axes) {
      copy.extents.push_back(part.extent);
      copy.source_strides.push_back(part.source_stride);
      copy.target_strides.push_back(part.target_stride);
      if (scaled) copy.scale_strides.push_back(part.scale_stride);
    }
  }
  return add_own_buffer(tactic, Buffer::Kind::kWeight, name_, storage_, shape, std::move(copies));
}

Place Weights::pack_for_fragments(Tactic& tactic, std::int64_t channels) const {
  const std::int64_t depth = extents_[2] * channels;
  const std::int64_t columns = ceil_div(extents_[1], 32) * 32;
  const Block others{{axis(0, columns * depth), axis(2, channels), axis(3, 1)}};
  return add(tactic, {batches(), columns, depth}, with_interleaved_columns(others, depth));
}

Place Weights::pack_columns_innermost(Tactic& tactic) const {
  const std::int64_t columns = extents_[0] * extents_[1];
  const Block all{{axis(2, extents_[3] * columns), axis(3, columns), axis(0, extents_[1]), axis(1, 1)}};
  const Place packed = add(tactic, {extents_[2], extents_[3], columns}, {all});
  return packed.viewed(packed.layout.transposed({2, 1, 0}));
}

Place Weights::pack_for_stem(Tactic& tactic, std::int64_t packed_columns) const {
  const std::int64_t steps = ceil_div(extents_[2], 4);
  std::vector<Block> blocks;
  for (std::int64_t lane = 0; lane < std::min<std::int64_t>(4, extents_[2]); ++lane) {
    const Axis taps{ceil_div(extents_[2] - lane, 4), 4 * strides_[2], 16 * packed_columns, 0};
    const std::vector<Block> parts = with_interleaved_columns({{taps, axis(3, 1)}, lane * strides_[2], 4 * lane}, 16);
    blocks.insert(blocks.end(), parts.begin(), parts.end());
  }
  return add(tactic, {steps, packed_columns, 16}, blocks);
}

}  // namespace ingot::cuda
