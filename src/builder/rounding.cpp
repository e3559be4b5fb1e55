#include "builder/rounding.h"

#include <algorithm>

namespace ingot {
namespace {

bool holds_any_storage(const Graph& graph, bool (*test)(const Storage&)) {
  const auto stored_so = [&](const Value* value) { return value->narrowed && test(*value->narrowed); };
  return std::ranges::any_of(graph.nodes(), [&](const Node& node) {
    return std::ranges::any_of(node.narrowed_operands, test) || std::ranges::any_of(node.inputs(), stored_so) ||
           std::ranges::any_of(node.outputs(), stored_so);
  });
}

}  // namespace

bool rounds_anything(const Graph& graph) {
  return holds_any_storage(graph, [](const Storage&) { return true; });
}

bool rounds_to_int8(const Graph& graph) {
  return holds_any_storage(graph, [](const Storage& storage) { return storage.dtype == DType::kInt8; });
}

Graph without_rounding(const Graph& graph) {
  Graph wide = graph.clone();
  for (Node& node : wide.nodes()) {
    node.narrowed_operands.clear();
    for (const Values* values : {&node.inputs(), &node.outputs()}) {
      for (Value* value : *values) value->narrowed.reset();
    }
  }
  return wide;
}

}  // namespace ingot
