#pragma once

#include "graph/ops/window.h"
#include "onnx/node_import.h"

namespace ingot::onnx {

/// The node's strides, dilations and explicit pads, for a window of this size.
Window explicit_window(const NodeImport& n, Dims size);

/// The same with the pads that `auto_pad` gives it over `x`.
Window sliding_window(const NodeImport& n, const Value& x, const Dims& size);

enum class AutoPad { kNotSet, kValid, kSameUpper, kSameLower };
AutoPad auto_pad_of(const NodeImport& n);
/// Splits `total` between the two ends of an axis.
void share_padding(Window& window, int axis, const Extent& total, bool more_after);

/// The extent that one window covers, with its dilation.
std::int64_t reach(const Window& window, int axis);
/// The list itself, if it has `count` numbers from `least` to 2^31 - 1.
Dims checked_list(Dims list, std::string_view name, std::size_t count, std::int64_t least);

}  // namespace ingot::onnx
