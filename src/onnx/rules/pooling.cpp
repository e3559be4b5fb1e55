#include "graph/ops/movement.h"
#include "onnx/index_checks.h"
#include "onnx/rules/indexing.h"
#include "onnx/rules/rules.h"
#include "onnx/rules/window.h"

namespace ingot::onnx {
namespace {

Pool pool_of(const NodeImport& n, Pool::Kind kind) {
  if (!n.has("kernel_shape")) throw invalid("its attribute 'kernel_shape' is missing");
  return {kind, sliding_window(n, *n.input(), n.integers("kernel_shape")), n.flag("ceil_mode"),
          n.flag("count_include_pad")};
}

/// The offset in the input of each maximum: the first place in its window that holds it.
Value* offsets_of_maxima(NodeImport& n, const Window& window, Value* maxima) {
  Value* x = n.input();
  const int rank = window.rank();
  const Shape spatial = sub_shape(x->shape(), 2, x->rank());
  // Windows are laid out as [batch, channel, stop, tap, stop, tap, ...].
  Value* offsets = n.scalar(0, DType::kInt64);
  Value* inside = n.scalar(1, DType::kBool);
  Shape stops = sub_shape(x->shape(), 0, 2);
  std::vector<int> tap_axes;
  for (int axis = 0; axis < rank; ++axis) {
    const Extent& count = maxima->shape()[axis + 2];
    Value* start = n.sub(n.mul(n.positions(count, 0, 2), window.stride[axis]), window.pad_before[axis]);
    Value* index = n.add(start, n.mul(n.positions(window.size[axis]), window.dilation[axis]));
    x = n.emit(Gather{2 + 2 * axis}, {x, index});
    index = n.reshape(index, joined(index->shape(), Shape(std::size_t{2} * (rank - 1 - axis), 1)));
    inside = n.apply(Fn::kAnd, {inside, n.equal(index, n.clamp(index, 0, spatial[axis] - 1))});
    offsets = n.add(n.mul(offsets, spatial[axis]), index);
    stops = joined(stops, {count, 1});
    tap_axes.push_back(3 + 2 * axis);
  }
  Value* holds = n.equal(x, n.reshape(maxima, stops));
  if (is_float(x->dtype())) holds = n.apply(Fn::kOr, {holds, n.apply(Fn::kIsNan, {x})});
  Value* candidates = n.select(n.apply(Fn::kAnd, {holds, inside}), offsets, element_count(spatial));
  Value* first = n.squeeze(n.reduce(Reduce::Kind::kMin, candidates, tap_axes), tap_axes);
  if (n.flag("storage_order")) {
    Value* column_major = n.scalar(0, DType::kInt64);
    for (int axis = rank - 1; axis >= 0; first = n.div(first, spatial[axis--])) {
      Value* index = n.apply(Fn::kMod, {first, spatial[axis]});
      column_major = n.add(n.mul(column_major, spatial[axis]), index);
    }
    first = column_major;
  }
  const Shape planes = sub_shape(stops, 0, 2);
  Value* plane = n.reshape(n.positions(element_count(planes)), joined(planes, Shape(rank, 1)));
  return n.add(first, n.mul(plane, element_count(spatial)));
}

Value* max_pool(NodeImport& n) {
  const Pool pool = pool_of(n, Pool::Kind::kMax);
  Value* maxima = n.emit(pool, {n.input()});
  if (n.wants_output(1)) n.set_output(1, offsets_of_maxima(n, pool.window, maxima));
  return maxima;
}

Value* max_unpool(NodeImport& n) {
  const Window window = explicit_window(n, n.integers("kernel_shape"));
  Value* x = n.input_of_rank(0, window.rank() + 2);
  Shape shape = x->shape();
  for (int axis = 0; axis < window.rank(); ++axis) {
    shape[axis + 2] = (shape[axis + 2] - 1) * window.stride[axis] + window.size[axis] - window.pad_before[axis] -
                      window.pad_after[axis];
  }
  Value* offsets = checked_indices(n, n.input(1), {{element_count(shape)}, "the unpooled tensor", false});
  Value* y = scatter_rows(n, {}, n.filled(0, x->dtype(), shape), x->rank(), offsets, x);
  if (!n.has_input(2)) return y;
  // By the specification's example, the indices refer to the natural shape, which is then extended.
  Pad pad{Pad::Mode::kConstant, Shape(shape.size()), n.extents(n.input(2))};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) pad.after.at(axis) = pad.after.at(axis) - shape[axis];
  return n.emit(pad, {y, n.scalar(0, x->dtype())});
}

Value* lp_pool(NodeImport& n) {
  Pool pool = pool_of(n, Pool::Kind::kAverage);
  // With the overhang of ceil_mode as padding, every average divides by the whole window.
  const Shape result = n.emit(pool, {n.input()})->shape();
  for (int axis = 0; axis < pool.window.rank(); ++axis) {
    const Extent covered = (result[axis + 2] - 1) * pool.window.stride[axis] + reach(pool.window, axis);
    pool.window.pad_after[axis] = max(covered - n.input()->shape()[axis + 2] - pool.window.pad_before[axis], 0);
  }
  pool.ceil_mode = false;
  pool.counts_padding = true;
  const auto p = static_cast<double>(n.positive("p", 2));
  Value* mean = n.emit(pool, {n.apply(Fn::kPow, {n.apply(Fn::kAbs, {n.widened(n.input())}), p})});
  return n.cast(n.apply(Fn::kPow, {n.mul(mean, element_count(pool.window.size)), 1 / p}), n.input()->dtype());
}

}  // namespace

Rules pooling_rules() {
  return {
      {"AveragePool", [](NodeImport& n) { return n.emit(pool_of(n, Pool::Kind::kAverage), {n.input()}); }, 1},
      {"LpPool", lp_pool, 2},
      {"MaxPool", max_pool, 1},
      {"MaxUnpool", max_unpool},
  };
}

}  // namespace ingot::onnx
