#include "graph/interpreter.h"

#include <algorithm>

#include "graph/evaluation.h"
#include "graph/inference.h"
#include "graph/ops/matmul.h"
#include "graph/ops/window.h"

namespace ingot {
namespace {

TensorTypes types_of(const Values& values) {
  TensorTypes types;
  for (const Value* value : values) types.push_back(value->type());
  return types;
}

// Operators index by their types, so a tensor of any other must not reach them.
void require_tensors_fit(const Values& values, const std::vector<Tensor>& tensors, Bindings& bindings) {
  if (values.size() != tensors.size()) {
    throw error(ErrorCode::kInvalidArgument, "{} tensors were given for {} inputs", tensors.size(), values.size());
  }
  for (std::size_t i = 0; i < values.size(); ++i) bind_symbols(values[i]->shape(), tensors[i].dims(), bindings);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Tensor& given = tensors[i];
    const Dims dims = evaluate(values[i]->shape(), bindings);
    if (given.defined() && given.dtype() == values[i]->dtype() && given.dims() == dims) continue;
    throw error(ErrorCode::kInvalidArgument, "'{}' must be {}{}, but is {}", values[i]->name, values[i]->dtype(), dims,
                given.defined() ? formatted("{}{}", given.dtype(), given.dims()) : "missing");
  }
}

bool is_bound(const Extent& extent, const Bindings& bindings) {
  const std::vector<Symbol> symbols = extent.symbols();
  return std::all_of(symbols.begin(), symbols.end(), [&](const Symbol& s) { return bindings.contains(s.name); });
}

}  // namespace

std::optional<int> weight_axis(const Node& node, int operand) {
  if (operand != 1 || node.inputs().size() < 2 || node.input(1)->constant() == nullptr) return std::nullopt;
  if (node.as<Conv>() != nullptr) return 0;
  if (node.as<ConvTranspose>() != nullptr) return 1;
  if (const auto* product = node.as<MatMul>()) return node.input(1)->rank() - (product->transpose_b ? 2 : 1);
  return std::nullopt;
}

std::vector<Tensor> evaluate(const Node& node, const std::vector<Tensor>& inputs, Bindings& bindings) {
  try {
    require_tensors_fit(node.inputs(), inputs, bindings);
    std::vector<Tensor> operands = inputs;
    for (std::size_t i = 0; i < node.narrowed_operands.size(); ++i) {
      const Storage& storage = node.narrowed_operands[i];
      const Tensor wide = operands.at(i).converted(DType::kFloat32);
      const std::optional<int> axis = weight_axis(node, static_cast<int>(i));
      operands[i] = axis ? round_weights(wide, *axis, storage) : round_through(wide, storage);
    }
    Evaluation evaluation(operands, types_of(node.inputs()), types_of(node.outputs()), bindings);
    node.op().evaluate(evaluation);
    return evaluation.take_outputs();
  } catch (Error& failure) {
    failure.during("evaluating " + describe(node));
    throw;
  }
}

void bind_symbols(const Shape& shape, const Dims& dims, Bindings& bindings) {
  for (std::size_t axis = 0; axis < std::min(shape.size(), dims.size()); ++axis) {
    if (const Symbol* symbol = shape[axis].as_symbol()) bindings.try_emplace(symbol->name, dims[axis]);
  }
}

void check_requirements(const std::vector<Requirement>& requirements, const Bindings& bindings) {
  for (const Requirement& needed : requirements) {
    if (!is_bound(needed.left, bindings) || !is_bound(needed.right, bindings)) continue;
    const std::int64_t left = needed.left.evaluate(bindings);
    const std::int64_t right = needed.right.evaluate(bindings);
    if (needed.equal ? left == right : left <= right) continue;
    const auto show = [](const Extent& extent, std::int64_t value) {
      return extent.is_constant() ? to_string(extent) : formatted("{} = {}", extent, value);
    };
    Error failure = error(ErrorCode::kInvalidArgument, "{}, but {} is {} {}", needed.reason, show(needed.left, left),
                          needed.equal ? "not" : "more than", show(needed.right, right));
    if ((left == 1 || right == 1) && is_from_broadcast(needed)) {
      const Extent& one = left == 1 ? needed.left : needed.right;
      failure.hint(
          formatted("to fuse, this engine takes the two as equal; for {} = 1 to broadcast, build with these "
                    "shapes as the opt shapes of a profile, or repeat the input along that axis",
                    one));
    }
    throw std::move(failure);
  }
}

std::vector<Tensor> interpret(const Graph& graph, const std::vector<Tensor>& inputs, Bindings bindings,
                              const ValueObserver& observer) {
  require_tensors_fit(graph.inputs(), inputs, bindings);
  check_requirements(graph.requirements, bindings);
  std::vector<Tensor> live(graph.value_id_limit());
  std::vector<std::size_t> reads(graph.value_id_limit());
  const auto tensors_of = [&](const Values& values) {
    std::vector<Tensor> tensors;
    for (const Value* value : values) {
      tensors.push_back(value->constant() != nullptr ? *value->constant() : live[value->id()]);
    }
    return tensors;
  };
  const auto free_if_spent = [&](const Value* value) {
    if (reads[value->id()] == value->uses().size() && !value->is_graph_output()) live[value->id()] = {};
  };

  for (std::size_t i = 0; i < inputs.size(); ++i) live[graph.inputs()[i]->id()] = inputs[i];
  for (const Node& node : graph.nodes()) {
    const std::size_t known_symbols = bindings.size();
    std::vector<Tensor> results = evaluate(node, tensors_of(node.inputs()), bindings);
    if (bindings.size() != known_symbols) check_requirements(graph.requirements, bindings);
    for (const Value* operand : node.inputs()) {
      ++reads[operand->id()];
      free_if_spent(operand);
    }
    for (std::size_t i = 0; i < results.size(); ++i) {
      const Value* result = node.outputs()[i];
      if (observer) observer(*result, results[i]);
      live[result->id()] = std::move(results[i]);
      free_if_spent(result);
    }
  }
  return tensors_of(graph.outputs());
}

}  // namespace ingot
