#pragma once

#include "graph/ops/window.h"
#include "onnx/node_import.h"

namespace ingot::onnx {

/// The spatial extents of a convolution's weights.
Dims filter_size(const NodeImport& n, const Value& weights);

/// The node's strides, dilations and explicit pads, for a window of this size.
Window explicit_window(const NodeImport& n, Dims size);

/// A convolution with the node's attributes, without a bias.
Value* convolve(NodeImport& n, Value* x, Value* weights);

}  // namespace ingot::onnx
