#include <algorithm>

#include "graph/graph.h"
#include "graph/inference.h"

namespace ingot {
namespace {

void insist(bool holds, std::string_view otherwise) {
  if (!holds) throw error(ErrorCode::kInternal, "the graph is inconsistent: {}", otherwise);
}

// Extents that only a requirement makes equal may be spelled either way.
bool can_agree(const TensorType& a, const TensorType& b) {
  const auto possible = [](const Extent& x, const Extent& y) { return is_equal(x, y) != Verdict::kDisproven; };
  return a.dtype == b.dtype && std::equal(a.shape.begin(), a.shape.end(), b.shape.begin(), b.shape.end(), possible);
}

void verify_storage(const Value& value, const Storage& storage) {
  const bool known_type = is_float(storage.dtype) || storage.dtype == DType::kInt8;
  insist(is_float(value.dtype()) && known_type && storage.scale > 0, "a narrowed type is impossible");
}

void verify_types(const Node& node) {
  Inference inference(node.op().name(), node.inputs());
  const TensorTypes results = node.op().infer(inference);
  insist(results.size() == node.outputs().size(), "a node has the wrong number of results");
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Value& result = *node.outputs()[i];
    if (!can_agree(results[i], result.type())) {
      insist(false, formatted("a result is {}, but its operands make it {}", result.type(), results[i]));
    }
    if (result.narrowed) verify_storage(result, *result.narrowed);
  }
  insist(node.narrowed_operands.size() <= node.inputs().size(), "more operands are narrowed than there are");
  for (std::size_t i = 0; i < node.narrowed_operands.size(); ++i) {
    verify_storage(*node.inputs()[i], node.narrowed_operands[i]);
  }
}

}  // namespace

void verify(const Graph& graph) {
  std::vector<bool> made(graph.value_id_limit());
  std::vector<std::size_t> reads(graph.value_id_limit());
  const auto available = [&](const Value* value) {
    return value->id() < graph.value_id_limit() && graph.value(value->id()) == value &&
           (made[value->id()] || value->constant() != nullptr);
  };
  for (const Value* input : graph.inputs()) made[input->id()] = true;
  for (const Node& node : graph.nodes()) {
    try {
      for (const Value* operand : node.inputs()) {
        if (!available(operand)) insist(false, formatted("'{}' is read before it is made", operand->name));
        ++reads[operand->id()];
      }
      verify_types(node);
    } catch (Error& failure) {
      failure.during("verifying " + describe(node));
      throw;
    }
    for (const Value* result : node.outputs()) made[result->id()] = true;
  }
  for (const Value* output : graph.outputs()) insist(available(output), "an output is never made");
  for (int id = 0; id < graph.value_id_limit(); ++id) {
    const Value* value = graph.value(id);
    insist(value->uses().size() == reads[id], "a value has lost count of its uses");
    for (const Use& use : value->uses()) insist(use.node->input(use.operand) == value, "a use is of another value");
  }
}

}  // namespace ingot
