#include "graph/ops/matmul.h"
#include "graph/ops/recurrence.h"
#include "onnx/rules/activation.h"
#include "onnx/rules/loop.h"
#include "onnx/rules/rules.h"

namespace ingot::onnx {
namespace {

struct GateActivation {
  std::string name;
  std::optional<float> alpha, beta;
};

/// One direction of a layer. Its tensors belong to the graph around the loop.
struct Direction {
  const NodeImport& node;
  Extent hidden;
  std::vector<GateActivation> activations;
  Value* recurrent_weights;  ///< [gates * hidden, hidden]
  Value* recurrent_bias;     ///< Null if there is none.
  Value* peepholes;          ///< Null if there are none.

  Value* gate(Emitter& e, Value* gates, int first, int count = 1) const {
    return e.slice(gates, gates->rank() - 1, hidden * first, hidden * count);
  }

  /// state * R^T + Rb, for some of the gates.
  Value* recur(Emitter& e, Value* state, int first, int count) const {
    Value* weights = e.slice(e.adopt(recurrent_weights), 0, hidden * first, hidden * count);
    Value* product = e.emit(MatMul{true}, {state, weights});
    return recurrent_bias == nullptr ? product : e.add(product, gate(e, e.adopt(recurrent_bias), first, count));
  }

