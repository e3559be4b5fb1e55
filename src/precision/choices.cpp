#include "precision/choices.h"

#include <algorithm>

#include "graph/interpreter.h"
#include "graph/ops/matmul.h"
#include "graph/ops/window.h"

namespace ingot {
namespace {

class Annotator {
 public:
  Annotator(const Roles& roles, const Choices& choices) : roles_(roles), choices_(choices) {}

  std::vector<Storage> operands_of(const Node& node) const {
    const int count = multiplied_operands(node);
    if (count == 0) return {};
    const Storage type = operand_type_for(node);
    if (type == Storage{}) return {};
    std::vector<Storage> operands(count, type);
    for (int i = 0; i < count; ++i) {
      if (weight_axis(node, i)) continue;
      if (type.dtype == DType::kInt8) {
        operands[i].scale = range_of(*node.input(i)).int8_scale;
      } else if (type.dtype == DType::kFloat16 && node.input(i)->dtype() == DType::kFloat32) {
        operands[i].scale = range_of(*node.input(i)).half_scale;
      }
    }
    return operands;
  }

  // The products' operands have been chosen.
  std::optional<Storage> storage_of(const StorageGroup& group) const {
    if (group.at_border || group.exact) return std::nullopt;
    const Value& first = *group.members.front();
    const GroupRange& range = range_of(first);
    if (range.on_grid) return Storage{DType::kInt8, range.int8_scale};

    std::vector<Storage> products;
    bool by_convolutions = true;
    for (const Use& use : group.readers) {
      if (use.operand >= multiplied_operands(*use.node)) continue;
      products.push_back(use.node->narrowed_operands.empty() ? Storage{} : use.node->narrowed_operands[use.operand]);
      by_convolutions = by_convolutions && use.node->as<Conv>() != nullptr;
    }
    const bool agreed =
        !products.empty() && std::count(products.begin(), products.end(), products[0]) == std::ssize(products);
    // If every reader rounds it in one way, it may as well be stored so.
    if (agreed && products.size() == group.readers.size()) return unless_own_type(products[0], first);
    // A shortcut around convolutions bears INT8. A transformer's residual stream, with its outliers, does not.
    const auto in_int8 = [&](const Use& use) { return choices_.nodes[use.node->id()] == Precision::kInt8; };
    if (agreed && products[0].dtype == DType::kInt8 && by_convolutions && !group.delicate &&
        !is_touched_in(group, Precision::kFp32) && std::all_of(group.readers.begin(), group.readers.end(), in_int8)) {
      return products[0];
    }

    if (first.dtype() != DType::kFloat32 || (group.delicate && !group.multiplied)) return std::nullopt;
    if (!choices_.has_short_floats) return std::nullopt;
    if (is_touched_in(group, Precision::kFp32) || is_touched_in(group, Precision::kTf32)) return std::nullopt;
    if (is_touched_in(group, Precision::kBf16)) return Storage{DType::kBfloat16};
    if (range.beyond_half) return std::nullopt;
    return Storage{DType::kFloat16, range.half_scale};
  }

 private:
  static std::optional<Storage> unless_own_type(const Storage& storage, const Value& value) {
    if (storage.dtype == value.dtype() || storage.dtype == DType::kFloat32) return std::nullopt;
    return storage;
  }

  const GroupRange& range_of(const Value& value) const { return choices_.ranges[roles_.group_of(value)]; }

  bool is_touched_in(const StorageGroup& group, Precision precision) const {
    const auto is = [&](const Node* node) { return choices_.nodes[node->id()] == precision; };
    return std::any_of(group.members.begin(), group.members.end(), [&](const Value* v) { return is(v->producer()); }) ||
           std::any_of(group.readers.begin(), group.readers.end(), [&](const Use& use) { return is(use.node); });
  }

  Storage operand_type_for(const Node& node) const {
    bool exact = false;
    bool beyond_half = false;
    for (int i = 0; i < multiplied_operands(node); ++i) {
      exact = exact || roles_.groups()[roles_.group_of(*node.input(i))].exact;
      beyond_half = beyond_half || range_of(*node.input(i)).beyond_half;
    }
    const GroupRange& data = range_of(*node.input(0));
    const Precision wanted = exact && !data.on_grid ? Precision::kFp32 : choices_.nodes[node.id()];
    if (wanted == Precision::kInt8 && data.int8_scale > 0 &&
        (data.on_grid ? has_int8_form(node) : suits_int8(node, roles_)))
      return {DType::kInt8};
    if (node.input(0)->dtype() != DType::kFloat32) return {node.input(0)->dtype()};
    if (wanted == Precision::kFp32 || !choices_.has_short_floats) return {};
    if (wanted == Precision::kTf32) return {.tf32 = true};
    return {wanted == Precision::kBf16 || beyond_half ? DType::kBfloat16 : DType::kFloat16};
  }

  const Roles& roles_;
  const Choices& choices_;
};

}  // namespace

bool has_int8_form(const Node& node) {
  if (multiplied_operands(node) == 0 || !weight_axis(node, 1) || node.input(0)->constant() != nullptr) return false;
  // An image's few channels would fill a fraction of an integer instruction's depth.
  constexpr int kMostImageChannels = 4;
  if (node.as<Conv>() != nullptr) return is_at_most(node.input(0)->shape()[1], kMostImageChannels) != Verdict::kProven;
  return node.as<MatMul>() != nullptr && node.input(1)->rank() == 2;
}

bool suits_int8(const Node& node, const Roles& roles) {
  if (!has_int8_form(node)) return false;
  // Products of pooled statistics, such as gates and classifiers, cost little and decide much.
  const StorageGroup& data = roles.groups()[roles.group_of(*node.input(0))];
  return !data.delicate && !data.exact;
}

Precision arithmetic_of(const Node& node) {
  const Storage type = node.narrowed_operands.empty() ? Storage{} : node.narrowed_operands.front();
  if (type.dtype == DType::kFloat32) return type.tf32 ? Precision::kTf32 : Precision::kFp32;
  return type.dtype == DType::kInt8      ? Precision::kInt8
         : type.dtype == DType::kFloat16 ? Precision::kFp16
                                         : Precision::kBf16;
}

void annotate(Graph& graph, const Roles& roles, const Choices& choices) {
  const Annotator annotator(roles, choices);
  for (Node& node : graph.nodes()) node.narrowed_operands = annotator.operands_of(node);
  for (const StorageGroup& group : roles.groups()) {
    const std::optional<Storage> storage = annotator.storage_of(group);
    for (Value* member : group.members) member->narrowed = storage;
  }
}

}  // namespace ingot
