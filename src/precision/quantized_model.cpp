#include "precision/quantized_model.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "graph/builder.h"
#include "graph/interpreter.h"
#include "graph/loops.h"
#include "graph/ops/movement.h"
#include "graph/ops/snap_to_grid.h"
#include "graph/ops/window.h"
#include "precision/asymmetric_weights.h"

namespace ingot {
namespace {

// How many views and pools in a row are looked through, which bounds recursion.
constexpr int kMostMoves = 64;

// The importer may leave a cast or a reshape on a constant.
std::optional<double> single_number(const Value* value, int moves_left = kMostMoves) {
  if (element_count(value->shape()) != 1) return std::nullopt;
  if (value->constant() != nullptr) return value->constant()->number_at(0);
  const Node* node = value->producer();
  const bool keeps_number =
      node != nullptr && (is_plain_view(*node) || (node->as<Cast>() != nullptr && is_float(value->dtype())));
  return keeps_number && moves_left > 0 ? single_number(node->input(0), moves_left - 1) : std::nullopt;
}

// Walks up a chain of pointwise nodes, from its last result.
class ChainWalk {
 public:
  explicit ChainWalk(Value* last) : value_(last) {}
  Value* value() const { return value_; }
  const std::vector<std::string>& origins() const { return origins_; }

  /// Steps over `fn(x, number)` if that is what comes next.
  std::optional<double> number_of(Fn fn) {
    const auto* pointwise = value_->produced_by<Pointwise>();
    if (pointwise == nullptr || pointwise->fn != fn) return std::nullopt;
    const std::optional<double> number = single_number(value_->producer()->input(1));
    if (number) step();
    return number;
  }

  bool over_round() {
    const auto* pointwise = value_->produced_by<Pointwise>();
    return pointwise != nullptr && pointwise->fn == Fn::kRound && step();
  }

  bool over_cast() { return value_->produced_by<Cast>() != nullptr && step(); }

 private:
  bool step() {
    for (const std::string& origin : value_->producer()->origins) {
      if (std::find(origins_.begin(), origins_.end(), origin) == origins_.end())
        origins_.insert(origins_.begin(), origin);
    }
    value_ = value_->producer()->input(0);
    return true;
  }

  Value* value_;
  std::vector<std::string> origins_;
};

// (cast(cast(clamp(round(x / s) + z))) - z) * s
std::optional<SnapToGrid> match_pair(ChainWalk& walk) {
  const std::optional<double> scale = walk.number_of(Fn::kMul);
  if (!scale || !std::isnormal(*scale) || *scale < 0) return std::nullopt;
  const double zero = walk.number_of(Fn::kSub).value_or(0);
  if (!walk.over_cast()) return std::nullopt;
  const DType stored = walk.value()->dtype();
  if ((stored != DType::kInt8 && stored != DType::kUint8) || !walk.over_cast()) return std::nullopt;
  const double least = stored == DType::kInt8 ? -128 : 0;
  const bool matches = walk.number_of(Fn::kMin) == least + 255 && walk.number_of(Fn::kMax) == least &&
                       walk.number_of(Fn::kAdd).value_or(0) == zero && walk.over_round() &&
                       walk.number_of(Fn::kDiv) == scale && zero == std::clamp(std::floor(zero), least, least + 255);
  if (!matches) return std::nullopt;
  return SnapToGrid{static_cast<float>(*scale), static_cast<int>(zero - least) - 128};
}

bool has_weights_on_grid(const Node& node) {
  if (!has_int8_form(node)) return false;
  const Tensor weights = node.input(1)->constant()->converted(DType::kFloat32);
  const Tensor rounded = round_weights(weights, weight_axis(node, 1).value_or(0), {DType::kInt8});
  const auto close = [](float a, float b) { return std::abs(a - b) <= 1e-3F * std::abs(a); };
  return std::equal(weights.as<float>().begin(), weights.as<float>().end(), rounded.as<float>().begin(), close);
}

bool has_padding(const Window& window) {
  return window.pad_before != Shape(window.size.size(), 0) || window.pad_after != Shape(window.size.size(), 0);
}

// The product of the node's weights with one batch entry in which every element is `offset`.
Tensor product_with_offset(const Op& op, const Node& node, float offset) {
  Dims dims(node.input(0)->rank(), 1);
  const Shape& shape = node.input(0)->shape();
  if (const auto* conv = op.as<Conv>()) {
    dims[1] = node.input(1)->constant()->dims()[1] * conv->groups;
    for (int i = 0; i < conv->window.rank(); ++i) {
      dims[i + 2] = has_padding(conv->window) ? shape[i + 2].constant()
                                              : (conv->window.size[i] - 1) * conv->window.dilation[i] + 1;
    }
  } else {
    dims.back() = node.input(1)->constant()->dims()[1 - weight_axis(node, 1).value_or(0)];
  }
  Graph scratch;
  Value* data = scratch.add_constant(filled(DType::kFloat32, dims, offset));
  scratch.add_output("product",
                     scratch.add_node(op, {data, scratch.add_constant(*node.input(1)->constant())})->output());
  return interpret(scratch, {}).front();
}

class Unshielder {
 public:
  explicit Unshielder(Graph& graph) : graph_(graph) {}
  GridSteps take_steps() { return std::move(steps_); }

