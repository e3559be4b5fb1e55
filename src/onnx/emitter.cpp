#include "onnx/emitter.h"

#include <algorithm>

#include "graph/builder.h"
#include "graph/interpreter.h"
#include "graph/ops/check_indices.h"
#include "graph/ops/control.h"
#include "graph/ops/dynamic.h"
#include "graph/ops/movement.h"
#include "graph/ops/sources.h"
#include "graph/ops/views.h"
#include "onnx/broadcast.h"
#include "onnx/errors.h"
#include "onnx/limits.h"

namespace ingot::onnx {
namespace {

/// A broadcast past this stays a view, which costs no memory.
constexpr std::int64_t kMostFoldedBroadcast = 1024;
/// Folding may grow constants up to this, and beyond it only keep their size.
constexpr std::int64_t kMostFoldedGrowth = std::int64_t{1} << 21;
/// Only inputs this small can decide a graph's structure. Larger ones are data.
constexpr std::int64_t kMostPinnedElements = 64;

bool is_constant_broadcast(const Value& value) {
  return value.produced_by<Expand>() != nullptr && value.producer()->input(0)->constant() != nullptr &&
         is_static(value.shape()) && element_count(value.shape()).constant() <= kMostFoldedGrowth;
}

/// Whether the result may depend on symbols that its shape does not show.
bool uses_symbols(const Node& node) {
  if (const auto* slice = node.as<Slice>()) return !slice->start.is_constant();
  if (const auto* pad = node.as<Pad>()) return !is_static(pad->before);
  if (const auto* check = node.as<CheckIndices>()) return !is_static(check->extents);
  return node.as<ExtentValues>() != nullptr || node.as<If>() != nullptr || node.as<Loop>() != nullptr;
}

/// The nodes and inputs that a value comes from, if they are all small and fixed in shape.
bool collect_small_sources(Value* root, std::vector<const Node*>& nodes, Values& inputs) {
  std::unordered_map<const void*, bool> seen;
  for (Values stack{root}; !stack.empty();) {
    Value* value = stack.back();
    stack.pop_back();
    if (value->constant() != nullptr || !seen.emplace(value, true).second) continue;
    if (!is_static(value->shape()) || element_count(value->shape()).constant() > kMostPinnedElements) return false;
    const Node* node = value->producer();
    if (node == nullptr) {
      inputs.push_back(value);
    } else if (uses_symbols(*node)) {
      return false;
    } else if (seen.emplace(node, true).second) {
      nodes.push_back(node);
      stack.insert(stack.end(), node->inputs().begin(), node->inputs().end());
    }
  }
  std::ranges::sort(nodes, {}, &Node::id);
  return true;
}

}  // namespace

Values Emitter::emit_all(Op op, const Values& inputs) {
  Graph& graph = target_.graph;
  if (static_cast<std::size_t>(graph.node_id_limit()) > 4 * kMaxNodes) {
    throw unsupported("the model expands past the limit of {} core nodes", 4 * kMaxNodes);
  }
  const std::size_t earlier_requirements = graph.requirements.size();
  Node* node = GraphBuilder(graph, nullptr, {origin_}).add_node(std::move(op), inputs);
  for (std::size_t i = earlier_requirements; i < graph.requirements.size(); ++i) {
    graph.requirements[i].reason.insert(0, formatted("in node '{}', ", origin_));
  }
  for (const Value* result : node->outputs()) require_within_limits(result->shape());
  target_.note_symbols(*node);

  std::optional<Values> folded = fold_constants(*node);
  if (!folded) {
    std::optional<Elements> elements = target_.known.derive(*node);
    if (!elements) return node->outputs();
    Value* known = materialise(*elements, node->output()->type());
    if (known == nullptr) {
      target_.known.set(*node->output(), std::move(*elements));
      return node->outputs();
    }
    folded = Values{known};
  }
  graph.erase(node);
  return *folded;
}

std::optional<Values> Emitter::fold_constants(const Node& node) {
  if (uses_symbols(node)) return std::nullopt;

  std::int64_t elements_read = 0;
  bool all_broadcasts = !node.inputs().empty();
  for (const Value* operand : node.inputs()) {
    if (operand->constant() == nullptr && !is_constant_broadcast(*operand)) return std::nullopt;
    if (operand->constant() != nullptr) elements_read += operand->constant()->size();
    all_broadcasts = all_broadcasts && operand->constant() == nullptr;
  }
  const bool finds_own_extents = finds_extents(node.op()) && node.as<ReadExtents>() == nullptr;
  const bool stays_view = node.as<Expand>() != nullptr || (all_broadcasts && node.as<Reshape>() != nullptr);
  const std::int64_t most = stays_view ? kMostFoldedBroadcast : std::max(kMostFoldedGrowth, elements_read);
  for (const Value* result : node.outputs()) {
    if (!is_static(result->shape()) && !finds_own_extents) return std::nullopt;
    if (element_count(result->shape()).bounds().max > most) return std::nullopt;
  }

  Bindings bindings;
  std::vector<Tensor> operands;
  for (const Value* operand : node.inputs()) {
    const Node* broadcast = operand->producer();
    operands.push_back(broadcast == nullptr ? *operand->constant()
                                            : evaluate(*broadcast, {*broadcast->input(0)->constant()}, bindings)[0]);
  }
  Values results;
  for (Tensor& result : evaluate(node, operands, bindings)) results.push_back(constant(std::move(result)));
  return results;
}

Value* Emitter::materialise(const Elements& elements, const TensorType& type) {
  Shape values;
  for (const std::optional<Ratio>& element : elements) {
    if (!element || element->denominator != 1) return nullptr;
    values.push_back(element->numerator);
  }
  if (type.dtype != DType::kInt64 && !is_static(values)) return nullptr;
  return cast(extent_tensor(values, evaluate(type.shape)), type.dtype);
}

Value* Emitter::extent_tensor(const Shape& values, Dims dims) {
  if (!is_static(values)) return emit(ExtentValues{std::move(dims), values}, {});
  Dims numbers;
  for (const Extent& value : values) numbers.push_back(value.constant());
  return constant(tensor_of(DType::kInt64, numbers).reshaped(std::move(dims)));
}

Value* Emitter::constant(Tensor tensor) {
  return target_.graph.add_constant(std::move(tensor), origin_ + " (constant)");
}

Value* Emitter::scalar(const Operand& number, DType dtype) {
  if (const auto* tensor = std::get_if<Value*>(&number.held)) return cast(reshape(*tensor, {}), dtype);
  if (const auto* real = std::get_if<double>(&number.held)) {
    return constant(Tensor::borrow(DType::kFloat64, {}, real).clone().converted(dtype));
  }
  const auto& extent = std::get<Extent>(number.held);
  if (!extent.is_constant()) return cast(extent_tensor({extent}, {}), dtype);
  return constant(tensor_of(DType::kInt64, Dims{extent.constant()}).reshaped({}).converted(dtype));
}

Value* Emitter::positions(const Extent& count, int axis, int rank) {
  Shape shape(rank, 1);
  shape.at(axis) = count;
  return reshape(emit(Iota{count}, {}), std::move(shape));
}

Value* Emitter::apply(Fn fn, std::initializer_list<Operand> operands) {
  DType dtype = DType::kFloat32;
  for (const Operand& operand : operands) {
    const auto* tensor = std::get_if<Value*>(&operand.held);
    if (tensor != nullptr && (fn != Fn::kSelect || &operand != operands.begin())) dtype = (*tensor)->dtype();
  }
  Values inputs;
  for (const Operand& operand : operands) {
    const auto* tensor = std::get_if<Value*>(&operand.held);
    inputs.push_back(tensor != nullptr ? *tensor : scalar(operand, dtype));
  }
  return emit(Pointwise{fn}, stretch_open_axes(*this, std::move(inputs)));
}

Value* Emitter::clamp(Value* x, const Operand& low, const Operand& high) {
  return apply(Fn::kMin, {apply(Fn::kMax, {x, low}), high});
}

Value* Emitter::cast(Value* x, DType dtype) { return x->dtype() == dtype ? x : emit(Cast{dtype}, {x}); }

Value* Emitter::widened(Value* x) {
  return x->dtype() == DType::kFloat16 || x->dtype() == DType::kBfloat16 ? cast(x, DType::kFloat32) : x;
}

Value* Emitter::reshape(Value* x, Shape shape) {
  return x->shape() == shape ? x : emit(Reshape{std::move(shape)}, {x});
}

Value* Emitter::along(Value* x, int axis, int rank) {
  Shape shape(std::max(rank - axis, 1), 1);
  shape[0] = element_count(x->shape());
  return reshape(x, std::move(shape));
}

Value* Emitter::unsqueeze(Value* x, int axis) {
  return reshape(x, joined(joined(sub_shape(x->shape(), 0, axis), {1}), sub_shape(x->shape(), axis, x->rank())));
}

Value* Emitter::squeeze(Value* x, const std::vector<int>& axes) {
  Shape shape;
  for (int axis = 0; axis < x->rank(); ++axis) {
    if (std::ranges::find(axes, axis) == axes.end()) shape.push_back(x->shape()[axis]);
  }
  return reshape(x, std::move(shape));
}

Value* Emitter::transpose(Value* x, std::vector<int> order) {
  return order == axis_range(0, x->rank()) ? x : emit(Transpose{std::move(order)}, {x});
}

Value* Emitter::move_axis(Value* x, int from, int to) {
  if (std::min(from, to) < 0 || std::max(from, to) >= x->rank()) {
    throw invalid("'{}' has too few axes: its shape is {}", x->name, x->shape());
  }
  std::vector<int> order = axis_range(0, x->rank());
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return transpose(x, std::move(order));
}

Value* Emitter::expand(Value* x, Shape shape) { return x->shape() == shape ? x : emit(Expand{std::move(shape)}, {x}); }

Value* Emitter::slice(Value* x, int axis, const Extent& start, const Extent& count, std::int64_t step) {
  if (axis >= 0 && axis < x->rank() && start == 0 && step == 1 && count == x->shape()[axis]) return x;
  return emit(Slice{axis, start, count, step}, {x});
}

Value* Emitter::concat(const Values& parts, int axis) {
  return parts.size() == 1 ? parts[0] : emit(Concat{axis}, parts);
}

Value* Emitter::reduce(Reduce::Kind kind, Value* x, std::vector<int> axes) {
  return axes.empty() ? x : emit(Reduce{kind, std::move(axes)}, {x});
}

std::optional<Tensor> Emitter::try_constant(Value* x) {
  if (x->constant() != nullptr) return *x->constant();
  if (x->shape() == Shape{0}) return Tensor(x->dtype(), {0});
  std::vector<const Node*> nodes;
  Values inputs;
  if (target_.offered.empty() || !collect_small_sources(x, nodes, inputs)) return std::nullopt;
  if (!std::ranges::all_of(inputs, [&](Value* input) { return target_.offered.contains(input); })) return std::nullopt;

  std::unordered_map<const Value*, Tensor> tensors;
  for (Value* input : inputs) {
    tensors[input] = target_.offered.at(input);
    if (std::ranges::find(target_.pinned, input) == target_.pinned.end()) target_.pinned.push_back(input);
  }
  Bindings bindings;
  for (const Node* node : nodes) {
    std::vector<Tensor> operands;
    for (const Value* operand : node->inputs()) {
      operands.push_back(operand->constant() != nullptr ? *operand->constant() : tensors.at(operand));
    }
    const std::vector<Tensor> results = evaluate(*node, operands, bindings);
    for (std::size_t i = 0; i < results.size(); ++i) tensors[node->outputs()[i]] = results[i];
  }
  return tensors.at(x);
}

Tensor Emitter::require_constant(Value* x, std::string_view role) {
  if (std::optional<Tensor> tensor = try_constant(x)) return *tensor;
  throw unsupported("its {} must be known when the engine is built, but '{}' is known only in a run", role, x->name)
      .hint(
          "make it a constant of the model, fix the shapes that it comes from, or give the input's value to the build");
}

std::vector<std::optional<Extent>> Emitter::known_extents(Value* x) {
  const Extent count = element_count(x->shape());
  if (!is_integer(x->dtype()) || !count.is_constant() || count.constant() > std::int64_t{kMaxNodes}) {
    throw invalid("'{}' must be a list of integers of a fixed length, but is {}", x->name, x->type());
  }
  std::vector<std::optional<Extent>> extents(count.constant());
  const Elements elements = target_.known.of(*x).value_or(Elements());
  for (std::size_t i = 0; i < elements.size(); ++i) {
    if (elements[i]) extents[i] = elements[i]->numerator;
  }
  if (std::ranges::all_of(extents, &std::optional<Extent>::has_value)) return extents;
  if (const std::optional<Tensor> tensor = try_constant(x)) std::ranges::copy(integers_of(*tensor), extents.begin());
  return extents;
}

Shape Emitter::read_extents(Value* x, std::int64_t typical, std::int64_t most) {
  const std::vector<std::optional<Extent>> known = known_extents(x);
  Values unknown;
  for (std::int64_t i = 0; i < std::ssize(known); ++i) {
    if (!known[i]) unknown.push_back(slice(flatten(x), 0, i, 1));
  }
  Values carriers;
  if (!unknown.empty()) carriers = emit_all(ReadExtents{typical, most}, {cast(concat(unknown, 0), DType::kInt64)});
  Shape extents;
  auto carrier = carriers.begin();
  for (const std::optional<Extent>& extent : known) extents.push_back(extent ? *extent : (*carrier++)->shape()[1]);
  return extents;
}

Shape Emitter::extents(Value* x, const Extent& most) {
  // Several extents that share one bound are unlikely to reach it together.
  constexpr std::int64_t kTypicalOfSeveral = 32;
  const bool several = element_count(x->shape()) != 1;
  return read_extents(x, several ? std::min(most.typical(), kTypicalOfSeveral) : most.typical(), most.bounds().max);
}

Shape Emitter::extents(Value* x) { return read_extents(x, 16, INT32_MAX); }

Extent Emitter::extent(Value* x) { return extents(reshape(x, {1})).front(); }

void Emitter::require_equal(const Extent& a, const Extent& b, const std::string& need) {
  const Verdict verdict = is_equal(a, b);
  if (verdict == Verdict::kDisproven) throw invalid("it needs {}, but {} is not {}", need, a, b);
  const auto same = [&](const Requirement& known) { return known.equal && known.left == a && known.right == b; };
  if (verdict == Verdict::kUnknown && std::ranges::none_of(target_.graph.requirements, same)) {
    target_.graph.requirements.push_back({a, b, true, formatted("node '{}' needs {}", origin_, need)});
  }
}

void Emitter::require_one_or_equal(const Extent& a, const Extent& b) {
  if (is_equal(a, 1) == Verdict::kDisproven && is_equal(a, b) == Verdict::kDisproven) {
    throw invalid("an extent of {} does not broadcast to {}", a, b);
  }
  const auto distance = [&](const Extent& to) { return max(a - to, to - a); };
  require_equal(min(distance(1), distance(b)), 0, formatted("{} to be 1 or {}", a, b));
}

}  // namespace ingot::onnx
