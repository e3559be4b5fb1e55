#include "onnx/rules/loop.h"

#include <algorithm>

#include "graph/ops/control.h"
#include "graph/ops/movement.h"

namespace ingot::onnx {
namespace {

constexpr std::int64_t kMostUnrolledIterations = 256;
/// Nested loops multiply, so unrolling stops once the graph is this large.
constexpr int kMostNodesToUnroll = 100'000;

/// Nothing unless the condition is settled.
std::optional<bool> settled(const Value* condition) {
  if (condition == nullptr) return true;
  const Tensor* flag = condition->constant();
  return flag != nullptr && flag->size() == 1 ? std::optional(flag->integer_at(0) != 0) : std::nullopt;
}

std::optional<LoopStep> unroll(Emitter& e, std::int64_t count, Value* starts, const Objects& states,
                               const LoopBody& body) {
  const std::size_t requirements = e.target().graph.requirements.size();
  LoopStep step{starts, states};
  std::vector<Values> slices;
  for (std::int64_t i = 0; i < count && settled(step.goes_on) != false; ++i) {
    if (!settled(step.goes_on)) {
      e.target().graph.requirements.resize(requirements);
      return std::nullopt;
    }
    step = body(e, e.scalar(i, DType::kInt64), step.states);
    slices.resize(step.slices.size());
    for (std::size_t j = 0; j < slices.size(); ++j) slices[j].push_back(e.unsqueeze(step.slices[j], 0));
  }
  for (std::size_t j = 0; j < slices.size(); ++j) step.slices[j] = e.concat(slices[j], 0);
  return step;
}

Value* state_tensor(const Object& state) {
  if (state.tensor == nullptr)
    throw unsupported("a loop that carries a sequence must have a length known at build time");
  return state.tensor;
}

/// Gives a symbol to each extent of the states that an iteration changes. Returns whether there was one.
bool widen_states(const Emitter& inner, TensorTypes& types, const Objects& next) {
  bool widened = false;
  for (std::size_t i = 0; i < types.size(); ++i) {
    const TensorType& after = state_tensor(next.at(i))->type();
    if (after.dtype != types[i].dtype || after.rank() != types[i].rank()) {
      throw unsupported("its state {} changes from {} to {}, but must keep its type and rank", i, types[i], after);
    }
    for (int axis = 0; axis < after.rank(); ++axis) {
      const Extent own = inner.target().local_symbol(formatted("{} state {} axis {}", inner.origin(), i, axis));
      if (types[i].shape[axis] == after.shape[axis] || types[i].shape[axis] == own) continue;
      types[i].shape[axis] = own;
      widened = true;
    }
  }
  return widened;
}

/// Emits the Loop node, unless the states turn out to need wider types.
std::optional<LoopStep> try_loop_node(Emitter& e, const Values& operands, TensorTypes& types, const LoopBody& body) {
  GraphInProgress target(&e.target());
  Emitter inner(target, e.origin());
  Value* iteration = target.graph.add_input("iteration", {DType::kInt64, {}});
  target.graph.add_input("condition", {DType::kBool, {}});
  Objects states;
  for (std::size_t i = 0; i < types.size(); ++i)
    states.emplace_back(target.graph.add_input(operands[i + 2]->name, types[i]));
  const LoopStep step = body(inner, iteration, states);
  if (widen_states(inner, types, step.states)) return std::nullopt;

  Extent length = kOpenExtent;
  if (settled(step.goes_on) == true && settled(operands[1]) == true) {
    const std::optional<Elements> count = e.target().known.of(*operands[0]);
    if (count && count->front() && count->front()->numerator.bounds().max <= INT32_MAX)
      length = max(count->front()->numerator, 0);
  }
  Loop loop{.state_count = static_cast<int>(types.size())};
  target.graph.add_output("condition", inner.scalar(step.goes_on != nullptr ? Operand(step.goes_on) : 1, DType::kBool));
  for (std::size_t i = 0; i < types.size(); ++i) {
    target.graph.add_output(step.states[i].tensor->name, step.states[i].tensor);
    loop.results.push_back(target.seen_from_outside(types[i]));
  }
  for (Value* slice : step.slices) {
    target.graph.add_output(slice->name, slice);
    loop.results.push_back({slice->dtype(), joined({length}, target.seen_from_outside(slice->type()).shape)});
  }
  loop.body = target.finish_body();

  Values inputs = operands;
  inputs.insert(inputs.end(), target.captured.begin(), target.captured.end());
  const Values results = e.emit_all(loop, inputs);
  const auto first_slice = results.begin() + loop.state_count;
  return LoopStep{nullptr, Objects(results.begin(), first_slice), Values(first_slice, results.end())};
}

}  // namespace

bool is_worth_unrolling(const Emitter& e, const Extent& count) {
  return count.is_constant() && count.constant() <= kMostUnrolledIterations &&
         e.target().graph.node_id_limit() < kMostNodesToUnroll;
}

LoopStep emit_loop(Emitter& e, Value* count, Value* starts, const Objects& states, const LoopBody& body) {
  Values operands = {e.scalar(count != nullptr ? Operand(count) : INT64_MAX, DType::kInt64),
                     e.scalar(starts != nullptr ? Operand(starts) : 1, DType::kBool)};
  if (operands[0]->constant() != nullptr && settled(operands[1]) == true) {
    const std::int64_t length = operands[0]->constant()->integer_at(0);
    const bool must_unroll = std::ranges::any_of(states, [](const Object& state) { return state.tensor == nullptr; });
    if (length > 0 && (is_worth_unrolling(e, length) || must_unroll)) {
      if (std::optional<LoopStep> result = unroll(e, length, operands[1], states, body)) return *result;
    }
  }
  TensorTypes types;
  for (const Object& state : states) types.push_back(operands.emplace_back(state_tensor(state))->type());
  for (;;) {
    if (std::optional<LoopStep> result = try_loop_node(e, operands, types, body)) return *result;
  }
}

Value* slice_at(Emitter& inner, Value* outer, Value* iteration, bool backwards) {
  Value* x = inner.adopt(outer);
  Value* index = backwards ? inner.sub(x->shape().at(0) - 1, iteration) : iteration;
  if (index->constant() != nullptr) return inner.pick(x, 0, index->constant()->integer_at(0));
  return inner.emit(Gather{0}, {x, index});
}

}  // namespace ingot::onnx
