#include "onnx/node_order.h"

#include <unordered_map>
#include <unordered_set>

#include "onnx/errors.h"

namespace ingot::onnx {
namespace {

/// A node's inputs, and the outer tensors that its subgraphs use.
std::vector<std::string_view> names_read(const NodeProto& node) {
  std::vector<std::string_view> names = node.inputs;
  for (const AttributeProto& attribute : node.attributes) {
    if (!attribute.graph) continue;
    std::unordered_set<std::string_view> local;
    for (const ValueInfoProto& input : attribute.graph->inputs) local.insert(input.name);
    for (const TensorProto& initializer : attribute.graph->initializers) local.insert(initializer.name);
    for (const NodeProto& inner : attribute.graph->nodes) local.insert(inner.outputs.begin(), inner.outputs.end());
    const auto read = [&](std::string_view name) {
      if (local.insert(name).second) names.push_back(name);
    };
    for (const NodeProto& inner : attribute.graph->nodes) {
      for (const std::string_view name : names_read(inner)) read(name);
    }
    for (const ValueInfoProto& output : attribute.graph->outputs) read(output.name);
  }
  return names;
}

std::unordered_map<std::string_view, std::size_t> producers_by_name(const GraphProto& graph) {
  std::unordered_set<std::string_view> given;
  for (const ValueInfoProto& input : graph.inputs) {
    if (!given.insert(input.name).second) throw invalid("two inputs are named '{}'", input.name);
  }
  for (const TensorProto& initializer : graph.initializers) given.insert(initializer.name);

  std::unordered_map<std::string_view, std::size_t> producers;
  for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
    for (const std::string_view name : graph.nodes[index].outputs) {
      if (!name.empty() && (given.contains(name) || !producers.emplace(name, index).second)) {
        throw invalid("tensor '{}' is defined twice, the second time by node '{}'", name, node_name(graph, index));
      }
    }
  }
  return producers;
}

}  // namespace

std::string node_name(const GraphProto& graph, std::size_t index) {
  const NodeProto& node = graph.nodes[index];
  return node.name.empty() ? formatted("{}_{}", node.op_type, index) : std::string(node.name);
}

std::vector<std::size_t> node_order(const GraphProto& graph) {
  const auto producers = producers_by_name(graph);
  enum class State : char { kUnneeded, kNeeded, kOpen, kPlaced };
  std::vector<State> states(graph.nodes.size(), State::kUnneeded);
  std::vector<std::vector<std::size_t>> sources(graph.nodes.size());

  std::vector<std::size_t> stack;
  for (const ValueInfoProto& output : graph.outputs) {
    if (const auto found = producers.find(output.name); found != producers.end()) stack.push_back(found->second);
  }
  while (!stack.empty()) {
    const std::size_t index = stack.back();
    stack.pop_back();
    if (states[index] == State::kNeeded) continue;
    states[index] = State::kNeeded;
    for (const std::string_view name : names_read(graph.nodes[index])) {
      if (const auto found = producers.find(name); found != producers.end()) sources[index].push_back(found->second);
    }
    stack.insert(stack.end(), sources[index].begin(), sources[index].end());
  }

  std::vector<std::size_t> order;
  for (std::size_t root = 0; root < graph.nodes.size(); ++root) {
    if (states[root] == State::kNeeded) stack.push_back(root);
    while (!stack.empty()) {
      const std::size_t index = stack.back();
      states[index] = State::kOpen;
      if (sources[index].empty()) {
        states[index] = State::kPlaced;
        order.push_back(index);
        stack.pop_back();
        continue;
      }
      const std::size_t source = sources[index].back();
      sources[index].pop_back();
      if (states[source] == State::kOpen) {
        throw invalid("the graph has a cycle: node '{}' needs node '{}', which needs it", node_name(graph, index),
                      node_name(graph, source));
      }
      if (states[source] == State::kNeeded) stack.push_back(source);
    }
  }
  return order;
}

}  // namespace ingot::onnx