  void spell_out(Node& node, const SnapToGrid& snap) {
    GraphBuilder build(graph_, &node, node.origins);
    Value* steps = build.apply(Fn::kRound, {build.apply(Fn::kDiv, {node.input(0), build.scalar(snap.scale)})});
    if (snap.zero_point != 0) steps = build.apply(Fn::kAdd, {steps, build.scalar(snap.zero_point)});
    steps = build.apply(Fn::kMin, {build.apply(Fn::kMax, {steps, build.scalar(-128)}), build.scalar(127)});
    Value* shifted = build.apply(Fn::kMul, {steps, build.scalar(snap.scale)});
    steps_[shifted->id()] = snap.scale;
    if (snap.zero_point == 0) return replace(node.output(), shifted);
    defer_offset(node.output(), shifted, snap.scale * static_cast<float>(snap.zero_point));
  }

 private:
  void replace(Value* old_value, Value* new_value) {
    new_value->name = old_value->name;
    graph_.replace_uses(old_value, new_value);
  }

  // `real` is `shifted - offset`. Its readers get `shifted`, and each makes up for the offset as late as it can.
  void defer_offset(Value* real, Value* shifted, float offset, int moves_left = kMostMoves) {
    for (const Use& use : std::vector<Use>(real->uses())) {
      Node& reader = *use.node;
      GraphBuilder build(graph_, &reader, reader.origins);
      if (use.operand == 0 && has_weights_on_grid(reader)) {
        replace(reader.output(), product_of_shifted(build, reader, shifted, offset));
      } else if (moves_left > 0 && only_moves_elements(reader) && reader.inputs().size() == 1) {
        defer_offset(reader.output(), build.add(reader.op(), {shifted}), offset, moves_left - 1);
      } else {
        graph_.set_input(&reader, use.operand, build.apply(Fn::kSub, {shifted, build.scalar(offset)}));
      }
    }
    if (!real->is_graph_output()) return;
    GraphBuilder build(graph_, real->producer(), real->producer()->origins);
    replace(real, build.apply(Fn::kSub, {shifted, build.scalar(offset)}));
  }

  // product(x - c) = product(x) - product(c). Near a padded border, product(c) depends on the position.
  Value* product_of_shifted(GraphBuilder& build, const Node& node, Value* shifted, float offset) {
    Op op = node.op();
    const auto* conv = node.as<Conv>();
    if (conv != nullptr && has_padding(conv->window) &&
        !is_static(Shape(shifted->shape().begin() + 2, shifted->shape().end()))) {
      Conv unpadded = *conv;
      Pad pad{Pad::Mode::kConstant, {0, 0}, {0, 0}};
      for (Extent& amount : unpadded.window.pad_before) pad.before.push_back(std::exchange(amount, 0));
      for (Extent& amount : unpadded.window.pad_after) pad.after.push_back(std::exchange(amount, 0));
      const float step = step_of(*shifted);
      shifted = build.add(pad, {shifted, build.scalar(offset)});
      steps_[shifted->id()] = step;
      op = unpadded;
    }
    Value* product = build.add(op, {shifted, node.input(1)});
    return build.apply(Fn::kSub, {product, build.constant(product_with_offset(op, node, offset))});
  }

  float step_of(const Value& value) const {
    const auto found = steps_.find(value.id());
    return found != steps_.end() ? found->second : step_of(*value.producer()->input(0));
  }

