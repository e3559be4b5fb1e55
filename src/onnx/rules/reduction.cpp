#include <algorithm>
#include <limits>

#include "graph/ops/ordering.h"
#include "onnx/rules/rules.h"

namespace ingot::onnx {
namespace {

using Kind = Reduce::Kind;
using Reducer = Value* (*)(Emitter& e, Value* x, const std::vector<int>& axes);

template <Kind kKind>
Value* plain(Emitter& e, Value* x, const std::vector<int>& axes) {
  return e.reduce(kKind, x, axes);
}

Value* as_real(Emitter& e, Value* x) { return is_float(x->dtype()) ? e.widened(x) : e.cast(x, DType::kFloat64); }

Value* sum_of_magnitudes(Emitter& e, Value* x, const std::vector<int>& axes) {
  return e.reduce(Kind::kSum, e.apply(Fn::kAbs, {x}), axes);
}

Value* sum_of_squares(Emitter& e, Value* x, const std::vector<int>& axes) {
  x = e.widened(x);
  return e.reduce(Kind::kSum, e.mul(x, x), axes);
}

Value* euclidean_norm(Emitter& e, Value* x, const std::vector<int>& axes) {
  return e.apply(Fn::kSqrt, {sum_of_squares(e, as_real(e, x), axes)});
}

Value* log_sum(Emitter& e, Value* x, const std::vector<int>& axes) {
  return e.apply(Fn::kLog, {e.reduce(Kind::kSum, as_real(e, x), axes)});
}

Value* log_sum_exp(Emitter& e, Value* x, const std::vector<int>& axes) {
  x = as_real(e, x);
  Value* largest = e.reduce(Kind::kMax, x, axes);
  // Subtracting an infinite maximum would give NaN.
  Value* shift = e.select(e.less(e.apply(Fn::kAbs, {largest}), std::numeric_limits<double>::infinity()), largest, 0);
  return e.add(log_sum(e, e.apply(Fn::kExp, {e.sub(x, shift)}), axes), shift);
}

Value* import_reduction(NodeImport& n, Reducer reducer) {
  Value* x = n.input();
  std::vector<int> axes = n.axes("axes", 1, x->rank()).value_or(std::vector<int>());
  if (axes.empty() && !n.flag("noop_with_empty_axes")) axes = axis_range(0, x->rank());
  std::ranges::sort(axes);
  Value* y = n.cast(reducer(n, x, axes), x->dtype());
  return n.flag("keepdims", true) ? y : n.squeeze(y, axes);
}

template <Reducer kReducer>
Value* reduction(NodeImport& n) {
  return import_reduction(n, kReducer);
}

template <Kind kKind>
Value* global_pool(NodeImport& n) {
  Value* x = n.input_of_rank_at_least(0, 2);
  return n.reduce(kKind, x, axis_range(2, x->rank()));
}

Value* global_lp_pool(NodeImport& n) {
  Value* x = n.widened(n.input_of_rank_at_least(0, 2));
  const auto p = static_cast<double>(n.positive("p", 2));
  Value* sum = n.reduce(Kind::kSum, n.apply(Fn::kPow, {n.apply(Fn::kAbs, {x}), p}), axis_range(2, x->rank()));
  return n.cast(n.apply(Fn::kPow, {sum, 1 / p}), n.input()->dtype());
}

template <bool kLargest>
Value* arg_reduction(NodeImport& n) {
  const int axis = n.axis("axis", 0, n.input()->rank());
  Value* y = n.emit(ArgReduce{kLargest, axis, n.flag("select_last_index")}, {n.input()});
  return n.flag("keepdims", true) ? y : n.squeeze(y, {axis});
}

template <Cumulative::Kind kKind>
Value* cumulative(NodeImport& n) {
  Value* x = n.input();
  const int axis = normalized_axis(n.constant_integer(1, "axis"), x->rank());
  if (n.flag("reverse")) x = n.reverse(x, axis);
  if (n.flag("exclusive")) {
    Shape one = x->shape();
    one[axis] = 1;
    Value* neutral = n.filled(kKind == Cumulative::Kind::kSum ? 0 : 1, x->dtype(), one);
    x = n.slice(n.concat({neutral, x}, axis), axis, 0, x->shape()[axis]);
  }
  Value* y = n.emit(Cumulative{kKind, axis}, {x});
  return n.flag("reverse") ? n.reverse(y, axis) : y;
}

Value* softmax_family(NodeImport& n) {
  Value* x = n.input();
  const Shape shape = x->shape();
  const int axis = n.axis("axis", n.opset() < 13 ? 1 : -1, x->rank());
  // Before opset 13, all axes from `axis` on count as one.
  if (n.opset() < 13) {
    x = n.reshape(x, joined(sub_shape(shape, 0, axis), {element_count(sub_shape(shape, axis, x->rank()))}));
  }
  if (n.proto().op_type != "Hardmax") {
    return n.reshape(n.emit(Softmax{axis, n.proto().op_type == "LogSoftmax"}, {x}), shape);
  }
  Value* hot = n.equal(n.emit(ArgReduce{true, axis, false}, {x}), n.positions(x->shape()[axis], axis, x->rank()));
  return n.reshape(n.cast(hot, x->dtype()), shape);
}

Value* lp_normalization(NodeImport& n) {
  Value* x = n.widened(n.input());
  const std::int64_t p = n.integer("p", 2);
  if (p != 1 && p != 2) throw invalid("its p is {}, not 1 or 2", p);
  Value* norm = (p == 1 ? sum_of_magnitudes : euclidean_norm)(n, x, {n.axis("axis", -1, x->rank())});
  return n.cast(n.select(n.equal(norm, 0), 0, n.div(x, norm)), n.input()->dtype());
}

}  // namespace

Rules reduction_rules() {
  return {
      {"ArgMax", arg_reduction<true>, 1},
      {"ArgMin", arg_reduction<false>, 1},
      {"CumProd", cumulative<Cumulative::Kind::kProduct>},
      {"CumSum", cumulative<Cumulative::Kind::kSum>},
      {"GlobalAveragePool", global_pool<Kind::kMean>, 1},
      {"GlobalLpPool", global_lp_pool, 2},
      {"GlobalMaxPool", global_pool<Kind::kMax>, 1},
      {"Hardmax", softmax_family, 1},
      {"LogSoftmax", softmax_family, 1},
      {"LpNormalization", lp_normalization, 1},
      {"ReduceL1", reduction<sum_of_magnitudes>, 1},
      {"ReduceL2", reduction<euclidean_norm>, 1},
      {"ReduceLogSum", reduction<log_sum>, 1},
      {"ReduceLogSumExp", reduction<log_sum_exp>, 1},
      {"ReduceMax", reduction<plain<Kind::kMax>>, 1},
      {"ReduceMean", reduction<plain<Kind::kMean>>, 1},
      {"ReduceMin", reduction<plain<Kind::kMin>>, 1},
      {"ReduceProd", reduction<plain<Kind::kProduct>>, 1},
      {"ReduceSum", reduction<plain<Kind::kSum>>, 1},
      {"ReduceSumSquare", reduction<sum_of_squares>, 1},
      {"Softmax", softmax_family, 1},
  };
}

}  // namespace ingot::onnx
