#include "graph/ops/matmul.h"
#include "onnx/broadcast.h"
#include "onnx/rules/loop.h"
#include "onnx/rules/rules.h"

namespace ingot::onnx {
namespace {

constexpr int kPastStateInput = 3;
constexpr int kDecayInput = 4;
constexpr int kBetaInput = 5;

/// A matrix for each step, item and key head: [steps, batch, heads, rows, columns].
struct Tokens {
  Value* queries;          ///< A row for each query head that shares the state.
  Value* keys;             ///< One row.
  Value* values;           ///< One row.
  Value* kept = nullptr;   ///< The share of each row of the state that outlasts a step. Null for all of it.
  Value* rates = nullptr;  ///< Of the delta rule. Null without it.
};

/// An input [batch, steps, heads * rows * columns], laid out as in `Tokens`.
Value* matrices_by_step(NodeImport& n, int input, const Shape& matrices) {
  const Shape leading = sub_shape(n.input()->shape(), 0, 2);
  Value* x = n.widened(n.input_of_shape(input, joined(leading, {element_count(matrices)})));
  return n.move_axis(n.reshape(x, joined(leading, matrices)), 1, 0);
}

Extent width_of(const NodeImport& n, int input) { return n.input_of_rank(input, 3)->shape()[2]; }

/// A gate has one number for all along this axis, or one for each. An open extent leaves that to the run.
Value* fit_gate(Emitter& e, Value* gate, int axis, const Extent& each) {
  return gate->shape()[axis] == 1 ? gate : stretch_axis(e, gate, axis, each);
}

void require_gates_of_update_rule(const NodeImport& n) {
  const int rule = n.choice("update_rule", "gated_delta", {"linear", "gated", "delta", "gated_delta"});
  const auto require = [&](int input, std::string_view name, bool wanted) {
    if (n.has_input(input) == wanted) return;
    throw invalid("its update rule '{}' {} {}", n.text("update_rule", "gated_delta"),
                  wanted ? "needs the input" : "takes no", name);
  };
  require(kDecayInput, "decay", rule == 1 || rule == 3);
  require(kBetaInput, "beta", rule >= 2);
}

Tokens tokens_of(NodeImport& n) {
  require_gates_of_update_rule(n);
  const std::int64_t heads = n.positive("kv_num_heads");
  const std::int64_t query_heads = n.positive("q_num_heads");
  if (query_heads % heads != 0) throw invalid("its {} query heads cannot share {} key heads", query_heads, heads);
  const Extent depth = floor_div(width_of(n, 0), query_heads);
  Tokens tokens{matrices_by_step(n, 0, {heads, query_heads / heads, depth}), matrices_by_step(n, 1, {heads, 1, depth}),
                matrices_by_step(n, 2, {heads, 1, floor_div(width_of(n, 2), heads)})};
  if (n.has_input(kDecayInput)) {
    const Extent rows = floor_div(width_of(n, kDecayInput), heads);
    tokens.kept = fit_gate(n, n.apply(Fn::kExp, {matrices_by_step(n, kDecayInput, {heads, rows, 1})}), 3, depth);
  }
  if (n.has_input(kBetaInput)) {
    tokens.rates = fit_gate(n, matrices_by_step(n, kBetaInput, {width_of(n, kBetaInput), 1, 1}), 2, heads);
  }
  return tokens;
}

// S = kept * S;  S += k^T (rate * (v - k S)), or without rates k^T v;  y = q S
LoopStep update_and_read(Emitter& e, const Tokens& tokens, Value* iteration, Value* state) {
  const auto now = [&](Value* by_step) { return slice_at(e, by_step, iteration, false); };
  if (tokens.kept != nullptr) state = e.mul(state, now(tokens.kept));
  Value* key = now(tokens.keys);
  Value* written = now(tokens.values);
  if (tokens.rates != nullptr) {
    written = e.sub(written, e.emit(MatMul{}, {key, state}));
    written = e.mul(written, now(tokens.rates));
  }
  state = e.add(state, e.mul(e.move_axis(key, 3, 2), written));
  return {nullptr, {state}, {e.emit(MatMul{}, {now(tokens.queries), state})}};
}

Value* linear_attention(NodeImport& n) {
  const Tokens tokens = tokens_of(n);
  const Shape& shape = tokens.queries->shape();
  const Shape state_shape{shape[1], shape[2], shape[4], tokens.values->shape()[4]};
  Value* past = n.has_input(kPastStateInput) ? n.input_of_shape(kPastStateInput, state_shape)
                                             : n.filled(0, n.input()->dtype(), state_shape);
  const auto body = [&](Emitter& e, Value* iteration, const Objects& states) {
    return update_and_read(e, tokens, iteration, states[0].tensor);
  };
  const LoopStep result = emit_loop(n, n.scalar(shape[0], DType::kInt64), nullptr, {n.widened(past)}, body);
  n.set_output(1, n.cast(result.states[0].tensor, past->dtype()));

  const float scale = n.real("scale", 0);
  Value* y = result.slices[0];
  y = scale != 0 ? n.mul(y, scale) : n.div(y, n.apply(Fn::kSqrt, {n.scalar(shape[4], y->dtype())}));
  y = n.reshape(n.move_axis(y, 0, 1), {shape[1], shape[0], shape[2] * shape[3] * state_shape[3]});
  return n.cast(y, n.input()->dtype());
}

}  // namespace

Rules linear_attention_rules() { return {{"LinearAttention", linear_attention}}; }

}  // namespace ingot::onnx
