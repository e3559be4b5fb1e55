#include "onnx/rules/convolution.h"

#include "graph/ops/movement.h"
#include "onnx/rules/indexing.h"
#include "onnx/rules/rules.h"
#include "onnx/rules/window.h"

namespace ingot::onnx {
namespace {

Value* with_bias(NodeImport& n, Value* y) { return n.has_input(2) ? n.add(y, n.along(n.input(2), 1, y->rank())) : y; }

/// A depthwise convolution over the carried positions and the new ones.
Value* causal_conv_with_state(NodeImport& n) {
  Value* x = n.input_of_rank(0, 3);
  const Shape& shape = x->shape();
  const Dims size = checked_list(filter_size(n, *n.input_of_rank(1, 3)), "window extents", 1, 1);
  const Extent& channels = shape[1].is_constant() ? shape[1] : n.input(1)->shape()[0];
  if (!channels.is_constant()) {
    throw unsupported("the channels of its input '{}' {} must be fixed", x->name, shape)
        .hint("give a shape that fixes that extent");
  }
  const Shape carried{shape[0], channels, size[0] - 1};
  Value* past = n.has_input(3) ? n.input_of_shape(3, carried) : n.filled(0, x->dtype(), carried);
  Value* whole = n.concat({past, n.input_of_shape(0, {shape[0], channels, shape[2]})}, 2);
  n.set_output(1, n.slice(whole, 2, shape[2], carried[2]));
  const Conv conv{{size, {1}, {1}, {0}, {0}}, channels.constant()};
  Value* y = with_bias(n, n.emit(conv, {whole, n.input_of_shape(1, {channels, 1, size[0]})}));
  return n.choice("activation", "none", {"none", "silu", "swish"}) == 0 ? y : n.apply(Fn::kSilu, {y});
}

Value* conv_transpose(NodeImport& n) {
  Value* x = n.input_of_rank_at_least(0, 3);
  Value* weights = n.input_of_rank(1, x->rank());
  Window window = explicit_window(n, filter_size(n, *weights));
  const int rank = window.rank();
  const Dims extra = checked_list(n.integers("output_padding", Dims(rank)), "output_padding", rank, 0);
  Dims sizes = n.integers("output_shape");
  if (std::ssize(sizes) == rank + 2) sizes.erase(sizes.begin(), sizes.begin() + 2);
  if (!sizes.empty()) checked_list(sizes, "output_shape", rank, 0);
  const AutoPad auto_pad = auto_pad_of(n);

  for (int axis = 0; axis < rank; ++axis) {
    const Extent& in = x->shape()[axis + 2];
    if (!sizes.empty() || auto_pad == AutoPad::kSameUpper || auto_pad == AutoPad::kSameLower) {
      const Extent full = (in - 1) * window.stride[axis] + reach(window, axis) + extra[axis];
      const Extent excess = full - (sizes.empty() ? in * window.stride[axis] : sizes[axis]);
      share_padding(window, axis, max(excess, 0), auto_pad == AutoPad::kSameUpper);
      window.pad_after[axis] += min(excess, 0);
    }
    window.pad_after[axis] += -extra[axis];
  }
  return with_bias(n, n.emit(ConvTranspose{window, n.positive("group", 1)}, {x, weights}));
}

Value* col_to_im(NodeImport& n) {
  Value* x = n.input_of_rank(0, 3);
  const Shape image = n.extents(n.input(1));
  const Window window = explicit_window(n, integers_of(n.require_constant(n.input(2), "block_shape")));
  const int rank = window.rank();
  if (std::ssize(image) != rank) throw invalid("its image {} and its block {} differ in rank", image, window.size);
  // Where each tap of each stop lands, laid out as [taps..., stops...]. Those in the padding get -1.
  Value* offsets = n.scalar(0, DType::kInt64);
  Value* inside = n.scalar(1, DType::kBool);
  for (int axis = 0; axis < rank; ++axis) {
    const Extent travel = image[axis] + window.pad_before[axis] + window.pad_after[axis] - reach(window, axis);
    Value* stop = n.mul(n.positions(floor_div(travel, window.stride[axis]) + 1, axis, rank), window.stride[axis]);
    Value* tap = n.mul(n.positions(window.size[axis], axis, 2 * rank), window.dilation[axis]);
    Value* index = n.sub(n.add(stop, tap), window.pad_before[axis]);
    inside = n.apply(Fn::kAnd, {inside, n.equal(index, n.clamp(index, 0, image[axis] - 1))});
    offsets = n.add(n.mul(offsets, image[axis]), index);
  }
  const Shape planes{x->shape()[0], floor_div(x->shape()[1], element_count(window.size))};
  const Extent width = element_count(planes);
  Value* updates = n.transpose(n.reshape(x, {width, element_count(offsets->shape())}), {1, 0});
  Value* zeros = n.filled(0, x->dtype(), {element_count(image), width});
  Value* sums = scatter_rows(n, {Scatter::Combine::kAdd}, zeros, 1, n.select(inside, offsets, -1), updates);
  return n.reshape(n.transpose(sums, {1, 0}), joined(planes, image));
}

}  // namespace

Dims filter_size(const NodeImport& n, const Value& weights) {
  const Shape size = sub_shape(weights.shape(), 2, weights.rank());
  if (!is_static(size) && n.has("kernel_shape")) return n.integers("kernel_shape");
  if (!is_static(size)) {
    throw unsupported("the window of its weights '{}' {} must be fixed", weights.name, weights.shape())
        .hint("give a shape that fixes those extents");
  }
  return evaluate(size);
}

Value* convolve(NodeImport& n, Value* x, Value* weights) {
  return n.emit(Conv{sliding_window(n, *x, filter_size(n, *weights)), n.positive("group", 1)}, {x, weights});
}

Rules convolution_rules() {
  return {
      {"CausalConvWithState", causal_conv_with_state},
      {"Col2Im", col_to_im},
      {"Conv", [](NodeImport& n) { return with_bias(n, convolve(n, n.input(0), n.input(1))); }, 1},
      {"ConvTranspose", conv_transpose, 1},
  };
}

}  // namespace ingot::onnx
