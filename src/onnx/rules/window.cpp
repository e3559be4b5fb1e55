#include "onnx/rules/window.h"

#include <algorithm>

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

Dims filter_size(const Value& weights) {
  const Shape size = sub_shape(weights.shape(), 2, weights.rank());
  if (!is_static(size)) {
    throw unsupported("the window of its weights '{}' {} is not fixed", weights.name, weights.shape())
        .hint("give a shape that fixes those extents");
  }
  return evaluate(size);
}

Value* with_bias(NodeImport& n, Value* y) { return n.has_input(2) ? n.add(y, n.along(n.input(2), 1, y->rank())) : y; }

Value* conv_transpose(NodeImport& n) {
  Value* x = n.input_of_rank_at_least(0, 3);
  Value* weights = n.input_of_rank(1, x->rank());
  Window window = explicit_window(n, filter_size(*weights));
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

Value* max_pool(NodeImport& n) { return n.emit(pool_of(n, Pool::Kind::kMax), {n.input()}); }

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
  return n.emit(Conv{sliding_window(n, *x, filter_size(*weights)), n.positive("group", 1)}, {x, weights});
}

Rules window_rules() {
  return {
      {"AveragePool", [](NodeImport& n) { return n.emit(pool_of(n, Pool::Kind::kAverage), {n.input()}); }, 1},
      {"Conv", [](NodeImport& n) { return with_bias(n, convolve(n, n.input(0), n.input(1))); }, 1},
      {"ConvTranspose", conv_transpose, 1},
      {"LpPool", lp_pool, 2},
      {"MaxPool", max_pool, 1},
  };
}

}  // namespace ingot::onnx
