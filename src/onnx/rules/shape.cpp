#include <algorithm>

#include "onnx/broadcast.h"
#include "onnx/rules/rules.h"

namespace ingot::onnx {
namespace {

Value* shape_of(NodeImport& n) {
  const Value* x = n.input();
  const auto bound = [&](std::int64_t axis) {
    return static_cast<int>(std::clamp<std::int64_t>(axis < 0 ? axis + x->rank() : axis, 0, x->rank()));
  };
  const int start = bound(n.integer("start", 0));
  return n.vector(sub_shape(x->shape(), start, std::max(start, bound(n.integer("end", x->rank())))));
}

/// Resolves 0 and -1 with nodes, for a shape whose elements only a run can tell.
Shape run_time_shape(NodeImport& n, const std::vector<std::optional<Extent>>& known, bool zero_copies) {
  const Value* x = n.input();
  Value* wanted = n.cast(n.flatten(n.input(1)), DType::kInt64);
  if (zero_copies) {
    Shape copied = x->shape();
    copied.resize(known.size());
    wanted = n.select(n.equal(wanted, 0), n.vector(copied), wanted);
  }
  const Extent total = element_count(x->shape());
  if (std::ranges::find(known, Extent(-1)) == known.end()) {
    Value* others = n.reduce(Reduce::Kind::kProduct, n.apply(Fn::kAbs, {wanted}), {0});
    wanted = n.select(n.equal(wanted, -1), n.div(total, others), wanted);
  }
  // Beside an extent of zero, any other fits.
  return is_at_most(1, total) == Verdict::kProven ? n.extents(wanted, total) : n.extents(wanted);
}

Value* reshape(NodeImport& n) {
  Value* x = n.input();
  const bool zero_copies = !n.flag("allowzero");
  const std::vector<std::optional<Extent>> known = n.known_extents(n.input(1));
  Shape shape;
  if (std::ranges::all_of(known, &std::optional<Extent>::has_value)) {
    for (const std::optional<Extent>& extent : known) {
      const bool copies = zero_copies && *extent == 0;
      if (copies && std::ssize(shape) >= x->rank()) throw invalid("its shape copies an axis that {} lacks", x->shape());
      shape.push_back(copies ? x->shape()[shape.size()] : *extent);
    }
  } else {
    shape = run_time_shape(n, known, zero_copies);
  }

  if (std::ranges::count(shape, Extent(-1)) > 1) throw invalid("its shape {} has more than one -1", shape);
  if (const auto open = std::ranges::find(shape, Extent(-1)); open != shape.end()) {
    const Extent total = element_count(x->shape());
    *open = 1;
    const Extent others = element_count(shape);
    if (others == 0) throw invalid("its shape has both a -1 and a 0, so the -1 could be anything");
    const std::optional<Extent> exact = exact_div(total, others);
    *open = exact ? *exact : floor_div(total, max(others, 1));
  }
  // Exporters that trace a model often bake the example's batch size in, so the message names the constant.
  if (n.input(1)->constant() != nullptr && element_count(x->shape()) != element_count(shape)) {
    n.require_equal(element_count(x->shape()), element_count(shape),
                    formatted("'{}' {} to fit the constant shape '{}' = {}", x->name, x->shape(), n.input(1)->name,
                              integers_of(*n.input(1)->constant())));
  }
  return n.reshape(x, shape);
}

Value* flatten(NodeImport& n) {
  Value* x = n.input();
  const int axis = n.integer("axis", 1) == x->rank() ? x->rank() : n.axis("axis", 1, x->rank());
  return n.reshape(
      x, {element_count(sub_shape(x->shape(), 0, axis)), element_count(sub_shape(x->shape(), axis, x->rank()))});
}

Value* squeeze(NodeImport& n) {
  Value* x = n.input();
  std::optional<std::vector<int>> axes = n.axes("axes", 1, x->rank());
  if (axes && !axes->empty()) {
    for (const int axis : *axes) n.require_equal(x->shape()[axis], 1, formatted("extent 1 on axis {}", axis));
    return n.squeeze(x, *axes);
  }
  axes.emplace();
  for (int axis = 0; axis < x->rank(); ++axis) {
    const Extent& extent = x->shape()[axis];
    if (extent == 1) axes->push_back(axis);
    if (is_equal(extent, 1) == Verdict::kUnknown) {
      n.require_equal(less_than(extent, 1) + less_than(1, extent), 1,
                      formatted("{} to differ from 1: this Squeeze names no axes, so it would drop axis {} too, and an "
                                "engine's ranks are fixed (give it axes, as x.squeeze(dim) does, or fix {} at 1)",
                                extent, axis, extent));
    }
  }
  return n.squeeze(x, *axes);
}

Value* unsqueeze(NodeImport& n) {
  Value* x = n.input();
  Value* list = n.list("axes", 1);
  if (list == nullptr) throw invalid("its axes are missing");
  const std::int64_t added = n.require_constant(list, "axes").size();
  if (added > std::int64_t{kMaxRank}) throw unsupported("its result passes the limit of {} axes", kMaxRank);
  std::vector<int> axes = n.axes("axes", 1, x->rank() + static_cast<int>(added)).value_or(std::vector<int>());
  std::ranges::sort(axes);
  Shape shape = x->shape();
  for (const int axis : axes) shape.insert(shape.begin() + axis, 1);
  return n.reshape(x, shape);
}

Value* transpose(NodeImport& n) {
  Value* x = n.input();
  std::vector<int> order = axis_range(0, x->rank());
  std::ranges::reverse(order);
  return n.transpose(x, n.axes("perm", 1, x->rank()).value_or(order));
}

Value* expand(NodeImport& n) {
  Value* x = n.input();
  const Shape given = n.extents(n.input(1));
  x = stretch_open_axes(n, x, given);
  Shape shape = broadcast_shape(x->shape(), given);
  // An open extent that turns out to be 1 keeps the operand's.
  for (int axis = 0; axis < x->rank(); ++axis) {
    Extent& wanted = shape[shape.size() - x->rank() + axis];
    const Extent& own = x->shape()[axis];
    if (own == 1 || own == wanted || wanted.is_constant()) continue;
    n.require_one_or_equal(wanted, own);
    wanted = own;
  }
  return n.expand(x, shape);
}

Value* tile(NodeImport& n) {
  Value* x = n.input();
  const Shape repeats = n.extents(n.input(1));
  if (std::ssize(repeats) != x->rank()) throw invalid("it has {} repeats for {} axes", repeats.size(), x->rank());
  Shape spread, repeated, merged;
  for (int axis = 0; axis < x->rank(); ++axis) {
    const Extent& extent = x->shape()[axis];
    if (repeats[axis] != 1 && extent != 1) {
      spread.emplace_back(1);
      repeated.push_back(repeats[axis]);
    }
    spread.push_back(extent);
    repeated.push_back(extent == 1 ? repeats[axis] : extent);
    merged.push_back(extent * repeats[axis]);
  }
  return n.reshape(n.expand(n.reshape(x, spread), repeated), merged);
}

/// Whether the place in a block is the slower part of a channel's number, rather than the faster.
bool has_blocks_first(const NodeImport& n) { return n.choice("mode", "DCR", {"DCR", "CRD"}) == 0; }

Value* depth_to_space(NodeImport& n) {
  Value* x = n.input_of_rank(0, 4);
  const Shape& s = x->shape();
  const std::int64_t block = n.positive("blocksize");
  const Extent channels = floor_div(s[1], block * block);
  if (has_blocks_first(n)) {
    x = n.transpose(n.reshape(x, {s[0], block, block, channels, s[2], s[3]}), {0, 3, 4, 1, 5, 2});
  } else {
    x = n.transpose(n.reshape(x, {s[0], channels, block, block, s[2], s[3]}), {0, 1, 4, 2, 5, 3});
  }
  return n.reshape(x, {s[0], channels, s[2] * block, s[3] * block});
}

Value* space_to_depth(NodeImport& n) {
  Value* x = n.input_of_rank(0, 4);
  const Shape& s = x->shape();
  const std::int64_t block = n.positive("blocksize");
  const Extent height = floor_div(s[2], block);
  const Extent width = floor_div(s[3], block);
  x = n.reshape(x, {s[0], s[1], height, block, width, block});
  x = has_blocks_first(n) ? n.transpose(x, {0, 3, 5, 1, 2, 4}) : n.transpose(x, {0, 1, 3, 5, 2, 4});
  return n.reshape(x, {s[0], s[1] * block * block, height, width});
}

}  // namespace

Rules shape_rules() {
  return {
      {"DepthToSpace", depth_to_space, 1},
      {"Expand", expand},
      {"Flatten", flatten, 1},
      {"Reshape", reshape, 5},
      {"Shape", shape_of, 1},
      {"Size", [](NodeImport& n) { return n.scalar(element_count(n.input()->shape()), DType::kInt64); }, 1},
      {"SpaceToDepth", space_to_depth, 1},
      {"Squeeze", squeeze, 1},
      {"Tile", tile, 6},
      {"Transpose", transpose, 1},
      {"Unsqueeze", unsqueeze, 1},
  };
}

}  // namespace ingot::onnx
