#pragma once

#include "onnx/node_import.h"

namespace ingot::onnx {

/// The spatial extents of a convolution's weights.
Dims filter_size(const NodeImport& n, const Value& weights);

/// A convolution with the node's attributes, without a bias.
Value* convolve(NodeImport& n, Value* x, Value* weights);

}  // namespace ingot::onnx
