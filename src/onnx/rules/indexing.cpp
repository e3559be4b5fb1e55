#include "onnx/rules/indexing.h"

#include <algorithm>

#include "graph/ops/movement.h"
#include "onnx/index_checks.h"
#include "onnx/rules/rules.h"

namespace ingot::onnx {
namespace {

/// Counts negative indices from the end. It clamps the rest, for the targets that do not check them.
Value* indices_in_range(Emitter& e, Value* indices, const Extent& size) {
  indices = e.cast(indices, DType::kInt64);
  return e.clamp(e.select(e.less(indices, 0), e.add(indices, size), indices), 0, max(size - 1, 0));
}

/// Where each index points in the flattened data.
Value* element_offsets(Emitter& e, const Value* data, Value* indices, int axis) {
  if (indices->rank() != data->rank()) {
    throw invalid("its data {} and its indices {} differ in rank", data->shape(), indices->shape());
  }
  Value* offsets = indices_in_range(e, indices, data->shape()[axis]);
  const auto stride = [&](int of) { return element_count(sub_shape(data->shape(), of + 1, data->rank())); };
  if (stride(axis) != 1) offsets = e.mul(offsets, stride(axis));
  for (int other = 0; other < data->rank(); ++other) {
    const Extent& count = indices->shape()[other];
    if (other == axis || count == 1) continue;
    e.require_equal(less_than(data->shape()[other], count), 0,
                    formatted("no more indices than data on axis {}", other));
    offsets = e.add(offsets, e.mul(e.positions(count, other, data->rank()), stride(other)));
  }
  return offsets;
}

/// Which row each tuple of indices names, once the data's batch and indexed axes are merged into one.
Value* tuple_rows(Emitter& e, const Value* data, Value* indices, int batch_axes, int depth) {
  indices = checked_indices(
      e, indices,
      {sub_shape(data->shape(), batch_axes, batch_axes + depth), formatted("its axis of '{}'", data->name)});
  const int last = indices->rank() - 1;
  const Shape batch = sub_shape(indices->shape(), 0, batch_axes);
  Value* rows = e.reshape(e.positions(element_count(batch)), joined(batch, Shape(last - batch_axes, 1)));
  for (int i = 0; i < depth; ++i) {
    const Extent& size = data->shape()[batch_axes + i];
    Value* index = indices_in_range(e, e.pick(indices, last, i), size);
    rows = i == 0 && batch_axes == 0 ? index : e.add(e.mul(rows, size), index);
  }
  return e.expand(rows, sub_shape(indices->shape(), 0, last));
}

int tuple_depth(const Value* data, const Value* indices, std::int64_t batch_axes) {
  const Extent& depth = indices->shape().back();
  if (!depth.is_constant()) throw unsupported("the last extent of its indices {} must be fixed", indices->shape());
  if (batch_axes < 0 || batch_axes >= indices->rank() || batch_axes + depth.constant() > data->rank()) {
    throw invalid("its indices {} with {} batch axes do not fit its data {}", indices->shape(), batch_axes,
                  data->shape());
  }
  return static_cast<int>(depth.constant());
}

Value* merge_leading_axes(Emitter& e, Value* x, int count) {
  return e.reshape(x,
                   joined({element_count(sub_shape(x->shape(), 0, count))}, sub_shape(x->shape(), count, x->rank())));
}

Value* gather(NodeImport& n) {
  Value* data = n.input(0);
  const int axis = n.axis("axis", 0, data->rank());
  Value* indices = checked_indices(n, n.input(1), *data, axis);
  if (const Tensor* fixed = indices->constant(); fixed != nullptr && fixed->size() == 1) {
    const std::int64_t index = fixed->integer_at(0);
    const Shape shape = joined(joined(sub_shape(data->shape(), 0, axis), indices->shape()),
                               sub_shape(data->shape(), axis + 1, data->rank()));
    return n.reshape(n.slice(data, axis, index < 0 ? data->shape()[axis] + index : index, 1), shape);
  }
  return n.emit(Gather{axis}, {data, indices});
}

Value* gather_along_axis(NodeImport& n) {
  const int axis = n.axis("axis", 0, n.input()->rank());
  return gather_elements(n, n.input(), checked_indices(n, n.input(1), *n.input(), axis), axis);
}

Value* gather_nd(NodeImport& n) {
  Value* data = n.input(0);
  Value* indices = n.input_of_rank_at_least(1, 1);
  const int depth = tuple_depth(data, indices, n.integer("batch_dims", 0));
  const int batch_axes = static_cast<int>(n.integer("batch_dims", 0));
  Value* rows = tuple_rows(n, data, indices, batch_axes, depth);
  return n.emit(Gather{0}, {merge_leading_axes(n, data, batch_axes + depth), rows});
}

Scatter scatter_of(const NodeImport& n) {
  return {static_cast<Scatter::Combine>(n.choice("reduction", "none", {"none", "add", "mul", "max", "min"}))};
}

Value* scatter_elements(NodeImport& n) {
  Value* data = n.input(0);
  const int indexed = n.axis("axis", 0, data->rank());
  Value* offsets = element_offsets(n, data, checked_indices(n, n.input(1), *data, indexed), indexed);
  // PyTorch lets the updates be larger than the indices.
  Value* updates = n.input_of_rank(2, data->rank());
  for (int axis = 0; axis < data->rank(); ++axis) updates = n.slice(updates, axis, 0, offsets->shape()[axis]);
  return scatter_rows(n, scatter_of(n), data, data->rank(), offsets, updates);
}

Value* scatter_nd(NodeImport& n) {
  Value* indices = n.input_of_rank_at_least(1, 1);
  const int depth = tuple_depth(n.input(), indices, 0);
  return scatter_rows(n, scatter_of(n), n.input(), depth, tuple_rows(n, n.input(), indices, 0, depth), n.input(2));
}

/// Each position of the cache looks up the update that lands on it.
Value* tensor_scatter(NodeImport& n) {
  Value* cache = n.input_of_rank_at_least(0, 2);
  Value* update = n.input_of_rank(1, cache->rank());
  const int axis = n.axis("axis", -2, cache->rank());
  Value* source = n.positions(cache->shape()[axis], axis, cache->rank());
  if (n.has_input(2)) source = n.sub(source, n.along(n.input(2), 0, cache->rank()));
  if (n.choice("mode", "linear", {"linear", "circular"}) == 1)
    source = n.apply(Fn::kMod, {source, cache->shape()[axis]});
  Value* written = n.equal(source, n.clamp(source, 0, update->shape()[axis] - 1));
  if (update->shape()[axis] == 0) return cache;
  return n.select(written, gather_elements(n, update, n.expand(source, cache->shape()), axis), cache);
}

Value* reverse_sequence(NodeImport& n) {
  Value* x = n.input_of_rank_at_least(0, 2);
  const int time_axis = n.axis("time_axis", 0, 2);
  Value* lengths =
      checked_indices(n, n.input(1), {{x->shape()[time_axis] + 1}, formatted("the length of '{}'", x->name), false});
  lengths = n.along(n.cast(lengths, DType::kInt64), n.axis("batch_axis", 1, 2), x->rank());
  Value* time = n.positions(x->shape()[time_axis], time_axis, x->rank());
  Value* source = n.select(n.less(time, lengths), n.sub(n.sub(lengths, 1), time), time);
  return gather_elements(n, x, n.expand(source, x->shape()), time_axis);
}

}  // namespace

Value* gather_elements(Emitter& e, Value* data, Value* indices, int axis) {
  const bool one_row = element_count(data->shape()) == data->shape()[axis] && indices->rank() == data->rank();
  return e.emit(Gather{0}, {e.flatten(data), one_row ? indices : element_offsets(e, data, indices, axis)});
}

Value* scatter_rows(Emitter& e, Scatter op, Value* data, int indexed_axes, Value* rows, Value* updates) {
  const Extent width = element_count(sub_shape(data->shape(), indexed_axes, data->rank()));
  Value* matrix = e.reshape(data, {element_count(sub_shape(data->shape(), 0, indexed_axes)), width});
  Value* result = e.emit(op, {matrix, e.flatten(rows), e.reshape(updates, {element_count(rows->shape()), width})});
  return e.reshape(result, data->shape());
}

Rules index_rules() {
  return {
      {"Gather", gather, 1},         {"GatherElements", gather_along_axis},
      {"GatherND", gather_nd},       {"ReverseSequence", reverse_sequence},
      {"Scatter", scatter_elements}, {"ScatterElements", scatter_elements},
      {"ScatterND", scatter_nd},     {"TensorScatter", tensor_scatter},
  };
}

}  // namespace ingot::onnx
