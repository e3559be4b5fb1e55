#include <algorithm>

#include "graph/ops/matmul.h"
#include "graph/ops/reduce.h"
#include "graph/ops/views.h"
#include "passes/match.h"
#include "passes/rules.h"

namespace ingot::passes {
namespace {

constexpr int kMaxPointwiseSteps = 5;
constexpr int kWholeOperand = -1;

/// The axis of `operand` that broadcasting lines up with `axis` of `result`, unless it stretches there.
int aligned_axis(const Value* operand, const Value* result, int axis) {
  const int own = axis - (result->rank() - operand->rank());
  return own >= 0 && operand->shape()[own] != 1 ? own : kWholeOperand;
}

std::optional<int> axis_before_reshape(const Shape& from, const Shape& to, int axis) {
  const Extent outer = element_count(Shape(to.begin(), to.begin() + axis));
  Extent passed = 1;
  for (std::size_t own = 0; own < from.size(); passed *= from[own++]) {
    if (passed == outer && from[own] == to[axis]) return static_cast<int>(own);
  }
  return std::nullopt;
}

bool combines_along(const Node& node, int axis) {
  const auto among = [&](const std::vector<int>& axes) { return std::count(axes.begin(), axes.end(), axis) > 0; };
  if (const auto* normalize = node.as<Normalize>()) return among(normalize->axes);
  if (const auto* reduce = node.as<Reduce>()) return among(reduce->axes);
  const auto* softmax = node.as<Softmax>();
  return softmax == nullptr || softmax->axis == axis;
}

/// If `node` treats each index of `axis` of its result alone, the axis of each operand that the index comes from.
std::optional<std::vector<int>> operand_axes(const Node& node, int axis) {
  const Value* result = node.output();
  std::vector<int> axes;
  for (const Value* input : node.inputs()) axes.push_back(aligned_axis(input, result, axis));
  if (is_elementwise(node) || !combines_along(node, axis)) return axes;
  if (const auto* transpose = node.as<Transpose>()) return std::vector{transpose->order[axis]};
  if (node.as<Reshape>() != nullptr) {
    const auto own = axis_before_reshape(node.input(0)->shape(), result->shape(), axis);
    return own ? std::optional{std::vector{*own}} : std::nullopt;
  }
  if ((node.as<MatMul>() == nullptr && node.as<Attention>() == nullptr) || axis == result->rank() - 1)
    return std::nullopt;
  // Each row needs the whole of the other matrix, or all keys and values.
  if (axis == result->rank() - 2)
    std::fill(axes.begin() + 1, axes.begin() + (node.as<MatMul>() != nullptr ? 2 : 3), kWholeOperand);
  return axes;
}

/// Whether a slice of `value` would come to rest between a kernel and pointwise nodes that now run in its stores.
bool would_split_kernel(const Value* value, int axis, int budget = kMaxPointwiseSteps) {
  const Node* node = value->producer();
  if (node == nullptr || axis == kWholeOperand || !value->has_one_use() || is_view(*node)) return false;
  const auto axes = node->outputs().size() == 1 ? operand_axes(*node, axis) : std::nullopt;
  if (!axes || budget == 0) return true;
  for (std::size_t i = 0; is_elementwise(*node) && i < axes->size(); ++i) {
    if (would_split_kernel(node->inputs()[i], (*axes)[i], budget - 1)) return true;
  }
  return false;
}

// slice(f(x)) => f(slice(x)), so that rows which are thrown away are never computed. A classifier that reads one token
// is spared most of its last layer. Taking at most half bounds how many slices can pass any one node.
Value* slice_before_computing(const Node& node, GraphBuilder& build) {
  const auto* slice = node.as<Slice>();
  if (slice == nullptr || !node.input(0)->has_one_use() || node.input(0)->producer() == nullptr) return nullptr;
  const Node& source = *node.input(0)->producer();
  const Extent& length = node.input(0)->shape()[slice->axis];
  if (length == 1 || (slice->count != 1 && is_at_most(slice->count * 2, length) != Verdict::kProven)) return nullptr;
  const auto axes = source.outputs().size() == 1 ? operand_axes(source, slice->axis) : std::nullopt;
  if (!axes || would_split_kernel(node.input(0), slice->axis)) return nullptr;

  Values inputs = source.inputs();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if ((*axes)[i] != kWholeOperand)
      inputs[i] = build.slice(inputs[i], (*axes)[i], slice->start, slice->count, slice->step);
  }
  return source.as<Reshape>() != nullptr ? build.reshape(inputs[0], node.output()->shape())
                                         : build.add(source.op(), inputs);
}

}  // namespace

Rules slice_moving_rules() { return {{"slice_before_computing", slice_before_computing}}; }

}  // namespace ingot::passes
