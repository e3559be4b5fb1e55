#pragma once

#include <string>
#include <vector>

#include "onnx/proto.h"

namespace ingot::onnx {

/// The model's name for the node at this index, or one such as "Conv_12".
std::string node_name(const GraphProto& graph, std::size_t index);

/// The indices of the nodes that the outputs need, each after those that it reads, and otherwise in the file's order.
/// Throws on a cycle, and on a tensor that is defined twice.
std::vector<std::size_t> node_order(const GraphProto& graph);

}  // namespace ingot::onnx
