#include "onnx/outline.h"

#include <set>

#include "onnx/node_order.h"

namespace ingot::onnx {
namespace {

std::string pin_pattern(const std::string& name, const NodeProto& node, const std::set<std::string>& origins) {
  if (origins.contains(name)) return name;
  // The nodes of a function are named after its call.
  const auto inner = origins.lower_bound(name + "/");
  return !node.domain.empty() && inner != origins.end() && inner->starts_with(name + "/") ? name + "/*" : "";
}

}  // namespace

ModelOutline outline_of(Scope& scope) {
  const GraphProto& graph = scope.model().proto.graph;
  ModelOutline outline;
  for (const ValueInfoProto* input : fed_inputs(graph)) outline.inputs.emplace_back(input->name);
  for (const ValueInfoProto& output : graph.outputs) outline.outputs.emplace_back(output.name);

  std::set<std::string> origins;
  for (const Node& node : scope.target().graph.nodes()) origins.insert(node.origins.begin(), node.origins.end());
  for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
    const NodeProto& node = graph.nodes[index];
    const std::string name = node_name(graph, index);
    outline.nodes.push_back({name,
                             std::string(node.op_type),
                             {node.inputs.begin(), node.inputs.end()},
                             {node.outputs.begin(), node.outputs.end()},
                             pin_pattern(name, node, origins)});
  }

  for (const auto& [name, object] : scope.objects()) {
    if (name.empty() || !object || object->tensor == nullptr) continue;
    ModelOutline::Tensor& tensor = outline.tensors[std::string(name)];
    tensor.dtype = object->tensor->dtype();
    for (const Extent& extent : object->tensor->shape()) {
      tensor.dims.push_back(extent.is_constant() ? extent.constant() : -1);
    }
    tensor.range_name = object->tensor->name;
  }
  return outline;
}

}  // namespace ingot::onnx
