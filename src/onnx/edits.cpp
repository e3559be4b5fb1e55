#include "onnx/edits.h"

#include <algorithm>
#include <functional>
#include <set>

#include "base/error.h"

namespace ingot::onnx {
namespace {

/// Subgraphs are copied, since they are shared.
void visit_tensor_names(GraphProto& graph, const std::function<void(std::string_view&)>& visit) {
  for (ValueInfoProto& input : graph.inputs) visit(input.name);
  for (ValueInfoProto& output : graph.outputs) visit(output.name);
  for (TensorProto& initializer : graph.initializers) visit(initializer.name);
  for (NodeProto& node : graph.nodes) {
    for (std::string_view& name : node.inputs) visit(name);
    for (std::string_view& name : node.outputs) visit(name);
    for (AttributeProto& attribute : node.attributes) {
      if (!attribute.graph) continue;
      const auto copy = std::make_shared<GraphProto>(*attribute.graph);
      visit_tensor_names(*copy, visit);
      attribute.graph = copy;
    }
  }
}

void reshape_input(GraphProto& graph, const std::string& name, const Dims& dims) {
  const auto inputs = fed_inputs(graph);
  const auto found = std::ranges::find(inputs, std::string_view(name), &ValueInfoProto::name);
  if (found == inputs.end()) throw error(ErrorCode::kInvalidArgument, "the model has no input named '{}'", name);
  ValueInfoProto& input = graph.inputs[*found - graph.inputs.data()];
  std::vector<ValueInfoProto::Axis> axes = input.axes.value_or(std::vector<ValueInfoProto::Axis>());
  axes.resize(dims.size());
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] < -1) throw error(ErrorCode::kInvalidArgument, "input '{}' cannot have the shape {}", name, dims);
    axes[axis].size = dims[axis];
  }
  input.axes = std::move(axes);
}

void check_tensor_names(const ModelEdits& edits, GraphProto& graph) {
  std::set<std::string_view> names;
  visit_tensor_names(graph, [&](std::string_view name) { names.insert(name); });
  const auto require_known = [&](const std::string& name) {
    if (!name.empty() && names.contains(name)) return;
    throw error(ErrorCode::kInvalidArgument, "the model has no tensor named '{}'", name);
  };
  std::set<std::string_view> outputs;
  for (const std::string& name : edits.outputs) {
    require_known(name);
    if (!outputs.insert(name).second) throw error(ErrorCode::kInvalidArgument, "'{}' is an output twice", name);
  }
  for (const auto& [before, after] : edits.tensor_names) {
    require_known(before);
    names.erase(before);
  }
  for (const auto& [before, after] : edits.tensor_names) {
    if (!after.empty() && names.insert(after).second) continue;
    throw error(ErrorCode::kInvalidArgument, "'{}' cannot be renamed to '{}': that name is {}", before, after,
                after.empty() ? "empty" : "another tensor's");
  }
}

}  // namespace

void apply_edits(const ModelEdits& edits, GraphProto& graph) {
  for (const auto& [name, dims] : edits.input_shapes) reshape_input(graph, name, dims);
  for (const auto& [index, name] : edits.node_names) {
    if (index >= graph.nodes.size()) throw error(ErrorCode::kInvalidArgument, "the model has no node {}", index);
    graph.nodes[index].name = name;
  }
  if (edits.outputs.empty() && edits.tensor_names.empty()) return;
  check_tensor_names(edits, graph);
  if (!edits.outputs.empty()) graph.outputs.clear();
  for (const std::string& name : edits.outputs) graph.outputs.push_back({.name = name});
  visit_tensor_names(graph, [&](std::string_view& name) {
    const auto renamed = edits.tensor_names.find(std::string(name));
    if (renamed != edits.tensor_names.end()) name = renamed->second;
  });
}

}  // namespace ingot::onnx