  Value* activate_with(Emitter& e, int index, Value* x, bool clipped = true) const {
    if (clipped && node.has("clip")) x = e.clamp(x, -node.real("clip", 0), node.real("clip", 0));
    return activate(e, activations[index].name, x, activations[index].alpha, activations[index].beta);
  }
};

/// From x * W^T + Wb and the states to the next states.
using Cell = Values (*)(Emitter& e, const Direction& d, Value* projected, const Values& states);

Values rnn_cell(Emitter& e, const Direction& d, Value* projected, const Values& states) {
  return {d.activate_with(e, 0, e.add(projected, d.recur(e, states[0], 0, 1)))};
}

Values gru_cell(Emitter& e, const Direction& d, Value* projected, const Values& states) {
  Value* state = states[0];
  Value* gates = d.activate_with(e, 0, e.add(d.gate(e, projected, 0, 2), d.recur(e, state, 0, 2)));
  Value* update = d.gate(e, gates, 0);
  Value* reset = d.gate(e, gates, 1);
  Value* recurred = d.node.flag("linear_before_reset") ? e.mul(reset, d.recur(e, state, 2, 1))
                                                       : d.recur(e, e.mul(reset, state), 2, 1);
  Value* candidate = d.activate_with(e, 1, e.add(d.gate(e, projected, 2), recurred));
  return {e.add(candidate, e.mul(update, e.sub(state, candidate)))};
}

Values lstm_cell(Emitter& e, const Direction& d, Value* projected, const Values& states) {
  Value* gates = e.add(projected, d.recur(e, states[0], 0, 4));
  // Gates are stored in the order input, output, forget, cell.
  const auto open = [&](int index, Value* cell) {
    Value* x = d.gate(e, gates, index);
    if (d.peepholes != nullptr) x = e.add(x, e.mul(d.gate(e, e.adopt(d.peepholes), index), cell));
    return d.activate_with(e, 0, x);
  };
  Value* input = open(0, states[1]);
  Value* kept = e.mul(d.node.flag("input_forget") ? e.sub(1, input) : open(2, states[1]), states[1]);
  Value* cell = e.add(kept, e.mul(input, d.activate_with(e, 1, d.gate(e, gates, 3))));
  Value* output = open(1, cell);
  return {e.mul(output, d.activate_with(e, 2, cell, false)), cell};
}

/// For all directions. The lists of parameters skip the activations that take none.
std::vector<GateActivation> activations_of(const NodeImport& n, const std::vector<std::string>& defaults,
                                           int directions) {
  std::vector<std::string> names = n.texts("activations");
  for (int i = 0; !n.has("activations") && i < directions; ++i)
    names.insert(names.end(), defaults.begin(), defaults.end());
  if (names.size() < defaults.size() * directions)
    throw invalid("it lists {} activations, but needs {}", names.size(), defaults.size() * directions);
  std::vector<float> alphas = n.reals("activation_alpha");
  std::vector<float> betas = n.reals("activation_beta");
  const auto take = [](std::vector<float>& list, bool wanted) -> std::optional<float> {
    if (!wanted || list.empty()) return std::nullopt;
    const float first = list.front();
    list.erase(list.begin());
    return first;
  };
  std::vector<GateActivation> activations;
  for (const std::string& name : names) {
    const bool has_beta = name == "Affine" || name == "ScaledTanh" || name == "HardSigmoid";
    const bool has_alpha = has_beta || name == "LeakyRelu" || name == "ThresholdedRelu" || name == "Elu";
    activations.push_back({name, take(alphas, has_alpha), take(betas, has_beta)});
  }
  return activations;
}

LoopStep run_direction(NodeImport& n, const Direction& d, Cell cell, Value* projected, const Objects& initial,
                       bool backwards) {
  const Extent steps = projected->shape()[0];
  Value* lengths = n.has_input(4) ? n.along(n.cast(n.input(4), DType::kInt64), 0, 2) : nullptr;
  const auto body = [&](Emitter& e, Value* iteration, const Objects& before) {
    Values states;
    for (const Object& state : before) states.push_back(state.tensor);
    Values next = cell(e, d, slice_at(e, projected, iteration, backwards), states);
    Value* output = next[0];
    if (lengths != nullptr) {
      Value* active = e.less(backwards ? e.sub(steps - 1, iteration) : iteration, e.adopt(lengths));
      output = e.select(active, output, 0);
      for (std::size_t i = 0; i < next.size(); ++i) next[i] = e.select(active, next[i], states[i]);
    }
    return LoopStep{nullptr, Objects(next.begin(), next.end()), {output}};
  };
  return emit_loop(n, n.scalar(steps, DType::kInt64), nullptr, initial, body);
}

/// The core operator for this layer, if it is of the usual kind and too long to unroll.
std::optional<Recurrence> core_recurrence(const NodeImport& n, const Direction& d, Cell cell, const Value& projected,
                                          const std::vector<std::string>& usual) {
  const Extent& steps = projected.shape()[0];
  if (is_worth_unrolling(n, steps) || is_at_most(1, steps) != Verdict::kProven || !d.hidden.is_constant() ||
      projected.dtype() == DType::kFloat64 || d.peepholes != nullptr || n.has("clip") || n.flag("input_forget") ||
      (cell == gru_cell && !n.flag("linear_before_reset")) ||
      !std::ranges::equal(d.activations, usual, {}, &GateActivation::name)) {
    return std::nullopt;
  }
  using enum Recurrence::Cell;
  return Recurrence{cell == lstm_cell ? kLstm : cell == gru_cell ? kGru : kTanh};
}

/// Gives what `run_direction` does.
LoopStep run_recurrence(NodeImport& n, const Direction& d, const Recurrence& op, Value* projected,
                        const Objects& initial, bool backwards) {
  const Shape shape = projected->shape();
  Value* active = n.scalar(1, DType::kBool);
  if (n.has_input(4)) active = n.less(n.positions(shape[0], 0, 2), n.cast(n.input(4), DType::kInt64));
  active = n.expand(active, {shape[0], shape[1]});
  if (backwards) active = n.reverse(active, 0);
  Values first;
  for (const Object& state : initial) first.push_back(n.unsqueeze(n.widened(state.tensor), 0));
  Value* bias = d.recurrent_bias != nullptr ? n.widened(d.recurrent_bias) : n.filled(0, DType::kFloat32, {shape[2]});
  Value* states = n.emit(op, {n.widened(backwards ? n.reverse(projected, 0) : projected),
                              n.widened(d.recurrent_weights), bias, n.concat(first, 0), active});
  states = n.cast(states, projected->dtype());

  LoopStep result{nullptr, {}, {n.pick(states, 1, 0)}};
  if (n.has_input(4)) result.slices[0] = n.select(n.unsqueeze(active, 2), result.slices[0], 0);
  for (int i = 0; i < op.states(); ++i) result.states.emplace_back(n.pick(n.pick(states, 0, shape[0] - 1), 0, i));
  return result;
}

Value* recurrent_layer(NodeImport& n, Cell cell, int gates, int state_count, const std::vector<std::string>& defaults) {
  const int kind = n.choice("direction", "forward", {"forward", "reverse", "bidirectional"});
  const int directions = kind == 2 ? 2 : 1;
  const auto swap_batch = [&](Value* x) { return n.flag("layout") ? n.move_axis(x, 1, 0) : x; };
  Value* x = swap_batch(n.input_of_rank(0, 3));
  const Extent hidden = n.input_of_rank(2, 3)->shape()[2];
  n.require_equal(n.input_of_rank(1, 3)->shape()[1], hidden * gates, "rows of weights for each gate");
  const std::vector<GateActivation> activations = activations_of(n, defaults, directions);

  std::vector<Values> outputs(1 + state_count);
  for (int index = 0; index < directions; ++index) {
    const auto own = [&](int input) { return n.has_input(input) ? n.pick(n.input(input), 0, index) : nullptr; };
    const auto first = activations.begin() + index * std::ssize(defaults);
    Value* bias = own(3);
    const Direction d{n,
                      hidden,
                      {first, first + std::ssize(defaults)},
                      own(2),
                      bias == nullptr ? nullptr : n.slice(bias, 0, hidden * gates, hidden * gates),
                      own(7)};
    Value* projected = n.emit(MatMul{true}, {x, own(1)});
    if (bias != nullptr) projected = n.add(projected, n.slice(bias, 0, 0, hidden * gates));
    Objects initial;
    for (int input = 5; input < 5 + state_count; ++input) {
      Value* state = n.has_input(input) ? n.pick(swap_batch(n.input(input)), 0, index) : n.scalar(0, x->dtype());
      initial.emplace_back(n.expand(state, {x->shape()[1], hidden}));
    }
    const bool backwards = kind == 1 || index == 1;
    const std::optional<Recurrence> op = core_recurrence(n, d, cell, *projected, defaults);
    const LoopStep result = op ? run_recurrence(n, d, *op, projected, initial, backwards)
                               : run_direction(n, d, cell, projected, initial, backwards);
    outputs[0].push_back(n.unsqueeze(backwards ? n.reverse(result.slices[0], 0) : result.slices[0], 1));
    for (int i = 0; i < state_count; ++i) outputs[1 + i].push_back(n.unsqueeze(result.states[i].tensor, 0));
  }
  for (int i = 1; i <= state_count; ++i) n.set_output(i, swap_batch(n.concat(outputs[i], 0)));
  Value* y = n.concat(outputs[0], 1);
  return n.flag("layout") ? n.move_axis(y, 2, 0) : y;
}

}  // namespace

Rules recurrent_rules() {
  return {
      {"GRU",
       [](NodeImport& n) {
         return recurrent_layer(n, gru_cell, 3, 1, {"Sigmoid", "Tanh"});
       }},
      {"LSTM",
       [](NodeImport& n) {
         return recurrent_layer(n, lstm_cell, 4, 2, {"Sigmoid", "Tanh", "Tanh"});
       }},
      {"RNN", [](NodeImport& n) { return recurrent_layer(n, rnn_cell, 1, 1, {"Tanh"}); }},
  };
}

}  // namespace ingot::onnx
