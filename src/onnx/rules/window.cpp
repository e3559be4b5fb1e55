#include "onnx/rules/window.h"

#include <algorithm>

#include "graph/ops/movement.h"
#include "onnx/index_checks.h"
#include "onnx/rules/indexing.h"
#include "onnx/rules/rules.h"

namespace ingot::onnx {
namespace {

enum class AutoPad { kNotSet, kValid, kSameUpper, kSameLower };

AutoPad auto_pad_of(const NodeImport& n) {
  if (n.text("auto_pad").empty()) return AutoPad::kNotSet;
  return static_cast<AutoPad>(n.choice("auto_pad", "", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}));
}

Dims checked_list(Dims list, std::string_view name, std::size_t count, std::int64_t least) {
  if (list.size() != count) throw invalid("its {} are {}, but it needs {} of them", name, list, count);
  if (std::ranges::any_of(list, [&](std::int64_t value) { return value < least || value > INT32_MAX; })) {
    throw invalid("its {} are {}, but must be from {} to 2^31 - 1", name, list, least);
  }
  return list;
}

std::int64_t reach(const Window& window, int axis) { return (window.size[axis] - 1) * window.dilation[axis] + 1; }

void share_padding(Window& window, int axis, const Extent& total, bool more_after) {
  const Extent half = floor_div(total, 2);
  window.pad_before[axis] = more_after ? half : total - half;
  window.pad_after[axis] = total - window.pad_before[axis];
}

Window sliding_window(const NodeImport& n, const Value& x, const Dims& size) {
  if (x.rank() != std::ssize(size) + 2) throw invalid("a window of {} does not fit its input {}", size, x.shape());
  Window window = explicit_window(n, size);
  const AutoPad auto_pad = auto_pad_of(n);
  for (int axis = 0; auto_pad != AutoPad::kNotSet && axis < window.rank(); ++axis) {
    const Extent& in = x.shape()[axis + 2];
    const Extent covered = (ceil_div(in, window.stride[axis]) - 1) * window.stride[axis] + reach(window, axis);
    share_padding(window, axis, auto_pad == AutoPad::kValid ? 0 : max(covered - in, 0),
                  auto_pad == AutoPad::kSameUpper);
  }
  return window;
}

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

Pool pool_of(const NodeImport& n, Pool::Kind kind) {
  if (!n.has("kernel_shape")) throw invalid("its attribute 'kernel_shape' is missing");
  return {kind, sliding_window(n, *n.input(), n.integers("kernel_shape")), n.flag("ceil_mode"),
          n.flag("count_include_pad")};
}

/// The offset in the input of each maximum: the first place in its window that holds it.
Value* offsets_of_maxima(NodeImport& n, const Window& window, Value* maxima) {
  Value* x = n.input();
  const int rank = window.rank();
  const Shape spatial = sub_shape(x->shape(), 2, x->rank());
  // Windows are laid out as [batch, channel, stop, tap, stop, tap, ...].
  Value* offsets = n.scalar(0, DType::kInt64);
  Value* inside = n.scalar(1, DType::kBool);
  Shape stops = sub_shape(x->shape(), 0, 2);
  std::vector<int> tap_axes;
  for (int axis = 0; axis < rank; ++axis) {
    const Extent& count = maxima->shape()[axis + 2];
    Value* start = n.sub(n.mul(n.positions(count, 0, 2), window.stride[axis]), window.pad_before[axis]);
    Value* index = n.add(start, n.mul(n.positions(window.size[axis]), window.dilation[axis]));
    x = n.emit(Gather{2 + 2 * axis}, {x, index});
    index = n.reshape(index, joined(index->shape(), Shape(std::size_t{2} * (rank - 1 - axis), 1)));
    inside = n.apply(Fn::kAnd, {inside, n.equal(index, n.clamp(index, 0, spatial[axis] - 1))});
    offsets = n.add(n.mul(offsets, spatial[axis]), index);
    stops = joined(stops, {count, 1});
    tap_axes.push_back(3 + 2 * axis);
  }
  Value* holds = n.equal(x, n.reshape(maxima, stops));
  if (is_float(x->dtype())) holds = n.apply(Fn::kOr, {holds, n.apply(Fn::kIsNan, {x})});
  Value* candidates = n.select(n.apply(Fn::kAnd, {holds, inside}), offsets, element_count(spatial));
  Value* first = n.squeeze(n.reduce(Reduce::Kind::kMin, candidates, tap_axes), tap_axes);
  if (n.flag("storage_order")) {
    Value* column_major = n.scalar(0, DType::kInt64);
    for (int axis = rank - 1; axis >= 0; first = n.div(first, spatial[axis--])) {
      Value* index = n.apply(Fn::kMod, {first, spatial[axis]});
      column_major = n.add(n.mul(column_major, spatial[axis]), index);
    }
    first = column_major;
  }
  const Shape planes = sub_shape(stops, 0, 2);
  Value* plane = n.reshape(n.positions(element_count(planes)), joined(planes, Shape(rank, 1)));
  return n.add(first, n.mul(plane, element_count(spatial)));
}

Value* max_pool(NodeImport& n) {
  const Pool pool = pool_of(n, Pool::Kind::kMax);
  Value* maxima = n.emit(pool, {n.input()});
  if (n.wants_output(1)) n.set_output(1, offsets_of_maxima(n, pool.window, maxima));
  return maxima;
}

Value* max_unpool(NodeImport& n) {
  const Window window = explicit_window(n, n.integers("kernel_shape"));
  Value* x = n.input_of_rank(0, window.rank() + 2);
  Shape shape = x->shape();
  for (int axis = 0; axis < window.rank(); ++axis) {
    shape[axis + 2] = (shape[axis + 2] - 1) * window.stride[axis] + window.size[axis] - window.pad_before[axis] -
                      window.pad_after[axis];
  }
  Value* offsets = checked_indices(n, n.input(1), {{element_count(shape)}, "the unpooled tensor", false});
  Value* y = scatter_rows(n, {}, n.filled(0, x->dtype(), shape), x->rank(), offsets, x);
  if (!n.has_input(2)) return y;
  // By the specification's example, the indices refer to the natural shape, which is then extended.
  Pad pad{Pad::Mode::kConstant, Shape(shape.size()), n.extents(n.input(2))};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) pad.after.at(axis) = pad.after.at(axis) - shape[axis];
  return n.emit(pad, {y, n.scalar(0, x->dtype())});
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

Value* lp_pool(NodeImport& n) {
  Pool pool = pool_of(n, Pool::Kind::kAverage);
  // With the overhang of ceil_mode as padding, every average divides by the whole window.
  const Shape result = n.emit(pool, {n.input()})->shape();
  for (int axis = 0; axis < pool.window.rank(); ++axis) {
    const Extent covered = (result[axis + 2] - 1) * pool.window.stride[axis] + reach(pool.window, axis);
    pool.window.pad_after[axis] = max(covered - n.input()->shape()[axis + 2] - pool.window.pad_before[axis], 0);
  }
  pool.ceil_mode = false;
  pool.counts_padding = true;
  const auto p = static_cast<double>(n.positive("p", 2));
  Value* mean = n.emit(pool, {n.apply(Fn::kPow, {n.apply(Fn::kAbs, {n.widened(n.input())}), p})});
  return n.cast(n.apply(Fn::kPow, {n.mul(mean, element_count(pool.window.size)), 1 / p}), n.input()->dtype());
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

Window explicit_window(const NodeImport& n, Dims size) {
  const std::size_t rank = size.size();
  const Dims pads = checked_list(n.integers("pads", Dims(2 * rank)), "pads", 2 * rank, 0);
  const auto middle = pads.begin() + std::ssize(size);
  return {checked_list(std::move(size), "window extents", rank, 1),
          checked_list(n.integers("strides", Dims(rank, 1)), "strides", rank, 1),
          checked_list(n.integers("dilations", Dims(rank, 1)), "dilations", rank, 1), Shape(pads.begin(), middle),
          Shape(middle, pads.end())};
}

Value* convolve(NodeImport& n, Value* x, Value* weights) {
  return n.emit(Conv{sliding_window(n, *x, filter_size(n, *weights)), n.positive("group", 1)}, {x, weights});
}

Rules window_rules() {
  return {
      {"AveragePool", [](NodeImport& n) { return n.emit(pool_of(n, Pool::Kind::kAverage), {n.input()}); }, 1},
      {"CausalConvWithState", causal_conv_with_state},
      {"Col2Im", col_to_im},
      {"Conv", [](NodeImport& n) { return with_bias(n, convolve(n, n.input(0), n.input(1))); }, 1},
      {"ConvTranspose", conv_transpose, 1},
      {"LpPool", lp_pool, 2},
      {"MaxPool", max_pool, 1},
      {"MaxUnpool", max_unpool},
  };
}

}  // namespace ingot::onnx
