#include <algorithm>

#include "graph/loops.h"
#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "onnx/rules/convolution.h"
#include "onnx/rules/rules.h"
#include "onnx/rules/window.h"

namespace ingot::onnx {
namespace {

struct Sampler {
  enum class Mode { kNearest, kLinear, kCubic };
  enum class Border { kZeros, kEdge, kReflect };
  Mode mode = Mode::kLinear;
  Border border = Border::kZeros;
  bool align_corners = false;
};

/// One pixel that each point reads along one axis. Null stands for a weight of 1, and for always inside.
struct SampleTap {
  Value* index;
  Value* weight;
  Value* inside;
};

/// Keys' kernel with a = -0.75, at a distance up to 1 or from 1 to 2.
Value* cubic_weight(Emitter& e, Value* distance, bool near) {
  if (near) return e.add(e.mul(e.mul(e.sub(e.mul(distance, 1.25), 2.25), distance), distance), 1);
  return e.add(e.mul(e.sub(e.mul(e.add(e.mul(distance, -0.75), 3.75), distance), 6), distance), 3);
}

SampleTap bounded_tap(Emitter& e, const Sampler& sampler, Value* index, Value* weight, const Extent& size) {
  if (sampler.border == Sampler::Border::kReflect) {
    const Extent period = sampler.align_corners ? max(size * 2 - 2, 1) : size * 2;
    Value* phase = e.apply(Fn::kMod, {index, period});
    return {e.apply(Fn::kMin, {phase, e.sub(sampler.align_corners ? period : period - 1, phase)}), weight, nullptr};
  }
  Value* clamped = e.clamp(index, 0, size - 1);
  return {clamped, weight, sampler.border == Sampler::Border::kZeros ? e.equal(clamped, index) : nullptr};
}

std::vector<SampleTap> sample_taps(Emitter& e, const Sampler& sampler, Value* position, const Extent& size) {
  position = e.clamp(position, -1e9, 1e9);
  const bool nearest = sampler.mode == Sampler::Mode::kNearest;
  Value* whole = e.apply(nearest ? Fn::kRound : Fn::kFloor, {position});
  Value* index = e.cast(whole, DType::kInt32);
  if (nearest) return {bounded_tap(e, sampler, index, nullptr, size)};

  Value* fraction = e.sub(position, whole);
  const bool cubic = sampler.mode == Sampler::Mode::kCubic;
  std::vector<SampleTap> taps;
  for (int offset = cubic ? -1 : 0; offset <= (cubic ? 2 : 1); ++offset) {
    Value* distance = offset > 0 ? e.sub(offset, fraction) : e.sub(fraction, offset);
    Value* weight = cubic ? cubic_weight(e, distance, offset == 0 || offset == 1) : e.sub(1, distance);
    taps.push_back(bounded_tap(e, sampler, e.add(index, offset), weight, size));
  }
  return taps;
}

/// Reads x [batch, channels, spatial...] at points given in pixels, one tensor [batch, points] for each spatial axis.
/// The result is [batch, points, channels], so that each tap is one gather of whole rows.
Value* sample(Emitter& e, const Sampler& sampler, Value* x, const Values& positions) {
  const Shape& shape = x->shape();
  const Extent pixels = element_count(sub_shape(shape, 2, x->rank()));
  Value* rows = e.reshape(e.move_axis(x, 1, x->rank() - 1), {shape[0] * pixels, shape[1]});
  std::vector<std::vector<SampleTap>> taps;
  Dims counts;
  for (std::size_t axis = 0; axis < positions.size(); ++axis) {
    counts.push_back(std::ssize(taps.emplace_back(sample_taps(e, sampler, positions[axis], shape[axis + 2]))));
  }
  const auto combine = [&](Fn fn, Value* a, Value* b) {
    return a == nullptr ? b : b == nullptr ? a : e.apply(fn, {a, b});
  };

  Value* total = nullptr;
  Dims choice(counts.size());
  do {
    SampleTap all{e.positions(shape[0], 0, 2), nullptr, nullptr};
    for (std::size_t axis = 0; axis < taps.size(); ++axis) {
      const SampleTap& tap = taps[axis][choice[axis]];
      Value* outer = e.mul(all.index, shape[axis + 2]);
      all = {e.add(outer, e.cast(tap.index, DType::kInt64)), combine(Fn::kMul, all.weight, tap.weight),
             combine(Fn::kAnd, all.inside, tap.inside)};
    }
    Value* term = e.emit(Gather{0}, {rows, all.index});
    if (all.weight != nullptr) term = e.mul(e.cast(term, all.weight->dtype()), e.unsqueeze(all.weight, 2));
    if (all.inside != nullptr) term = e.select(e.unsqueeze(all.inside, 2), term, 0);
    total = combine(Fn::kAdd, total, term);
  } while (next_index(choice, counts));
  return e.cast(total, x->dtype());
}

Value* grid_sample(NodeImport& n) {
  Value* x = n.input_of_rank(0, 3, 6);
  Value* grid = n.widened(n.input_of_rank(1, x->rank()));
  const int last = x->rank() - 1;
  const int mode = n.choice("mode", "linear", {"nearest", "linear", "cubic", "bilinear", "bicubic"});
  const Sampler sampler{
      static_cast<Sampler::Mode>(mode > 2 ? mode - 2 : mode),
      static_cast<Sampler::Border>(n.choice("padding_mode", "zeros", {"zeros", "border", "reflection"})),
      n.flag("align_corners")};
  n.require_equal(grid->shape()[last], last - 1, "a coordinate for each spatial axis");
  const Shape points = sub_shape(grid->shape(), 1, last);
  Values positions;
  for (int axis = 2; axis <= last; ++axis) {
    // The grid lists x first, and runs from -1 to 1.
    Value* shifted = n.add(n.reshape(n.pick(grid, last, last - axis), {grid->shape()[0], element_count(points)}), 1);
    const Extent& size = x->shape()[axis];
    positions.push_back(sampler.align_corners ? n.mul(n.mul(shifted, 0.5), size - 1)
                                              : n.mul(n.sub(n.mul(shifted, size), 1), 0.5));
  }
  return n.reshape(n.transpose(sample(n, sampler, x, positions), {0, 2, 1}),
                   joined(sub_shape(x->shape(), 0, 2), points));
}

Value* affine_grid(NodeImport& n) {
  Value* theta = n.widened(n.input_of_rank(0, 3));
  const Shape size = n.extents(n.input(1));
  const int rank = static_cast<int>(size.size()) - 2;
  const Shape spatial = sub_shape(size, 2, rank + 2);
  n.require_equal(theta->shape()[2], rank + 1, "a column of theta for each spatial axis, and one more");
  const auto column = [&](int index) {
    return n.reshape(n.pick(theta, 2, index), joined(joined({theta->shape()[0]}, Shape(rank, 1)), {rank}));
  };
  Value* grid = column(rank);
  for (int axis = 0; axis < rank; ++axis) {
    Value* twice = n.cast(n.mul(n.positions(spatial[axis], axis, rank + 1), 2), theta->dtype());
    Value* unit =
        n.flag("align_corners") ? n.div(twice, max(spatial[axis] - 1, 1)) : n.div(n.add(twice, 1), spatial[axis]);
    Value* coordinate = n.sub(unit, 1);
    grid = n.add(grid, n.mul(coordinate, column(rank - 1 - axis)));
  }
  return n.cast(grid, n.input()->dtype());
}

Value* deform_conv(NodeImport& n) {
  Value* x = n.input_of_rank(0, 3, 6);
  Value* weights = n.input_of_rank(1, x->rank());
  const Window window = explicit_window(n, filter_size(n, *weights));
  const int rank = window.rank();
  const Extent& batch = x->shape()[0];
  const std::int64_t groups = n.positive("group", 1);
  const std::int64_t fields = n.positive("offset_group", 1);
  const Shape stops = sub_shape(n.input_of_rank(2, x->rank())->shape(), 2, x->rank());
  const Extent taps = element_count(window.size);
  const Extent points = taps * element_count(stops);

  Value* offsets = n.reshape(n.widened(n.input(2)), joined({batch * fields, taps, rank}, stops));
  Values positions;
  for (int axis = 0; axis < rank; ++axis) {
    Value* tap = n.mul(n.positions(window.size[axis], axis, 2 * rank), window.dilation[axis]);
    Value* stop = n.sub(n.mul(n.positions(stops[axis], axis, rank), window.stride[axis]), window.pad_before[axis]);
    Value* regular = n.cast(n.add(tap, stop), offsets->dtype());
    Value* shift = n.reshape(n.pick(offsets, 2, axis), joined(joined({batch * fields}, to_shape(window.size)), stops));
    positions.push_back(n.reshape(n.add(shift, regular), {batch * fields, points}));
  }
  Value* images =
      n.reshape(x, joined({batch * fields, floor_div(x->shape()[1], fields)}, sub_shape(x->shape(), 2, x->rank())));
  Value* samples = sample(n, {}, images, positions);
  if (n.has_input(4)) samples = n.mul(samples, n.reshape(n.input(4), {batch * fields, points, 1}));

  const Extent& filters = weights->shape()[0];
  const Extent depth = weights->shape()[1] * taps;
  Value* columns = n.reshape(n.transpose(samples, {0, 2, 1}), {batch, groups, depth, element_count(stops)});
  Value* y = n.emit(MatMul{}, {n.reshape(weights, {groups, floor_div(filters, groups), depth}), columns});
  y = n.reshape(y, joined({batch, filters}, stops));
  return n.has_input(3) ? n.add(y, n.along(n.input(3), 1, y->rank())) : y;
}

}  // namespace

Rules sampling_rules() {
  return {{"AffineGrid", affine_grid}, {"DeformConv", deform_conv}, {"GridSample", grid_sample}};
}

}  // namespace ingot::onnx
