#include <algorithm>

#include "onnx/rules/rules.h"
#include "onnx/weights.h"

namespace ingot::onnx {
namespace {

Value* constant(NodeImport& n) {
  if (n.has("value")) return n.constant(n.tensor("value"));
  if (n.has("sparse_value")) return n.constant(n.tensor("sparse_value"));
  if (n.has("value_int")) return n.scalar(n.integer("value_int"), DType::kInt64);
  if (n.has("value_ints")) return n.constant(tensor_of(DType::kInt64, n.integers("value_ints")));
  if (n.has("value_float")) return n.scalar(n.real("value_float", 0), DType::kFloat32);
  if (n.has("value_floats")) return n.constant(tensor_of(DType::kFloat32, n.reals("value_floats")));
  if (n.has("value_string") || n.has("value_strings")) throw unsupported("the element type string is not supported");
  throw invalid("it has no value");
}

Value* constant_of_shape(NodeImport& n) {
  Value* fill = n.has("value") ? n.reshape(n.constant(n.tensor("value")), {}) : n.scalar(0, DType::kFloat32);
  return n.expand(fill, n.extents(n.input()));
}

Extent range_length(NodeImport& n, Value* start, Value* limit, Value* delta) {
  Value* span = n.sub(limit, start);
  if (is_integer(span->dtype())) {
    const std::optional<Extent> distance = n.known_extents(span).front();
    const std::optional<Extent> step = n.known_extents(delta).front();
    if (step == Extent(0)) throw invalid("its delta is zero");
    if (distance && step && step->is_constant()) return max(0 - floor_div(0 - *distance, *step), 0);
  }
  Value* steps = n.div(n.cast(span, DType::kFloat64), n.cast(delta, DType::kFloat64));
  return n.extent(n.apply(Fn::kMax, {n.cast(n.apply(Fn::kCeil, {steps}), DType::kInt64), 0}));
}

bool is_constant_equal_to(const Value* scalar, double number) {
  return scalar->constant() != nullptr && scalar->constant()->number_at(0) == number;
}

/// The type in which a range is counted. The 16-bit floats soon run out of whole numbers.
DType counting_type(const NodeImport& n) {
  const DType own = n.input()->dtype();
  if (own != DType::kFloat16 && own != DType::kBfloat16) return own;
  const DType stash = element_type(n.integer("stash_type", 1));
  if (stash == DType::kFloat32 || stash == DType::kFloat64) return stash;
  throw unsupported("its stash_type is {}, but only float32 and float64 are supported", stash);
}

Value* range(NodeImport& n) {
  const DType dtype = counting_type(n);
  Value* start = n.scalar(n.input(0), dtype);
  Value* delta = n.scalar(n.input(2), dtype);
  Value* y = n.cast(n.positions(range_length(n, start, n.scalar(n.input(1), dtype), delta)), dtype);
  if (!is_constant_equal_to(delta, 1)) y = n.mul(y, delta);
  return n.cast(is_constant_equal_to(start, 0) ? y : n.add(y, start), n.input()->dtype());
}

/// column - row, for the last two axes of a tensor.
Value* diagonal_index(NodeImport& n, const Shape& shape) {
  return n.sub(n.positions(shape.back()), n.positions(shape[shape.size() - 2], 0, 2));
}

Value* eye_like(NodeImport& n) {
  const Value* x = n.input_of_rank(0, 2);
  const DType dtype = n.has("dtype") ? element_type(n.integer("dtype")) : x->dtype();
  return n.cast(n.equal(diagonal_index(n, x->shape()), n.integer("k", 0)), dtype);
}

Value* trilu(NodeImport& n) {
  Value* x = n.input_of_rank_at_least(0, 2);
  Value* diagonal = diagonal_index(n, x->shape());
  Value* k = n.scalar(n.has_input(1) ? Operand(n.input(1)) : 0, DType::kInt64);
  return n.select(n.flag("upper", true) ? n.at_most(k, diagonal) : n.at_most(diagonal, k), x, 0);
}

Value* one_hot(NodeImport& n) {
  Value* indices = n.cast(n.input(0), DType::kInt64);
  const Extent depth = n.extent(n.cast(n.input(1), DType::kInt64));
  const int rank = indices->rank() + 1;
  const int axis = n.axis("axis", -1, rank);
  if (n.opset() >= 11) indices = n.select(n.less(indices, 0), n.add(indices, depth), indices);
  Value* hot = n.equal(n.unsqueeze(indices, axis), n.positions(depth, axis, rank));
  Value* values = n.reshape(n.input(2), {2});
  return n.select(hot, n.pick(values, 0, 1), n.pick(values, 0, 0));
}

}  // namespace

Rules generator_rules() {
  return {{"Constant", constant, 1}, {"ConstantOfShape", constant_of_shape},
          {"EyeLike", eye_like},     {"OneHot", one_hot},
          {"Range", range},          {"Trilu", trilu}};
}

}  // namespace ingot::onnx