  Graph& graph_;
  GridSteps steps_;
};

// Whether the model's own 8-bit activations reach this value unchanged.
bool is_snapped(const Value* value) {
  while (value->producer() != nullptr && only_moves_elements(*value->producer())) value = value->producer()->input(0);
  return value->produced_by<SnapToGrid>() != nullptr;
}

void split_asymmetric_weights(Graph& graph) {
  bool any = false;
  for (Node& node : graph.nodes()) {
    if (!has_int8_form(node) || !is_snapped(node.input(0)) || has_weights_on_grid(node)) continue;
    split_off_weight_zero_points(graph, node);
    any = true;
  }
  if (any) graph.remove_dead();
}

// Whether a quantiser's integers are the source of this value, in whatever form.
bool is_dequantised(const Value* value) {
  for (const Node* node = value->producer(); node != nullptr && !node->inputs().empty();) {
    const auto* pointwise = node->as<Pointwise>();
    if (pointwise != nullptr && pointwise->fn == Fn::kRound) return true;
    const auto is_constant = [](const Value* operand) { return operand->constant() != nullptr; };
    const bool rescales =
        pointwise != nullptr && std::all_of(node->inputs().begin() + 1, node->inputs().end(), is_constant);
    if (!rescales && node->as<Cast>() == nullptr && !only_moves_elements(*node)) return false;
    node = node->input(0)->producer();
  }
  return false;
}

std::string why_float(const Node& node, bool on_grid) {
  const auto* conv = node.as<Conv>();
  if (!has_int8_form(node)) return "there is no INT8 kernel for a product of that kind or with so few channels";
  if (!has_weights_on_grid(node)) {
    return conv != nullptr && conv->groups > 1 ? "a grouped convolution's weights must be symmetric INT8"
                                               : "the weights are not symmetric INT8, and cannot be made so exactly";
  }
  return on_grid ? "" : "the activations are not 8-bit with one fixed scale";
}

// Zero unless every element of the group comes from values with one step.
float common_step(const StorageGroup& group, const Roles& roles, const GridSteps& steps) {
  float step = 0;
  for (const Value* member : group.members) {
    if (const auto found = steps.find(member->id()); found != steps.end()) {
      if (step != 0 && step != found->second) return 0;
      step = found->second;
      continue;
    }
    const Node* node = member->producer();
    const auto within = [&](const Value* operand) { return roles.group_of(*operand) == roles.group_of(*member); };
    if (node == nullptr || !only_moves_elements(*node) ||
        !std::all_of(node->inputs().begin(), node->inputs().end(), within))
      return 0;
  }
  return step;
}

}  // namespace

void shield_quantization(Graph& graph) {
  for (Node& node : graph.nodes()) {
    if (node.outputs().size() != 1 || node.output()->dtype() != DType::kFloat32) continue;
    ChainWalk walk(node.output());
    const std::optional<SnapToGrid> snap = match_pair(walk);
    if (!snap || walk.value()->type() != node.output()->type()) continue;
    Value* snapped = GraphBuilder(graph, &node, walk.origins()).add(*snap, {walk.value()});
    snapped->name = node.output()->name;
    graph.replace_uses(node.output(), snapped);
  }
}

GridSteps unshield_quantization(Graph& graph, bool splits_weights) {
  if (splits_weights) split_asymmetric_weights(graph);
  Unshielder unshielder(graph);
  for (Node& node : graph.nodes()) {
    if (const auto* snap = node.as<SnapToGrid>()) unshielder.spell_out(node, *snap);
  }
  GridSteps steps = unshielder.take_steps();
  if (!steps.empty()) graph.remove_dead();
  return steps;
}

void adopt_grids(const Graph& graph, const Roles& roles, const GridSteps& steps, Choices& choices) {
  for (std::size_t group = 0; group < roles.groups().size(); ++group) {
    GroupRange& range = choices.ranges[group];
    range.int8_scale = common_step(roles.groups()[group], roles, steps);
    range.on_grid = range.int8_scale > 0;
  }
  for (const Node& node : graph.nodes()) {
    if (has_int8_form(node) && choices.ranges[roles.group_of(*node.input(0))].on_grid && has_weights_on_grid(node)) {
      choices.nodes[node.id()] = Precision::kInt8;
    }
  }
}

std::vector<std::string> explain_float_products(const Graph& graph, const Roles& roles, const Choices& choices) {
  std::map<std::string, std::vector<const Node*>> by_reason;
  for (const Node& node : graph.nodes()) {
    if (multiplied_operands(node) == 0 || arithmetic_of(node) == Precision::kInt8 || !is_dequantised(node.input(0)))
      continue;
    by_reason[why_float(node, choices.ranges[roles.group_of(*node.input(0))].on_grid)].push_back(&node);
  }
  // Pins and repairs speak for themselves.
  by_reason.erase("");
  std::vector<std::string> lines;
  lines.reserve(by_reason.size());
  for (const auto& [reason, nodes] : by_reason) {
    lines.push_back(formatted("quantised in the model, but multiplied in floating point, because {}: '{}'{}", reason,
                              node_name(*nodes.front()),
                              nodes.size() > 1 ? formatted(" and {} more", nodes.size() - 1) : ""));
  }
  return lines;
}

}  // namespace ingot
