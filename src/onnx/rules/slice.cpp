#include <algorithm>

#include "graph/ops/movement.h"
#include "onnx/rules/rules.h"

namespace ingot::onnx {
namespace {

/// One start or end of a Slice, counted from the front and clamped to the given limits.
Extent slice_bound(NodeImport& n, Value* list, std::int64_t index, const Extent& size, std::int64_t low,
                   const Extent& high) {
  const std::optional<Extent> known = n.known_extents(list).at(index);
  if (!known) {
    Value* bound = n.cast(n.slice(n.flatten(list), 0, index, 1), DType::kInt64);
    bound = n.clamp(n.select(n.less(bound, 0), n.add(bound, size), bound), low, max(high, low));
    return n.extents(n.sub(bound, low), size).front() + low;
  }
  // "To the end" is written as any huge number.
  if (known->is_constant() && known->constant() >= std::min(size.bounds().max, kMaxElements)) return high;
  if (known->is_constant() && known->constant() < -kMaxElements) return low;
  return min(max(*known + size * less_than(*known, 0), low), high);
}

/// A start or end of a Slice, as a distance from one end of the axis.
struct Distance {
  Extent length;
  bool from_back = false;
};

/// Going backwards, the front is where the walk begins. Nothing if the bound's sign is not known.
std::optional<Distance> distance_of(const std::optional<Extent>& bound, const Extent& size, bool backwards) {
  if (!bound) return std::nullopt;
  const std::int64_t most = std::min(size.bounds().max, kMaxElements);
  if (bound->is_constant() && bound->constant() >= most) return Distance{0, !backwards};
  if (bound->is_constant() && bound->constant() < -most) return Distance{0, backwards};
  const Verdict natural = is_at_most(0, *bound);
  if (natural == Verdict::kUnknown) return std::nullopt;
  if (natural == Verdict::kProven) return backwards ? Distance{*bound + 1, true} : Distance{*bound, false};
  return backwards ? Distance{-1 - *bound, false} : Distance{0 - *bound, true};
}

/// How many elements lie between two bounds, in a form that names `size` once. Subtracting the clamped bounds would
/// name it twice, and so double the expression at each Slice of a chain.
std::optional<Extent> compact_span(const std::optional<Extent>& start, const std::optional<Extent>& end,
                                   const Extent& size, bool backwards) {
  const std::optional<Distance> from = distance_of(start, size, backwards);
  const std::optional<Distance> to = distance_of(end, size, backwards);
  if (!from || !to || size.is_constant() || (backwards && (from->from_back || from->length != 0))) return std::nullopt;
  if (from->from_back) return to->from_back ? std::optional(min(size, from->length) - to->length) : std::nullopt;
  return (to->from_back ? size - to->length : min(size, to->length)) - from->length;
}

Value* slice(NodeImport& n) {
  Value* x = n.input();
  Value* starts = n.list("starts", 1);
  Value* ends = n.list("ends", 2);
  if (starts == nullptr || ends == nullptr) throw invalid("its starts or its ends are missing");
  const int count = static_cast<int>(n.known_extents(starts).size());
  const std::vector<int> axes = n.axes("axes", 3, x->rank()).value_or(axis_range(0, count));
  const Dims steps = n.has_input(4) ? integers_of(n.require_constant(n.input(4), "steps")) : Dims(count, 1);
  if (std::ssize(axes) != count || std::ssize(steps) != count || count > x->rank()) {
    throw invalid("it has {} starts, {} axes and {} steps for rank {}", count, axes.size(), steps.size(), x->rank());
  }
  for (int i = 0; i < count; ++i) {
    const std::int64_t step = std::clamp(steps[i], -kMaxElements, kMaxElements);
    if (step == 0) throw invalid("a step is zero");
    const Extent size = x->shape()[axes[i]];
    if (size == 0) continue;
    const Extent start = slice_bound(n, starts, i, size, 0, step > 0 ? size : size - 1);
    const Extent end = slice_bound(n, ends, i, size, step > 0 ? 0 : -1, step > 0 ? size : size - 1);
    const Extent span = compact_span(n.known_extents(starts)[i], n.known_extents(ends)[i], size, step < 0)
                            .value_or(step > 0 ? end - start : start - end);
    const Extent length = ceil_div(max(span, 0), std::abs(step));
    x = n.slice(x, axes[i], length == 0 ? 0 : start, length, length == 0 || length == 1 ? 1 : step);
  }
  return x;
}

Value* split(NodeImport& n) {
  Value* x = n.input();
  const int axis = n.axis("axis", 0, x->rank());
  const Extent& size = x->shape()[axis];
  Shape lengths;
  if (Value* list = n.list("split", 1)) lengths = n.extents(list, size);
  if (lengths.empty()) {
    const std::int64_t parts = n.positive("num_outputs", n.output_count());
    const Extent each = ceil_div(size, parts);
    for (int i = 0; i < n.output_count(); ++i) {
      lengths.push_back(n.opset() < 18 ? floor_div(size, parts) : max(min(each, size - each * i), 0));
    }
  }
  if (std::ssize(lengths) != n.output_count()) {
    throw invalid("it has {} lengths for {} outputs", lengths.size(), n.output_count());
  }
  Extent start;
  for (int i = 0; i < n.output_count(); ++i) {
    n.set_output(i, n.slice(x, axis, start, lengths[i]));
    start += lengths[i];
  }
  n.require_equal(start, size, "lengths that add up to the extent of its axis");
  return nullptr;
}

Value* concat(NodeImport& n) {
  const int axis = normalized_axis(n.integer("axis"), n.input()->rank());
  Values parts = n.inputs();
  std::erase_if(parts, [&](const Value* part) { return axis < part->rank() && part->shape()[axis] == 0; });
  return parts.empty() ? n.input() : n.concat(parts, axis);
}

/// Negative amounts crop.
Value* pad_or_crop(Emitter& e, Value* x, Pad pad, Value* fill) {
  for (int axis = 0; axis < x->rank(); ++axis) {
    const Extent front = max(0 - pad.before[axis], 0);
    const Extent back = max(0 - pad.after[axis], 0);
    x = e.slice(x, axis, front, x->shape()[axis] - front - back);
    pad.before[axis] = max(pad.before[axis], 0);
    pad.after[axis] = max(pad.after[axis], 0);
  }
  if (pad.before == Shape(x->rank()) && pad.after == pad.before) return x;
  return pad.mode == Pad::Mode::kConstant ? e.emit(pad, {x, fill}) : e.emit(pad, {x});
}

Value* pad(NodeImport& n) {
  Value* x = n.input();
  Value* list = n.list("pads", 1);
  if (list == nullptr) throw invalid("its pads are missing");
  const Shape amounts = n.extents(list);
  const std::vector<int> axes = n.axes("axes", 3, x->rank()).value_or(axis_range(0, x->rank()));
  if (amounts.size() != 2 * axes.size()) throw invalid("it has {} pads for {} axes", amounts.size(), axes.size());
  Pad op{static_cast<Pad::Mode>(n.choice("mode", "constant", {"constant", "reflect", "edge", "wrap"})),
         Shape(x->rank()), Shape(x->rank())};
  for (std::size_t i = 0; i < axes.size(); ++i) {
    op.before[axes[i]] = amounts[i];
    op.after[axes[i]] = amounts[axes.size() + i];
  }
  const bool has_fill = n.has_input(2) && n.input(2)->shape() != Shape{0};
  return pad_or_crop(n, x, op, n.scalar(has_fill ? Operand(n.input(2)) : n.real("value", 0), x->dtype()));
}

Value* center_crop_pad(NodeImport& n) {
  Value* x = n.input();
  const Shape sizes = n.extents(n.input(1));
  const std::vector<int> axes = n.axes("axes", 2, x->rank()).value_or(axis_range(0, x->rank()));
  if (sizes.size() != axes.size()) throw invalid("it has {} sizes for {} axes", sizes.size(), axes.size());
  Pad op{Pad::Mode::kConstant, Shape(x->rank()), Shape(x->rank())};
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Extent growth = sizes[i] - x->shape()[axes[i]];
    op.before[axes[i]] = floor_div(max(growth, 0), 2) - floor_div(max(0 - growth, 0), 2);
    op.after[axes[i]] = growth - op.before[axes[i]];
  }
  return pad_or_crop(n, x, op, n.scalar(0, x->dtype()));
}

}  // namespace

Rules slice_rules() {
  return {{"CenterCropPad", center_crop_pad},
          {"Concat", concat, 4},
          {"Pad", pad, 2},
          {"Slice", slice, 1},
          {"Split", split, 2}};
}

}  // namespace ingot::onnx
