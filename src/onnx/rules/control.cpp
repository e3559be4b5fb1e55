#include "graph/ops/control.h"

#include <algorithm>

#include "graph/ops/check_indices.h"
#include "onnx/rules/loop.h"
#include "onnx/rules/rules.h"
#include "onnx/scope.h"

namespace ingot::onnx {
namespace {

Value* set_outputs(NodeImport& n, const Objects& objects) {
  if (std::ssize(objects) < n.output_count())
    throw invalid("it has {} outputs, but its subgraph gives {}", n.output_count(), objects.size());
  for (int i = 0; i < n.output_count(); ++i) n.set_output(i, objects[i]);
  return nullptr;
}

Values tensors_among(const Objects& objects, std::size_t first = 0) {
  Values tensors;
  for (std::size_t i = first; i < objects.size(); ++i) {
    if (objects[i].tensor == nullptr)
      throw unsupported("output {} of its subgraph is no tensor, and what it holds depends on the data", i);
    tensors.push_back(objects[i].tensor);
  }
  return tensors;
}

Objects import_branch(NodeImport& n, bool then, GraphInProgress& target) {
  return Scope(n.scope(), target).import(n.subgraph(then ? "then_branch" : "else_branch"), {});
}

/// The types that an If node gives, or nothing if the branches differ in rank.
std::optional<TensorTypes> merged_types(const GraphInProgress& a, const GraphInProgress& b) {
  if (a.graph.outputs().size() != b.graph.outputs().size())
    throw invalid("its branches differ in their number of outputs");
  TensorTypes types;
  for (std::size_t i = 0; i < a.graph.outputs().size(); ++i) {
    TensorType& type = types.emplace_back(a.seen_from_outside(a.graph.outputs()[i]->type()));
    const TensorType other = b.seen_from_outside(b.graph.outputs()[i]->type());
    if (type.dtype != other.dtype)
      throw invalid("its output {} is {} in one branch and {} in the other", i, type.dtype, other.dtype);
    if (type.rank() != other.rank()) return std::nullopt;
    for (int axis = 0; axis < type.rank(); ++axis) {
      if (type.shape[axis] != other.shape[axis]) type.shape[axis] = kOpenExtent;
    }
  }
  return types;
}

/// Ranks are fixed in an engine, so it can hold only one of two branches that differ in them.
bool choose_branch(NodeImport& n, Value* condition) {
  const std::optional<Elements> known = n.target().known.of(*condition);
  if (!known || !known->front()) return n.constant_integer(0, "condition (its branches differ in rank)") != 0;
  const Extent& flag = known->front()->numerator;
  n.require_equal(flag, flag.typical(),
                  "shapes that take the same branch as the opt shapes, since its branches differ in rank");
  return flag.typical() != 0;
}

/// The types of a branch's outputs where some symbols are zero. Nothing unless the branch is then sure to run through.
std::optional<TensorTypes> types_at_zero(NodeImport& n, bool then, const std::map<std::string, Extent>& zeros) {
  GraphInProgress trial(&n.target());
  trial.assumed = zeros;
  TensorTypes types;
  try {
    for (const Value* output : tensors_among(import_branch(n, then, trial))) types.push_back(output->type());
  } catch (const Error&) {
    return std::nullopt;
  }
  const auto may_fail = [](const Node& node) {
    return node.as<CheckIndices>() != nullptr || node.as<If>() != nullptr || node.as<Loop>() != nullptr;
  };
  if (!trial.graph.requirements.empty() || std::ranges::any_of(trial.graph.nodes(), may_fail)) return std::nullopt;
  return types;
}

/// Detectors say "if there are no boxes, give none, and otherwise suppress". Where the second branch provably gives the
/// same empty tensors, it can stand for the whole If. Returns which branch that is.
std::optional<bool> branch_that_covers_empty(NodeImport& n, const Value& condition) {
  const std::optional<Elements> known = n.target().known.of(condition);
  if (!known || !known->front() || known->front()->numerator.is_constant()) return std::nullopt;
  const Extent& flag = known->front()->numerator;
  // There may be a count for each class. Any one that is not zero must settle the condition, and all in the same way.
  std::map<std::string, Extent> zeros;
  std::optional<std::int64_t> otherwise;
  for (const Symbol& count : flag.symbols()) {
    if (count.min != 0) return std::nullopt;
    const Interval range = flag.substitute({{count.name, Extent::of({count.name, 1, 1, count.max})}}).bounds();
    if (range.min != range.max || otherwise.value_or(range.min) != range.min) return std::nullopt;
    otherwise = range.min;
    zeros[count.name] = 0;
  }

  const bool works = otherwise != 0;
  const std::optional<TensorTypes> types = types_at_zero(n, !works, zeros);
  const auto is_empty = [](const TensorType& type) { return is_static(type.shape) && element_count(type.shape) == 0; };
  if (!types || !std::ranges::all_of(*types, is_empty) || types != types_at_zero(n, works, zeros)) return std::nullopt;
  return works;
}

Value* if_else(NodeImport& n) {
  Value* condition = n.scalar(n.input(), DType::kBool);
  if (const Tensor* flag = condition->constant())
    return set_outputs(n, import_branch(n, flag->integer_at(0) != 0, n.target()));
  if (const std::optional<bool> only = branch_that_covers_empty(n, *condition))
    return set_outputs(n, import_branch(n, *only, n.target()));

  GraphInProgress then_target(&n.target());
  GraphInProgress else_target(&n.target());
  Values operands{condition};
  for (GraphInProgress* target : {&then_target, &else_target}) {
    for (Value* output : tensors_among(import_branch(n, target == &then_target, *target))) {
      target->graph.add_output(output->name, output);
    }
    operands.insert(operands.end(), target->captured.begin(), target->captured.end());
  }
  const std::optional<TensorTypes> types = merged_types(then_target, else_target);
  if (!types) return set_outputs(n, import_branch(n, choose_branch(n, condition), n.target()));
  const Values results = n.emit_all(If{then_target.finish_body(), else_target.finish_body(), *types}, operands);
  return set_outputs(n, Objects(results.begin(), results.end()));
}

Value* loop(NodeImport& n) {
  Objects initial;
  for (int i = 2; i < n.input_count(); ++i) initial.push_back(n.object(i));
  const auto body = [&](Emitter& inner, Value* iteration, const Objects& states) {
    // The body runs only while its condition holds.
    Objects inputs{iteration, inner.scalar(1, DType::kBool)};
    inputs.insert(inputs.end(), states.begin(), states.end());
    const Objects outputs = Scope(n.scope(), inner.target()).import(n.subgraph("body"), inputs);
    if (outputs.size() <= states.size() || outputs[0].tensor == nullptr)
      throw invalid("its body must give a condition and {} states", states.size());
    return LoopStep{n.has_input(1) ? outputs[0].tensor : nullptr,
                    Objects(outputs.begin() + 1, outputs.begin() + 1 + std::ssize(states)),
                    tensors_among(outputs, 1 + states.size())};
  };
  if (!n.has_input(0) && !n.has_input(1)) throw invalid("it has neither a count nor a condition, so it never ends");
  LoopStep result = emit_loop(n, n.optional_input(0), n.optional_input(1), initial, body);
  result.states.insert(result.states.end(), result.slices.begin(), result.slices.end());
  return set_outputs(n, result.states);
}

/// One scan, over tensors without the batch axis of opset 8.
Values scan_once(NodeImport& n, const Values& inputs) {
  const std::int64_t scanned_count = n.positive("num_scan_inputs");
  if (scanned_count > std::ssize(inputs)) throw invalid("it scans {} of its {} inputs", scanned_count, inputs.size());
  const auto entry = [&](std::string_view name, std::size_t index) {
    return n.has(name) ? n.integers(name).at(index) : 0;
  };
  const Objects initial(inputs.begin(), inputs.end() - scanned_count);
  Values scanned(inputs.end() - scanned_count, inputs.end());
  for (std::size_t i = 0; i < scanned.size(); ++i) {
    scanned[i] = n.move_axis(scanned[i], normalized_axis(entry("scan_input_axes", i), scanned[i]->rank()), 0);
    n.require_equal(scanned[i]->shape()[0], scanned[0]->shape()[0], "scanned inputs of one length");
  }
  const auto body = [&](Emitter& inner, Value* iteration, const Objects& states) {
    Objects arguments = states;
    for (std::size_t i = 0; i < scanned.size(); ++i) {
      const bool backwards = entry(n.opset() < 9 ? "directions" : "scan_input_directions", i) != 0;
      arguments.emplace_back(slice_at(inner, scanned[i], iteration, backwards));
    }
    const Objects outputs = Scope(n.scope(), inner.target()).import(n.subgraph("body"), arguments);
    if (outputs.size() < states.size()) throw invalid("its body must give {} states", states.size());
    return LoopStep{nullptr, Objects(outputs.begin(), outputs.begin() + std::ssize(states)),
                    tensors_among(outputs, states.size())};
  };
  const LoopStep result = emit_loop(n, n.scalar(scanned[0]->shape()[0], DType::kInt64), nullptr, initial, body);
  Values outputs = tensors_among(result.states);
  for (std::size_t i = 0; i < result.slices.size(); ++i) {
    Value* stacked = entry("scan_output_directions", i) != 0 ? n.reverse(result.slices[i], 0) : result.slices[i];
    outputs.push_back(n.move_axis(stacked, 0, normalized_axis(entry("scan_output_axes", i), stacked->rank())));
  }
  return outputs;
}

Value* scan(NodeImport& n) {
  if (n.opset() >= 9) {
    const Values outputs = scan_once(n, n.inputs());
    return set_outputs(n, Objects(outputs.begin(), outputs.end()));
  }
  if (n.has_input(0))
    throw unsupported("Scan of opset 8 with sequence_lens is not supported").hint("export with opset 9 or later");
  const auto one_of_batch = [&](Emitter& inner, Value* index, const Objects&) {
    if (&inner.target() != &n.target())
      throw unsupported("Scan of opset 8 needs a small, fixed batch").hint("export with opset 9 or later");
    Values inputs = n.inputs(1);
    for (Value*& input : inputs) input = slice_at(inner, input, index, false);
    return LoopStep{nullptr, {}, scan_once(n, inputs)};
  };
  Value* batch = n.scalar(n.input_of_rank_at_least(1, 1)->shape()[0], DType::kInt64);
  const Values outputs = emit_loop(n, batch, nullptr, {}, one_of_batch).slices;
  return set_outputs(n, Objects(outputs.begin(), outputs.end()));
}

}  // namespace

Rules control_rules() { return {{"If", if_else, 1}, {"Loop", loop, 1}, {"Scan", scan, 8}}; }

}  // namespace ingot::onnx
