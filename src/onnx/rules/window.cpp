#include "onnx/rules/window.h"

#include <algorithm>

namespace ingot::onnx {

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

Window explicit_window(const NodeImport& n, Dims size) {
  const std::size_t rank = size.size();
  const Dims pads = checked_list(n.integers("pads", Dims(2 * rank)), "pads", 2 * rank, 0);
  const auto middle = pads.begin() + std::ssize(size);
  return {checked_list(std::move(size), "window extents", rank, 1),
          checked_list(n.integers("strides", Dims(rank, 1)), "strides", rank, 1),
          checked_list(n.integers("dilations", Dims(rank, 1)), "dilations", rank, 1), Shape(pads.begin(), middle),
          Shape(middle, pads.end())};
}

}  // namespace ingot::onnx
