#pragma once

#include <string>
#include <variant>
#include <vector>

#include "graph/graph.h"
#include "graph/ops/pointwise.h"
#include "graph/ops/reduce.h"
#include "onnx/graph_in_progress.h"
#include "onnx/lists.h"

namespace ingot::onnx {

/// A tensor, or a number that takes the type of the tensors beside it.
struct Operand {
  // NOLINTBEGIN(google-explicit-constructor): formulas read as formulas.
  Operand(Value* tensor) : held(tensor) {}
  Operand(double number) : held(number) {}
  Operand(int number) : held(Extent(number)) {}
  Operand(std::int64_t number) : held(Extent(number)) {}
  Operand(const Extent& extent) : held(extent) {}
  // NOLINTEND(google-explicit-constructor)
  std::variant<Value*, double, Extent> held;
};

/// Adds nodes and folds them as it goes: a node of constants becomes a constant, and arithmetic on shapes becomes
/// extents. The helpers return their operand itself where they would change nothing.
class Emitter {
 public:
  Emitter(GraphInProgress& target, std::string origin) : target_(target), origin_(std::move(origin)) {}

  GraphInProgress& target() const { return target_; }
  const std::string& origin() const { return origin_; }

  Values emit_all(Op op, const Values& inputs);
  Value* emit(Op op, const Values& inputs) { return emit_all(std::move(op), inputs).front(); }

  Value* adopt(Value* value) { return target_.adopt(value); }
  Value* constant(Tensor tensor);
  Value* scalar(const Operand& number, DType dtype);
  Value* filled(const Operand& number, DType dtype, Shape shape) {
    return expand(scalar(number, dtype), std::move(shape));
  }
  /// An int64 vector.
  Value* vector(const Shape& values) { return extent_tensor(values, {std::ssize(values)}); }
  /// 0 to count - 1 in int64, along one axis of a tensor whose other extents are 1.
  Value* positions(const Extent& count, int axis = 0, int rank = 1);

  Value* apply(Fn fn, std::initializer_list<Operand> operands);
  Value* add(const Operand& a, const Operand& b) { return apply(Fn::kAdd, {a, b}); }
  Value* sub(const Operand& a, const Operand& b) { return apply(Fn::kSub, {a, b}); }
  Value* mul(const Operand& a, const Operand& b) { return apply(Fn::kMul, {a, b}); }
  Value* div(const Operand& a, const Operand& b) { return apply(Fn::kDiv, {a, b}); }
  Value* less(const Operand& a, const Operand& b) { return apply(Fn::kLess, {a, b}); }
  Value* at_most(const Operand& a, const Operand& b) { return apply(Fn::kLessEqual, {a, b}); }
  Value* equal(const Operand& a, const Operand& b) { return apply(Fn::kEqual, {a, b}); }
  Value* select(Value* condition, const Operand& a, const Operand& b) { return apply(Fn::kSelect, {condition, a, b}); }
  Value* clamp(Value* x, const Operand& low, const Operand& high);
  Value* cast(Value* x, DType dtype);
  /// The 16-bit floating-point types as float32, so that a formula of several steps rounds once.
  Value* widened(Value* x);

  Value* reshape(Value* x, Shape shape);
  Value* flatten(Value* x) { return reshape(x, {element_count(x->shape())}); }
  /// A vector laid along one axis of a tensor whose other extents are 1. Leading ones are left out.
  Value* along(Value* x, int axis, int rank);
  Value* unsqueeze(Value* x, int axis);
  Value* squeeze(Value* x, const std::vector<int>& axes);
  Value* transpose(Value* x, std::vector<int> order);
  Value* move_axis(Value* x, int from, int to);
  Value* expand(Value* x, Shape shape);
  Value* slice(Value* x, int axis, const Extent& start, const Extent& count, std::int64_t step = 1);
  Value* reverse(Value* x, int axis) { return slice(x, axis, max(x->shape().at(axis) - 1, 0), x->shape()[axis], -1); }
  /// One position of an axis, which is dropped.
  Value* pick(Value* x, int axis, const Extent& index) { return squeeze(slice(x, axis, index, 1), {axis}); }
  Value* concat(const Values& parts, int axis);
  Value* reduce(Reduce::Kind kind, Value* x, std::vector<int> axes);

  /// The elements as extents, with nothing where only a run can tell.
  std::vector<std::optional<Extent>> known_extents(Value* x);
  /// The same with new symbols, from 0 to `most`, for what only a run can tell.
  Shape extents(Value* x, const Extent& most);
  Shape extents(Value* x);
  Extent extent(Value* x);
  /// The elements if they are settled by now, or by the values offered for inputs.
  std::optional<Tensor> try_constant(Value* x);
  /// The same, or an error. `role` names them in it: "axes".
  Tensor require_constant(Value* x, std::string_view role);
  /// Throws if the two cannot be equal, and has them checked later if they may differ.
  void require_equal(const Extent& a, const Extent& b, const std::string& need);
  void require_one_or_equal(const Extent& a, const Extent& b);

 private:
  Value* extent_tensor(const Shape& values, Dims dims);
  Value* materialise(const Elements& elements, const TensorType& type);
  std::optional<Values> fold_constants(const Node& node);
  Shape read_extents(Value* x, std::int64_t typical, std::int64_t most);

  GraphInProgress& target_;
  std::string origin_;
};

}  // namespace ingot::onnx
