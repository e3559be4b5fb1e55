#include <algorithm>

#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/ops/views.h"
#include "passes/match.h"
#include "passes/rearrangement.h"
#include "passes/rules.h"

namespace ingot::passes {
namespace {

constexpr std::size_t kMaxChainLength = 6;
constexpr std::size_t kMaxSearchedOperands = 16;

bool provably_at_most(const Extent& a, const Extent& b) { return is_at_most(a, b) == Verdict::kProven; }

// Any run of Reshape and Transpose nodes => the shortest that does the same.
Value* shorten_rearrangements(const Node& node, GraphBuilder& build) {
  std::vector<const Node*> chain;
  for (const Node* link = &node; link != nullptr && is_rearrangement(*link) && chain.size() < kMaxChainLength;
       link = link->input(0)->producer()) {
    chain.insert(chain.begin(), link);
  }
  for (; !chain.empty(); chain.erase(chain.begin())) {
    Value* x = chain.front()->input(0);
    std::vector<Op> shorter{Reshape{node.output()->shape()}};
    Rearrangement whole(x->shape());
    if (std::all_of(chain.begin(), chain.end(), [&](const Node* link) { return whole.follow(*link); })) {
      shorter = whole.shortest_chain();
    } else if (std::any_of(chain.begin(), chain.end(), [](const Node* link) { return link->as<Transpose>(); })) {
      continue;
    } else if (x->shape() == node.output()->shape()) {
      return x;
    }
    if (shorter.size() >= chain.size()) continue;
    for (const Op& op : shorter) x = build.add(op, {x});
    return x;
  }
  return nullptr;
}

Value* simplify_expand(const Node& node, GraphBuilder& build) {
  if (node.as<Expand>() == nullptr) return nullptr;
  Value* x = node.input(0);
  const Shape& shape = node.output()->shape();
  if (with_rank(x->shape(), node.output()->rank()) == shape) return build.reshape(x, shape);
  return x->produced_by<Expand>() != nullptr ? build.expand(x->producer()->input(0), shape) : nullptr;
}

Value* simplify_slice(const Node& node, GraphBuilder& build) {
  const auto* slice = node.as<Slice>();
  if (slice == nullptr) return nullptr;
  Value* x = node.input(0);
  if (slice->step == 1 && slice->start == 0 && x->type() == node.output()->type()) return x;
  if (const auto* first = x->produced_by<Slice>(); first != nullptr && first->axis == slice->axis) {
    // A step that is never taken may be any number, and the product of two such could overflow.
    const std::int64_t step = slice->count == 1 || first->count == 1 ? 1 : first->step * slice->step;
    return build.slice(x->producer()->input(0), slice->axis, first->start + slice->start * first->step, slice->count,
                       step);
  }
  return nullptr;
}

// slice(concat(a, b)) => slice(b), where it lies within b.
Value* slice_one_of_concat(const Node& node, GraphBuilder& build) {
  const auto* slice = node.as<Slice>();
  const auto* concat = slice != nullptr ? node.input(0)->produced_by<Concat>() : nullptr;
  if (concat == nullptr || concat->axis != slice->axis || slice->step != 1) return nullptr;
  const Values& parts = node.input(0)->producer()->inputs();
  if (parts.size() > kMaxSearchedOperands) return nullptr;
  Extent start = slice->start;
  for (Value* part : parts) {
    const Extent& length = part->shape()[slice->axis];
    if (provably_at_most(0, start) && provably_at_most(start + slice->count, length)) {
      return build.slice(part, slice->axis, start, slice->count);
    }
    start = start - length;
  }
  return nullptr;
}

Value* drop_empty_parts(const Node& node, GraphBuilder& build) {
  const auto* concat = node.as<Concat>();
  if (concat == nullptr) return nullptr;
  Values parts = node.inputs();
  std::erase_if(parts, [&](const Value* part) { return part->shape()[concat->axis] == 0; });
  if (parts.size() == 1) return parts.front();
  return parts.empty() || parts.size() == node.inputs().size() ? nullptr : build.add(*concat, parts);
}

Value* drop_empty_pad(const Node& node, GraphBuilder& /*build*/) {
  return node.as<Pad>() != nullptr && node.input(0)->type() == node.output()->type() ? node.input(0) : nullptr;
}

// gather(x, [a, a + step, ...]) => slice(x)
Value* gather_by_slicing(const Node& node, GraphBuilder& build) {
  const auto* gather = node.as<Gather>();
  const Tensor* indices = gather != nullptr ? node.input(1)->constant() : nullptr;
  if (indices == nullptr || indices->size() == 0) return nullptr;
  const Extent& length = node.input(0)->shape()[gather->axis];
  const std::int64_t first = indices->integer_at(0);
  std::int64_t step = 1;
  for (std::int64_t i = 0; i < indices->size(); ++i) {
    const std::int64_t index = indices->integer_at(i);
    const std::int64_t least_length = length.bounds().min;
    if ((index < 0) != (first < 0) || index >= least_length || index < -least_length) return nullptr;
    if (i == 1) step = index - first;
    if (step == 0 || index != first + i * step) return nullptr;
  }
  Value* picked = build.slice(node.input(0), gather->axis, first < 0 ? length + first : first, indices->size(), step);
  return build.reshape(picked, node.output()->shape());
}

// matmul(a, transpose(b)) => matmul(a, b), read the other way round.
Value* absorb_transpose_into_matmul(const Node& node, GraphBuilder& build) {
  const auto* matmul = node.as<MatMul>();
  const auto* transpose = matmul != nullptr ? node.input(1)->produced_by<Transpose>() : nullptr;
  if (transpose == nullptr || transpose->order != matrix_transposition(node.input(1)->rank())) return nullptr;
  return build.add(MatMul{!matmul->transpose_b}, {node.input(0), node.input(1)->producer()->input(0)});
}

}  // namespace

Rules view_rules() {
  return {{"shorten_rearrangements", shorten_rearrangements},
          {"simplify_expand", simplify_expand},
          {"simplify_slice", simplify_slice},
          {"slice_one_of_concat", slice_one_of_concat},
          {"drop_empty_parts", drop_empty_parts},
          {"drop_empty_pad", drop_empty_pad},
          {"gather_by_slicing", gather_by_slicing},
          {"absorb_transpose_into_matmul", absorb_transpose_into_matmul}};
}

}  // namespace ingot::passes
