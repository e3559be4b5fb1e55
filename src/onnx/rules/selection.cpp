#include <limits>

#include "graph/ops/boxes.h"
#include "graph/ops/dynamic.h"
#include "graph/ops/movement.h"
#include "graph/ops/ordering.h"
#include "onnx/index_checks.h"
#include "onnx/rules/rules.h"

namespace ingot::onnx {
namespace {

Value* top_k(NodeImport& n) {
  Value* x = n.input();
  const int axis = n.axis("axis", -1, x->rank());
  const int last = x->rank() - 1;
  const Extent count = n.has("k") ? n.integer("k") : n.extents(n.reshape(n.input(1), {1}), x->shape()[axis]).front();
  const Values results = n.emit_all(TopK{count, n.flag("largest", true)}, {n.move_axis(x, axis, last)});
  n.set_output(1, n.move_axis(results[1], last, axis));
  return n.move_axis(results[0], last, axis);
}

/// They are counted first, so that the search is a node of known size, which any target can take.
Value* non_zero(Emitter& e, Value* x) {
  Value* mask = e.cast(x, DType::kBool);
  if (mask->constant() != nullptr) return e.emit(NonZero{}, {mask});
  const Extent all = element_count(mask->shape());
  const DType counter = all.bounds().max <= INT32_MAX ? DType::kInt32 : DType::kInt64;
  Value* count = e.cast(e.reduce(Reduce::Kind::kSum, e.cast(e.flatten(mask), counter), {0}), DType::kInt64);
  const Extent found = count->constant() != nullptr
                           ? count->constant()->integer_at(0)
                           : e.emit(ReadExtents{all.typical(), all.bounds().max}, {count})->shape()[1];
  return e.emit(NonZero{found}, {mask});
}

Value* true_positions(Emitter& e, Value* mask) { return e.flatten(non_zero(e, e.flatten(mask))); }

Value* compress(NodeImport& n) {
  Value* x = n.has("axis") ? n.input() : n.flatten(n.input());
  const int axis = n.axis("axis", 0, x->rank());
  Value* positions = true_positions(n, n.input(1));
  if (is_at_most(element_count(n.input(1)->shape()), x->shape()[axis]) != Verdict::kProven)
    positions = checked_indices(n, positions, *x, axis);
  return n.emit(Gather{axis}, {x, positions});
}

Value* unique(NodeImport& n) {
  Value* x = n.has("axis") ? n.input() : n.flatten(n.input());
  const int axis = n.axis("axis", 0, x->rank());
  Value* moved = n.move_axis(x, axis, 0);
  Value* rows = n.reshape(moved, {moved->shape()[0], element_count(sub_shape(moved->shape(), 1, x->rank()))});
  const Values groups = n.emit_all(Unique{n.flag("sorted", true)}, {rows});
  for (int i = 0; i < 3; ++i) n.set_output(i + 1, groups[i]);
  return n.emit(Gather{axis}, {x, groups[0]});
}

Value* ordered_corners(NodeImport& n, Value* boxes) {
  n.require_equal(boxes->shape()[2], 4, "four numbers for each box");
  Value* first = n.slice(boxes, 2, 0, 2);
  Value* second = n.slice(boxes, 2, 2, 2);
  if (!n.flag("center_point_box"))
    return n.concat({n.apply(Fn::kMin, {first, second}), n.apply(Fn::kMax, {first, second})}, 2);
  Value* half = n.mul(second, 0.5);
  return n.concat({n.sub(first, half), n.add(first, half)}, 2);
}

Value* non_max_suppression(NodeImport& n) {
  Value* boxes = ordered_corners(n, n.cast(n.input_of_rank(0, 3), DType::kFloat32));
  Value* scores = n.cast(n.input_of_rank(1, 3), DType::kFloat32);
  const auto scalar_input = [&](int input, const Operand& fallback, DType dtype) {
    return n.scalar(n.has_input(input) ? n.input(input) : fallback, dtype);
  };
  Value* wanted = scalar_input(2, 0, DType::kInt64);
  const Extent& all = boxes->shape()[1];
  const std::optional<Extent> known = n.known_extents(wanted).front();
  const Extent count = known ? max(min(*known, all), 0) : all;
  Value* kept =
      n.emit(SuppressBoxes{count}, {boxes, scores, scalar_input(3, 0, DType::kFloat32),
                                    scalar_input(4, -std::numeric_limits<double>::infinity(), DType::kFloat32)});
  if (!known) kept = n.select(n.less(n.positions(count), wanted), kept, -1);

  Value* slots = n.unsqueeze(true_positions(n, n.at_most(0, kept)), 1);
  Value* row = n.div(slots, count);
  const Extent& classes = scores->shape()[1];
  return n.concat({n.div(row, classes), n.apply(Fn::kMod, {row, classes}), n.emit(Gather{0}, {n.flatten(kept), slots})},
                  1);
}

Value* checked_images(NodeImport& n, Value* images) {
  const Value* x = n.input_of_rank(0, 4);
  return checked_indices(n, images, {{x->shape()[0]}, formatted("the batch of '{}'", x->name), false});
}

Value* roi_align(NodeImport& n) {
  const bool centred = n.opset() >= 16 && n.choice("coordinate_transformation_mode", "half_pixel",
                                                   {"half_pixel", "output_half_pixel"}) == 0;
  Value* regions = n.reshape(n.input(1), {n.input_of_rank(1, 2)->shape()[0], 4});
  regions = n.mul(n.widened(regions), n.real("spatial_scale", 1));
  const RegionPool pool{static_cast<RegionPool::Kind>(n.choice("mode", "avg", {"avg", "max"})),
                        n.positive("output_height", 1), n.positive("output_width", 1),
                        std::max<std::int64_t>(n.integer("sampling_ratio", 0), 0),
                        centred ? std::numeric_limits<float>::lowest() : 1};
  return n.emit(pool, {n.input(), centred ? n.sub(regions, 0.5) : regions, checked_images(n, n.input(2))});
}

Value* max_roi_pool(NodeImport& n) {
  const Dims grid = n.integers("pooled_shape");
  if (grid.size() != 2) throw invalid("its pooled_shape is {}, but must be a height and a width", grid);
  Value* rois = n.widened(n.input_of_rank(1, 2));
  return n.emit(RegionPool{RegionPool::Kind::kMaxOfPixels, grid[0], grid[1], 0, 1},
                {n.input(), n.mul(n.slice(rois, 1, 1, 4), n.real("spatial_scale", 1)),
                 checked_images(n, n.cast(n.pick(rois, 1, 0), DType::kInt64))});
}

}  // namespace

Rules selection_rules() {
  return {
      {"Compress", compress},
      {"MaxRoiPool", max_roi_pool, 1},
      {"NonMaxSuppression", non_max_suppression},
      {"NonZero", [](NodeImport& n) { return non_zero(n, n.input()); }},
      {"RoiAlign", roi_align},
      {"TopK", top_k, 1},
      {"Unique", unique},
  };
}

}  // namespace ingot::onnx
