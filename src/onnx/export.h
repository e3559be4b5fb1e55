#pragma once

#include <string>
#include <unordered_set>

#include "graph/graph.h"

namespace ingot::onnx {

struct ExportedModel {
  std::string bytes;
  /// The graph's tensors that it has too. It lacks those inside one of its nodes, such as a sum before its bias.
  std::unordered_set<std::string> tensors;
};

/// A graph with fixed shapes as a model of opset 13, which every TensorRT with a DLA reads. Tensors keep their names,
/// where those are unique, and precision choices are left out. Throws kUnsupported, naming the node, on an operator
/// that it cannot spell.
ExportedModel export_model(const Graph& graph);

/// The name of the exported node that does this node's work. It needs no quoting in trtexec's lists.
std::string exported_name(const Node& node);

}  // namespace ingot::onnx
