#include "precision/roles.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/interpreter.h"
#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/ops/pointwise.h"
#include "graph/ops/reduce.h"
#include "graph/ops/resize.h"
#include "graph/ops/views.h"
#include "graph/ops/window.h"

namespace ingot {
namespace {

using Marks = std::vector<bool>;

bool can_narrow(const Value& value) { return is_float(value.dtype()) && value.dtype() != DType::kFloat64; }

bool applies(const Node& node, std::initializer_list<Fn> functions) {
  const auto* pointwise = node.as<Pointwise>();
  return pointwise != nullptr && std::find(functions.begin(), functions.end(), pointwise->fn) != functions.end();
}

bool is_light(const Node& node) {
  return node.as<Pointwise>() != nullptr || node.as<Cast>() != nullptr || is_plain_view(node) ||
         node.as<Concat>() != nullptr || node.as<Pad>() != nullptr;
}

bool is_reduction(const Node& node) { return node.as<Reduce>() != nullptr || node.as<Statistics>() != nullptr; }

// Other operators may take coordinates, boxes or thresholds as floats, so nothing around them is rounded.
bool is_understood(const Node& node) {
  return is_light(node) || is_reduction(node) || multiplied_operands(node) > 0 || node.as<Pool>() != nullptr ||
         node.as<Resize>() != nullptr || node.as<Gather>() != nullptr || node.as<Softmax>() != nullptr ||
         node.as<Normalize>() != nullptr || node.as<ArgReduce>() != nullptr;
}

// These have small results whatever their operands.
bool squashes(const Node& node) {
  return applies(node, {Fn::kSin, Fn::kCos, Fn::kTanh, Fn::kSigmoid, Fn::kErf, Fn::kSign});
}

bool any_marked(const Values& values, const Marks& marks) {
  return std::any_of(values.begin(), values.end(), [&](const Value* value) { return marks[value->id()]; });
}

void mark_all(const Values& values, Marks& marks) {
  for (const Value* value : values) marks[value->id()] = true;
}

// Made from integers too large for 16 bits to hold, and from constants.
Marks mark_index_values(const Graph& graph) {
  Marks marks(graph.value_id_limit());
  for (const Node& node : graph.nodes()) {
    if (node.as<Cast>() != nullptr && is_integer(node.input(0)->dtype()) && size_of(node.input(0)->dtype()) > 1) {
      marks[node.output()->id()] = true;
    }
    const bool outer_product = node.as<MatMul>() != nullptr && node.input(0)->shape().back() == 1;
    if (!(is_light(node) || is_reduction(node) || outer_product) || squashes(node)) continue;
    const auto is_activation = [&](const Value* x) {
      return is_float(x->dtype()) && x->constant() == nullptr && !marks[x->id()];
    };
    if (any_marked(node.inputs(), marks) && std::none_of(node.inputs().begin(), node.inputs().end(), is_activation)) {
      for (const Value* result : node.outputs()) marks[result->id()] = is_float(result->dtype());
    }
  }
  return marks;
}

bool holds_sentinel(const Value& value) {
  constexpr float kLargestHalf = 65504;
  // Float16 can hold this one, but nothing of the scores that are added to it.
  constexpr float kMildestMask = -1e4;
  if (value.constant() == nullptr || value.dtype() != DType::kFloat32) return false;
  const std::span<const float> numbers = value.constant()->as<float>();
  return std::any_of(numbers.begin(), numbers.end(),
                     [](float x) { return (x > kLargestHalf || x <= kMildestMask) && std::isfinite(x); });
}

// Samples may not show a mask's sentinel at all, so it is followed through the graph.
Marks mark_masked_values(const Graph& graph) {
  Marks marks(graph.value_id_limit());
  for (const Node& node : graph.nodes()) {
    if (!(is_light(node) || is_reduction(node) || only_moves_elements(node)) || squashes(node) ||
        applies(node, {Fn::kExp}) || !is_float(node.output()->dtype())) {
      continue;
    }
    // Exporters spell "no limit" as a clip at the largest float.
    const bool brings_one =
        !applies(node, {Fn::kMin, Fn::kMax, Fn::kDiv}) &&
        std::any_of(node.inputs().begin(), node.inputs().end(), [](const Value* x) { return holds_sentinel(*x); });
    if (brings_one || any_marked(node.inputs(), marks)) mark_all(node.outputs(), marks);
  }
  return marks;
}

// A product with one filter of ones is a reduction in all but name.
bool only_sums(const Node& node) {
  const std::optional<int> axis = weight_axis(node, 1);
  if (!axis || node.input(1)->shape()[*axis] != 1 || node.input(1)->dtype() != DType::kFloat32) return false;
  const std::span<const float> weights = node.input(1)->constant()->as<float>();
  return std::all_of(weights.begin(), weights.end(), [](float weight) { return weight == 1; });
}

// The results of reductions, and what is worked out from them and constants alone.
Marks mark_statistics(const Graph& graph) {
  Marks marks(graph.value_id_limit());
  for (const Node& node : graph.nodes()) {
    const auto is_small = [&](const Value* x) { return marks[x->id()] || x->constant() != nullptr; };
    if (is_reduction(node) || only_sums(node) ||
        (is_light(node) && std::all_of(node.inputs().begin(), node.inputs().end(), is_small))) {
      mark_all(node.outputs(), marks);
    }
  }
  return marks;
}

// Whether the node turns a small change of this operand, or its underflow, into a large change of its result.
bool magnifies(const Node& node, int operand) {
  if (node.as<Cast>() != nullptr) return !is_float(node.output()->dtype());
  if (node.as<Attention>() != nullptr) return operand == 3;
  if (applies(node, {Fn::kDiv})) return operand == 1;
  return !is_understood(node) || applies(node, {Fn::kFloor, Fn::kCeil, Fn::kRound, Fn::kMod, Fn::kFmod, Fn::kEqual,
                                                Fn::kSin, Fn::kCos, Fn::kTan, Fn::kLog, Fn::kReciprocal, Fn::kSqrt});
}

// Back from such operands, through the light nodes that have no other purpose.
Marks mark_magnified_values(const Graph& graph) {
  Marks marks(graph.value_id_limit());
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    for (const Value* result : node->outputs()) {
      const auto directly = [](const Use& use) { return magnifies(*use.node, use.operand); };
      const auto indirectly = [&](const Use& use) {
        return is_light(*use.node) && !squashes(*use.node) && marks[use.node->output()->id()];
      };
      const std::vector<Use>& uses = result->uses();
      marks[result->id()] =
          is_float(result->dtype()) && (!is_understood(*node) || std::any_of(uses.begin(), uses.end(), directly) ||
                                        (!uses.empty() && std::all_of(uses.begin(), uses.end(), indirectly)));
    }
  }
  return marks;
}

class DisjointValues {
 public:
  explicit DisjointValues(int count) : parents_(count) { std::iota(parents_.begin(), parents_.end(), 0); }
  int root(int id) {
    while (parents_[id] != id) id = parents_[id] = parents_[parents_[id]];
    return id;
  }
  void join(int a, int b) { parents_[root(b)] = root(a); }

