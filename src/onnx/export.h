#pragma once

#include <string>

#include "graph/graph.h"

namespace ingot::onnx {

/// A graph with fixed shapes as a model of opset 13, which every TensorRT with a DLA reads. Tensors keep their names,
/// where those are unique, and precision choices are left out. Throws kUnsupported, naming the node, on an operator
/// that it cannot spell.
std::string export_bytes(const Graph& graph);

/// The name of the exported node that does this node's work. It needs no quoting in trtexec's lists.
std::string exported_name(const Node& node);

}  // namespace ingot::onnx
