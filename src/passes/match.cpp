#include "passes/match.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "graph/ops/matmul.h"
#include "graph/ops/views.h"
#include "graph/ops/window.h"
#include "passes/layout.h"

namespace ingot::passes {
namespace {

bool reaches_a_step(const Value* value, int& budget) {
  for (const Use& use : value->uses()) {
    if (--budget < 0) return false;
    const auto* pointwise = use.node->as<Pointwise>();
    if (const auto* cast = use.node->as<Cast>(); cast != nullptr && !is_float(cast->to)) return true;
    if (pointwise != nullptr) {
      for (const Fn step :
           {Fn::kRound, Fn::kFloor, Fn::kCeil, Fn::kMod, Fn::kFmod, Fn::kEqual, Fn::kLess, Fn::kLessEqual}) {
        if (pointwise->fn == step) return true;
      }
    }
    if ((is_elementwise(*use.node) || is_view(*use.node)) && reaches_a_step(use.node->output(), budget)) return true;
  }
  return false;
}

}  // namespace

bool is_elementwise(const Node& node) { return node.as<Pointwise>() != nullptr || node.as<Cast>() != nullptr; }

bool is_rearrangement(const Node& node) { return node.as<Reshape>() != nullptr || node.as<Transpose>() != nullptr; }

bool is_view(const Node& node) {
  return is_rearrangement(node) || node.as<Slice>() != nullptr || node.as<Expand>() != nullptr;
}

bool applies(const Node& node, Fn fn) {
  const auto* pointwise = node.as<Pointwise>();
  return pointwise != nullptr && pointwise->fn == fn;
}

const Node* made_by(const Value* value, Fn fn) {
  return value->producer() != nullptr && applies(*value->producer(), fn) ? value->producer() : nullptr;
}

bool may_be_rounded(const Value* value) {
  int budget = 12;
  return reaches_a_step(value, budget);
}

std::optional<double> uniform_value(const Value* value) {
  const Tensor* tensor = value->constant();
  if (tensor == nullptr || tensor->size() == 0) return std::nullopt;
  // All elements are equal if the bytes equal themselves shifted by one element.
  const auto* bytes = static_cast<const char*>(tensor->data());
  const std::size_t width = size_of(tensor->dtype());
  if (std::memcmp(bytes, bytes + width, tensor->bytes() - width) != 0) return std::nullopt;
  return tensor->number_at(0);
}

std::optional<WithConstant> with_constant(const Value* value, Fn fn) {
  const Node* node = made_by(value, fn);
  if (node == nullptr) return std::nullopt;
  WithConstant operands{node->input(0), node->input(1)};
  if (operands.variable->constant() != nullptr) std::swap(operands.variable, operands.constant);
  if (operands.variable->constant() != nullptr || operands.constant->constant() == nullptr) return std::nullopt;
  if (operands.variable->shape() != value->shape()) return std::nullopt;
  return operands;
}

std::optional<Scaled> as_scaled(const Value* value) {
  if (!is_float(value->dtype())) return std::nullopt;
  const bool divides = made_by(value, Fn::kDiv) != nullptr;
  const auto operands = with_constant(value, divides ? Fn::kDiv : Fn::kMul);
  if (!operands || (divides && operands->variable != value->producer()->input(0))) return std::nullopt;
  const auto number = uniform_value(operands->constant);
  if (!number || !std::isnormal(*number)) return std::nullopt;
  return Scaled{operands->variable, divides ? 1 / *number : *number};
}

bool is_per_channel(const Value* constant, int rank, int axis) {
  if (constant->rank() > rank) return false;
  const Shape shape = with_rank(constant->shape(), rank);
  return element_count(shape) == shape[axis];
}

std::optional<Product> as_product(const Value* value) {
  Value* bias = nullptr;
  if (const auto sum = with_constant(value, Fn::kAdd); sum && sum->variable->has_one_use()) {
    bias = sum->constant;
    value = sum->variable;
  }
  const bool convolves = value->produced_by<Conv>() != nullptr || value->produced_by<ConvTranspose>() != nullptr;
  if (!convolves && value->produced_by<MatMul>() == nullptr) return std::nullopt;
  const int channel_axis = convolves ? 1 : value->rank() - 1;
  if (bias != nullptr && !is_per_channel(bias, value->rank(), channel_axis)) return std::nullopt;
  return Product{value->producer(), bias, channel_axis};
}

Shape with_rank(Shape shape, int rank) {
  shape.insert(shape.begin(), std::max(0, rank - static_cast<int>(shape.size())), Extent(1));
  return shape;
}

std::vector<int> matrix_transposition(int rank) {
  std::vector<int> order = axis_range(0, rank);
  std::swap(order[rank - 2], order[rank - 1]);
  return order;
}

std::optional<Shape> reshaped_broadcast(const Shape& operand, const Shape& from, const Shape& to) {
  const Shape aligned = with_rank(operand, static_cast<int>(from.size()));
  if (element_count(aligned) == 1) return Shape(to.size(), 1);
  if (aligned == from) return to;
  if (element_count(from) == 0) return std::nullopt;

  // Each run of neighbouring axes that the operand fills, or stretches over, must be a whole run of axes of `to`.
  Shape result(to.size(), 1);
  std::size_t next = 0;
  for (std::size_t axis = 0; axis < from.size();) {
    const bool fills = aligned[axis] != 1;
    Extent run = 1;
    for (; axis < from.size() && (from[axis] == 1 || (aligned[axis] != 1) == fills); ++axis) run *= from[axis];
    for (Extent covered = 1; covered != run; ++next) {
      if (next == to.size()) return std::nullopt;
      covered *= to[next];
      if (fills) result[next] = to[next];
    }
  }
  return result;
}

}  // namespace ingot::passes