 private:
  std::vector<int> parents_;
};

double typical_count(const Shape& shape) {
  double count = 1;
  for (const Extent& extent : shape) count *= static_cast<double>(std::max<std::int64_t>(extent.typical(), 0));
  return count;
}

}  // namespace

Roles::Roles(const Graph& graph) : group_of_(graph.value_id_limit(), -1) {
  form_groups(graph);
  form_layers(graph);
}

void Roles::form_groups(const Graph& graph) {
  const Marks exact = mark_index_values(graph);
  const Marks masked = mark_masked_values(graph);
  const Marks statistics = mark_statistics(graph);
  const Marks magnified = mark_magnified_values(graph);

  // A join or a pool can convert as it copies, so it does not spread an input's or an index's type. A view cannot.
  DisjointValues sets(graph.value_id_limit());
  Marks stands_apart = exact;
  for (const Node& node : graph.nodes()) {
    if (!only_moves_elements(node) || !can_narrow(*node.output())) continue;
    const bool view = is_plain_view(node);
    if (!view && node.as<Concat>() == nullptr && node.output()->is_graph_output()) continue;
    for (const Value* operand : node.inputs()) {
      const bool apart = operand->producer() == nullptr || stands_apart[operand->id()];
      if (view && apart) stands_apart[node.output()->id()] = true;
      if (view || !(apart || operand->is_graph_output())) sets.join(operand->id(), node.output()->id());
    }
  }

  std::vector<int> group_of_root(graph.value_id_limit(), -1);
  const auto enrol = [&](Value* value) {
    const int id = value->id();
    if (!can_narrow(*value) || group_of_[id] >= 0) return;
    int& index = group_of_root[sets.root(id)];
    if (index < 0) {
      index = static_cast<int>(groups_.size());
      groups_.emplace_back();
    }
    group_of_[id] = index;
    StorageGroup& group = groups_[index];
    group.members.push_back(value);
    group.at_border = group.at_border || value->producer() == nullptr || value->is_graph_output();
    group.exact = group.exact || exact[id];
    group.delicate = group.delicate || masked[id] || statistics[id] || magnified[id];
    for (const Use& use : value->uses()) {
      if (only_moves_elements(*use.node) && sets.root(use.node->output()->id()) == sets.root(id)) continue;
      group.readers.push_back(use);
      group.multiplied =
          group.multiplied || (use.operand < multiplied_operands(*use.node) && !weight_axis(*use.node, use.operand));
    }
  };
  for (const Node& node : graph.nodes()) {
    for (Value* operand : node.inputs()) enrol(operand);
    for (Value* result : node.outputs()) enrol(result);
  }
}

