#include "targets/cpu/items.h"

#include <algorithm>

#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/ops/pointwise.h"
#include "graph/ops/reduce.h"
#include "graph/ops/resize.h"
#include "graph/ops/views.h"
#include "graph/ops/window.h"

namespace ingot::cpu {
namespace {

/// Below this, an item's layers are too short to be worth a pass of their own.
constexpr double kLeastItemBytes = 4 << 20;

bool is_worth_splitting(const Graph& graph, const Extent& batch) {
  double activations = 0;
  double weights = 0;
  const auto bytes = [](const Value* value) {
    return 4.0 * static_cast<double>(element_count(value->shape()).typical());
  };
  for (const Node& node : graph.nodes()) {
    if (node.as<Conv>() == nullptr && node.as<MatMul>() == nullptr) continue;
    weights += bytes(node.input(1));
    if (node.as<Conv>() != nullptr) activations += bytes(node.output());
  }
  return activations > std::max(weights, kLeastItemBytes) * static_cast<double>(batch.typical());
}

/// The operator for one item, or nothing if items might meet in it. `batched` says which operands hold items.
std::optional<Op> for_one_item(const Node& node, const std::vector<bool>& batched) {
  const int rank = node.output()->rank();
  const auto if_so = [&](bool holds) { return holds ? std::optional(node.op()) : std::nullopt; };
  const auto spares_batch = [&](const std::vector<int>& axes) { return if_so(axes.empty() || axes.front() != 0); };
  const auto reshaped = [](auto op) {
    op.shape[0] = 1;
    return Op(std::move(op));
  };
  const auto broadcasts = [&](int operand) {
    const Value* input = node.input(operand);
    return batched[operand] ? input->rank() == rank : input->rank() < rank || input->shape()[0] == 1;
  };

  if (node.as<Pointwise>() != nullptr || node.as<Cast>() != nullptr) {
    for (int i = 0; i < std::ssize(batched); ++i) {
      if (!broadcasts(i)) return std::nullopt;
    }
    return node.op();
  }
  if (const auto* concat = node.as<Concat>())
    return if_so(concat->axis != 0 && std::ranges::count(batched, false) == 0);
  if (node.as<MatMul>() != nullptr && rank > 2) return if_so(broadcasts(0) && broadcasts(1));
  if (!batched[0] || std::ranges::count(batched, true) > 1) return std::nullopt;

  if (node.as<Conv>() != nullptr || node.as<ConvTranspose>() != nullptr || node.as<Pool>() != nullptr ||
      node.as<MatMul>() != nullptr) {
    return node.op();
  }
  if (const auto* reshape = node.as<Reshape>()) return reshaped(*reshape);
  if (const auto* expand = node.as<Expand>(); expand != nullptr && broadcasts(0)) return reshaped(*expand);
  if (const auto* resize = node.as<Resize>(); resize != nullptr && resize->region.empty()) {
    return resize->scales.empty() || resize->scales[0] == 1 ? std::optional(reshaped(*resize)) : std::nullopt;
  }
  if (const auto* transpose = node.as<Transpose>()) return if_so(transpose->order[0] == 0);
  if (const auto* pad = node.as<Pad>()) return if_so(pad->before[0] == 0 && pad->after[0] == 0);
  if (const auto* slice = node.as<Slice>()) return if_so(slice->axis != 0);
  if (const auto* gather = node.as<Gather>()) return if_so(gather->axis != 0);
  if (const auto* softmax = node.as<Softmax>()) return if_so(softmax->axis != 0);
  if (const auto* extreme = node.as<ArgReduce>()) return if_so(extreme->axis != 0);
  if (const auto* reduce = node.as<Reduce>()) return spares_batch(reduce->axes);
  if (const auto* normalize = node.as<Normalize>()) return spares_batch(normalize->axes);
  return std::nullopt;
}

std::optional<Graph> graph_of_one_item(const Graph& graph, const Extent& batch) {
  Graph item;
  Values twins(graph.value_id_limit());
  const auto leads_with_batch = [&](const Value* value) { return value->rank() > 0 && value->shape()[0] == batch; };
  const auto type_of_item = [](const Value* value) {
    TensorType type = value->type();
    type.shape[0] = 1;
    return type;
  };

  if (!std::ranges::all_of(graph.inputs(), leads_with_batch)) return std::nullopt;
  for (const Value* input : graph.inputs()) twins[input->id()] = item.add_input(input->name, type_of_item(input));
  for (const Node& node : graph.nodes()) {
    std::vector<bool> batched;
    Values operands;
    for (const Value* input : node.inputs()) {
      batched.push_back(input->constant() == nullptr);
      Value*& twin = twins[input->id()];
      if (twin == nullptr) twin = item.add_constant(*input->constant(), input->name);
      operands.push_back(twin);
    }
    if (node.outputs().size() != 1 || !leads_with_batch(node.output()) || std::ranges::count(batched, true) == 0) {
      return std::nullopt;
    }
    const std::optional<Op> op = for_one_item(node, batched);
    if (!op) return std::nullopt;
    Node* twin = item.add_typed_node(*op, operands, {type_of_item(node.output())});
    twin->origins = node.origins;
    twin->narrowed_operands = node.narrowed_operands;
    twin->output()->name = node.output()->name;
    twin->output()->narrowed = node.output()->narrowed;
    twins[node.output()->id()] = twin->output();
  }
  for (std::size_t i = 0; i < graph.outputs().size(); ++i) {
    if (graph.outputs()[i]->constant() != nullptr) return std::nullopt;
    item.add_output(graph.output_names()[i], twins[graph.outputs()[i]->id()]);
  }
  return item;
}

}  // namespace

Extent split_into_items(Graph& graph) {
  if (graph.inputs().empty() || graph.inputs()[0]->rank() == 0) return 1;
  Extent batch = graph.inputs()[0]->shape()[0];
  if (batch == 1 || !is_worth_splitting(graph, batch)) return 1;
  std::optional<Graph> item = graph_of_one_item(graph, batch);
  if (!item) return 1;
  graph = std::move(*item);
  return batch;
}

}  // namespace ingot::cpu
