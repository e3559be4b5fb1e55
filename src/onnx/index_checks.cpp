#include "onnx/index_checks.h"

#include <algorithm>

#include "graph/ops/sources.h"
#include "graph/ops/views.h"
#include "onnx/errors.h"

namespace ingot::onnx {
namespace {

/// The smallest and the largest element of a tensor that has any. Both occur in it.
struct IndexSpan {
  Extent least, most;
};

bool is_index_type(DType dtype) { return dtype == DType::kInt32 || dtype == DType::kInt64; }

std::optional<IndexSpan> span_of_constant(const Tensor& tensor) {
  if (tensor.size() == 0) return std::nullopt;
  const auto [least, most] = std::ranges::minmax(integers_of(tensor));
  // Sums of these must not overflow.
  constexpr std::int64_t kFar = std::int64_t{1} << 56;
  return least < -kFar || most > kFar ? std::nullopt : std::optional(IndexSpan{least, most});
}

/// Follows counts, such as a sequence's positions, through views and shifts.
std::optional<IndexSpan> span_of(const KnownElements& known, const Value& value, int depth = 0) {
  constexpr int kDeepest = 6;
  if (!is_index_type(value.dtype()) || depth > kDeepest) return std::nullopt;
  if (const Tensor* tensor = value.constant()) return span_of_constant(*tensor);
  if (const std::optional<Elements> elements = known.of(value); elements && elements->size() == 1 && elements->front())
    return IndexSpan{elements->front()->numerator, elements->front()->numerator};
  const Node* node = value.producer();
  if (node == nullptr) return std::nullopt;
  if (node->as<Iota>() != nullptr) return IndexSpan{0, value.shape()[0] - 1};
  const auto operand = [&](int index) { return span_of(known, *node->input(index), depth + 1); };
  if (node->as<Reshape>() != nullptr || node->as<Expand>() != nullptr || node->as<Transpose>() != nullptr ||
      node->as<Cast>() != nullptr) {
    return operand(0);
  }
  const auto* pointwise = node->as<Pointwise>();
  if (pointwise == nullptr || pointwise->fn != Fn::kAdd) return std::nullopt;
  const std::optional<IndexSpan> a = operand(0);
  const std::optional<IndexSpan> b = operand(1);
  if (!a || !b || (a->least != a->most && b->least != b->most)) return std::nullopt;
  return IndexSpan{a->least + b->least, a->most + b->most};
}

void require_span_fits(Emitter& e, const IndexSpan& span, const CheckIndices& check) {
  const Extent& extent = check.extents.front();
  const auto require = [&](const Extent& index, const Extent& smaller, const Extent& larger) {
    const Verdict verdict = is_at_most(smaller, larger);
    if (verdict == Verdict::kDisproven)
      throw invalid("index {} is outside {}, whose extent is {}", index, check.subject, extent);
    if (verdict == Verdict::kProven) return;
    e.target().graph.requirements.push_back(
        {smaller, larger, false, formatted("node '{}' needs index {} to lie in {}", e.origin(), index, check.subject)});
  };
  require(span.most, span.most + 1, extent);
  require(span.least, 0 - span.least, check.from_end ? extent : 0);
}

}  // namespace

Value* checked_indices(Emitter& e, Value* indices, CheckIndices check) {
  if (!is_integer(indices->dtype()))
    throw invalid("its indices '{}' are {}, not integers", indices->name, indices->dtype());
  if (!is_index_type(indices->dtype())) indices = e.cast(indices, DType::kInt64);
  const Extent count = element_count(indices->shape());
  if (count == 0) return indices;
  if (check.extents.size() == 1 && is_at_most(1, count) == Verdict::kProven) {
    if (const std::optional<IndexSpan> span = span_of(e.target().known, *indices)) {
      require_span_fits(e, *span, check);
      return indices;
    }
  }
  return e.emit(std::move(check), {indices});
}

Value* checked_indices(Emitter& e, Value* indices, const Value& data, int axis) {
  return checked_indices(e, indices, {{data.shape().at(axis)}, formatted("axis {} of '{}'", axis, data.name)});
}

}  // namespace ingot::onnx
