#include "targets/dla/number_rules.h"

#include <algorithm>
#include <utility>

#include "graph/ops/window.h"
#include "passes/match.h"
#include "targets/dla/layer_rules.h"

namespace ingot::dla {
namespace {

/// Zero unless the value is held in int8.
float int8_scale(const Value* value) { return value->storage().dtype == DType::kInt8 ? value->storage().scale : 0; }

Value* on_int8_grid(Value* x, float scale, GraphBuilder& build) {
  const auto number = [&](double value) { return build.scalar(value, x->dtype()); };
  Value* steps = build.apply(Fn::kRound, {build.apply(Fn::kDiv, {x, number(scale)})});
  steps = build.apply(Fn::kMin, {build.apply(Fn::kMax, {steps, number(-128)}), number(127)});
  return build.apply(Fn::kMul, {steps, number(scale)});
}

/// Has every reader of `value` read it rounded: onto the grid of `scale`, or to float16 if that is zero.
void round_for_readers(Graph& graph, Value* value, float scale, GraphBuilder build) {
  if (value->dtype() != DType::kFloat32) return;
  const int first_id = graph.node_id_limit();
  Value* rounded =
      scale > 0 ? on_int8_grid(value, scale, build) : build.cast(build.cast(value, DType::kFloat16), DType::kFloat32);
  // Redirecting every use catches the rounding's own too, which is then put back.
  const Use own = *std::ranges::find_if(value->uses(), [&](const Use& use) { return use.node->id() >= first_id; });
  graph.replace_uses(value, rounded);
  graph.set_input(own.node, own.operand, value);
  rounded->name = value->producer() != nullptr ? value->name : value->name + " (on the DLA)";
  rounded->narrowed = std::exchange(value->narrowed, std::nullopt);
}

bool is_product(const Node& node) { return node.as<Conv>() != nullptr || node.as<ConvTranspose>() != nullptr; }

bool picks_elements(const Node& node) {
  const auto* pool = node.as<Pool>();
  return only_moves(node) || (pool != nullptr && pool->kind == Pool::Kind::kMax) || passes::applies(node, Fn::kRelu);
}

void round_constants(Graph& graph, Node& node, bool round_weights) {
  if (is_product(node) &&
      (!round_weights || node.narrowed_operands.empty() || node.narrowed_operands[0].dtype == DType::kInt8))
    return;
  for (int operand = 0; operand < std::ssize(node.inputs()); ++operand) {
    const Value* input = node.input(operand);
    if (input->constant() == nullptr || input->dtype() != DType::kFloat32) continue;
    graph.set_input(&node, operand,
                    graph.add_constant(round_through(*input->constant(), {DType::kFloat16}), input->name));
  }
}

/// The one scale of an element-wise layer's two int8 inputs, or of a pool's int8 input and output: the larger.
float shared_scale(const Node& node) {
  const bool pools = node.as<Pool>() != nullptr;
  if (!pools && (node.as<Pointwise>() == nullptr || node.inputs().size() != 2)) return 0;
  const float first = int8_scale(node.input(0));
  const float second = int8_scale(pools ? node.output() : node.input(1));
  return first > 0 && second > 0 && first != second ? std::max(first, second) : 0;
}

}  // namespace

void apply_number_rules(Graph& piece, bool round_weights) {
  if (piece.nodes().empty()) return;
  for (auto next = piece.nodes().begin(); next != piece.nodes().end();) {
    Node& node = *next++;
    if (is_reformat(node)) continue;
    round_constants(piece, node, round_weights);
    const float scale = shared_scale(node);
    GraphBuilder before(piece, &node, node.origins);
    for (int operand = 0; scale > 0 && operand < std::ssize(node.inputs()); ++operand) {
      if (int8_scale(node.input(operand)) < scale)
        piece.set_input(&node, operand, on_int8_grid(node.input(operand), scale, before));
    }

    Value* result = node.output();
    const GraphBuilder after(piece, next != piece.nodes().end() ? &*next : nullptr, node.origins);
    const bool awaits_bias =
        is_product(node) && result->has_one_use() && passes::applies(*result->uses()[0].node, Fn::kAdd);
    if (node.as<Pool>() != nullptr && scale > int8_scale(result)) {
      round_for_readers(piece, result, scale, after);
    } else if (int8_scale(result) > 0 ? result->is_graph_output() : !picks_elements(node) && !awaits_bias) {
      // Inside the piece, storing a value in int8 rounds it. An output is stored in its own type.
      round_for_readers(piece, result, int8_scale(result), after);
    }
  }
  for (Value* input : piece.inputs()) {
    round_for_readers(piece, input, int8_scale(input), GraphBuilder(piece, &piece.nodes().front()));
  }
}

}  // namespace ingot::dla
