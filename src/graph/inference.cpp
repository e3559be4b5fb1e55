#include "graph/inference.h"

#include <algorithm>
#include <charconv>

namespace ingot {
namespace {

constexpr std::string_view kFreshMark = "#data";
constexpr std::string_view kBroadcastNeed = "extents that broadcast on axis";

// A total order, so that a result's type does not depend on the order of the operands.
const Extent& simpler_of(const Extent& a, const Extent& b) {
  if (a.is_constant() || b.is_constant()) return a.is_constant() ? a : b;
  const std::string first = to_string(a);
  const std::string second = to_string(b);
  if (first.size() != second.size()) return first.size() < second.size() ? a : b;
  return first <= second ? a : b;
}

}  // namespace

const Value& Inference::operand(int index) const {
  if (index < 0 || index >= count()) require(false, formatted("at least {} operands", index + 1));
  return *operands_[index];
}

std::string Inference::state(std::string_view need) const {
  constexpr int kMostShown = 4;
  std::string text(op_name_);
  for (int i = 0; i < std::min(count(), kMostShown); ++i) {
    text += i == 0 ? " of " : i + 1 == count() ? " and " : ", ";
    if (!operands_[i]->name.empty()) text += formatted("'{}' ", operands_[i]->name);
    text += to_string(operands_[i]->type());
  }
  if (count() > kMostShown) text += formatted(" and {} more", count() - kMostShown);
  return formatted("{} needs {}", text, need);
}

void Inference::require(bool holds, std::string_view need) const {
  if (!holds) throw Error(ErrorCode::kInvalidModel, state(need));
}

void Inference::require_count(int least, int most) const {
  if (count() < least) require(false, formatted("at least {} operands", least));
  if (count() > most) require(false, formatted("at most {} operands", most));
}

void Inference::require_rank(int index, int exactly) const {
  if (rank(index) != exactly) require(false, formatted("{} axes in operand {}", exactly, index));
}

void Inference::require_rank_at_least(int index, int least) const {
  if (rank(index) < least) require(false, formatted("at least {} axes in operand {}", least, index));
}

void Inference::require_axis(int index, int axis) const {
  if (axis < 0 || axis >= rank(index)) require(false, formatted("an axis {} in operand {}", axis, index));
}

void Inference::require_axes(int index, const std::vector<int>& axes) const {
  for (std::size_t i = 0; i < axes.size(); ++i) {
    require_axis(index, axes[i]);
    if (i > 0 && axes[i] <= axes[i - 1]) require(false, formatted("distinct axes that ascend, not {}", axes));
  }
}

void Inference::require_same_dtype(int first, int second) const {
  if (dtype(first) != dtype(second)) require(false, formatted("one element type in operands {} and {}", first, second));
}

void Inference::require_float(int index) const {
  if (!is_float(dtype(index))) require(false, formatted("a floating-point type in operand {}", index));
}

void Inference::require_index(int index) const {
  if (dtype(index) != DType::kInt32 && dtype(index) != DType::kInt64) {
    require(false, formatted("int32 or int64 in operand {}", index));
  }
}

Extent Inference::require_equal(const Extent& a, const Extent& b, std::string_view need) {
  const Verdict verdict = is_equal(a, b);
  if (verdict == Verdict::kProven) return a == b ? a : simpler_of(a, b);
  if (verdict == Verdict::kDisproven) require(false, formatted("{}, but {} is not {}", need, a, b));
  requirements_.push_back({a, b, true, state(need)});
  return simpler_of(a, b);
}

void Inference::require_at_most(const Extent& a, const Extent& b, std::string_view need) {
  const Verdict verdict = is_at_most(a, b);
  if (verdict == Verdict::kDisproven) require(false, formatted("{}, but {} is more than {}", need, a, b));
  if (verdict == Verdict::kUnknown) requirements_.push_back({a, b, false, state(need)});
}

Shape Inference::broadcast(const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape result = a.size() < b.size() ? b : a;
  const std::size_t lead = result.size() - shorter.size();
  for (std::size_t i = 0; i < shorter.size(); ++i) {
    Extent& extent = result[lead + i];
    if (shorter[i] == 1 || shorter[i] == extent) continue;
    extent = extent == 1 ? shorter[i] : require_equal(extent, shorter[i], formatted("{} {}", kBroadcastNeed, lead + i));
  }
  return result;
}

void Inference::require_broadcasts_to(const Shape& shape, const Shape& target) {
  if (shape.size() > target.size()) require(false, formatted("{} to broadcast to {}", shape, target));
  const std::size_t lead = target.size() - shape.size();
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 1 || shape[i] == target[lead + i]) continue;
    require_equal(shape[i], target[lead + i], formatted("{} to broadcast to {}", shape, target));
  }
}

Extent Inference::fresh_symbol(std::string_view stem, const Extent& most) {
  const std::int64_t limit = std::max<std::int64_t>(most.bounds().max, 0);
  return Extent::of({formatted("{}{}{}", stem, kFreshMark, next_symbol_++), 0,
                     std::clamp<std::int64_t>(most.typical(), 0, limit), limit});
}

bool is_from_broadcast(const Requirement& requirement) {
  return requirement.reason.find(kBroadcastNeed) != std::string::npos;
}

int fresh_symbol_number(const Symbol& symbol) {
  const std::size_t mark = symbol.name.rfind(kFreshMark);
  if (mark == std::string::npos) return -1;
  int number = -1;
  std::from_chars(symbol.name.data() + mark + kFreshMark.size(), symbol.name.data() + symbol.name.size(), number);
  return number;
}

}  // namespace ingot