void Roles::form_layers(const Graph& graph) {
  std::vector<int> layer_of(graph.node_id_limit(), -1);
  for (const Node& node : graph.nodes()) {
    int layer = -1;
    for (const Value* operand : node.inputs()) {
      if (is_light(node) && operand->producer() != nullptr)
        layer = std::max(layer, layer_of[operand->producer()->id()]);
    }
    if (layer < 0) {
      const auto is_real = [](const Value* value) { return can_narrow(*value); };
      if (std::none_of(node.outputs().begin(), node.outputs().end(), is_real)) continue;
      layer = static_cast<int>(layers_.size());
      layers_.emplace_back();
    }
    layer_of[node.id()] = layer;
    layers_[layer].nodes.push_back(&node);
    layers_[layer].operations += product_operations(node) + typical_count(node.output()->shape());
  }
}

int multiplied_operands(const Node& node) {
  const bool two = node.as<Conv>() != nullptr || node.as<ConvTranspose>() != nullptr || node.as<MatMul>() != nullptr;
  const int count = two ? 2 : node.as<Attention>() != nullptr ? 3 : 0;
  return count > 0 && can_narrow(*node.input(0)) ? count : 0;
}

double product_operations(const Node& node) {
  if (multiplied_operands(node) == 0) return 0;
  const Shape& first = node.input(0)->shape();
  const Shape& second = node.input(1)->shape();
  const double results = typical_count(node.output()->shape());
  if (node.as<MatMul>() != nullptr) return 2 * results * typical_count({first.back()});
  if (node.as<Attention>() != nullptr) return 2 * (typical_count(first) + results) * typical_count({second[2]});
  const double taps = typical_count(Shape(second.begin() + 1, second.end()));
  return 2 * taps * (node.as<Conv>() != nullptr ? results : typical_count(first));
}

bool is_plain_view(const Node& node) {
  return node.as<Reshape>() != nullptr || node.as<Transpose>() != nullptr || node.as<Slice>() != nullptr ||
         node.as<Expand>() != nullptr;
}

bool only_moves_elements(const Node& node) {
  if (const auto* pool = node.as<Pool>()) return pool->kind == Pool::Kind::kMax;
  if (const auto* resize = node.as<Resize>())
    return resize->mode == Resize::Mode::kNearest && resize->extrapolation == 0;
  return is_plain_view(node) || node.as<Concat>() != nullptr;
}

std::string node_name(const Node& node) {
  if (node.origins.size() < 2) return node.origins.empty() ? describe(node) : node.origins.front();
  return formatted("{} {} {}", node.origins.front(), node.origins.size() == 2 ? "+" : "...", node.origins.back());
}

}  // namespace ingot
