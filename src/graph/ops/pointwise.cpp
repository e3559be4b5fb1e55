#include "graph/ops/pointwise.h"

#include <algorithm>
#include <array>

#include "graph/evaluation.h"
#include "graph/inference.h"
#include "graph/loops.h"
#include "graph/ops/pointwise_math.h"

namespace ingot {
namespace {

// clang-format off
constexpr std::array kFnNames{
    "neg", "abs", "sign", "floor", "ceil", "round", "sqrt", "reciprocal", "exp", "log", "erf",
    "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh",
    "relu", "sigmoid", "softplus", "silu", "gelu", "gelu_tanh", "is_nan", "not",
    "add", "sub", "mul", "div", "pow", "max", "min", "mod", "fmod", "prelu",
    "and", "or", "xor", "shift_left", "shift_right", "equal", "less", "less_equal", "select"};
// clang-format on
static_assert(kFnNames.size() == static_cast<std::size_t>(Fn::kSelect) + 1);

bool gives_bool(Fn fn) { return fn == Fn::kIsNan || (fn >= Fn::kEqual && fn <= Fn::kLessEqual); }
bool works_on_bits(Fn fn) { return fn == Fn::kNot || (fn >= Fn::kAnd && fn <= Fn::kShiftRight); }
bool needs_reals(Fn fn) { return fn >= Fn::kSqrt && fn <= Fn::kGeluTanh && fn != Fn::kRelu; }

// Walks the result in runs along its last axis, and hands `apply_run` dense operands for each.
template <class T>
Tensor apply_broadcasting(Fn fn, const Tensor& first, const Tensor& second, Dims dims) {
  const Tensor a = first.converted(kDTypeOf<T>);
  const Tensor b = second.data() == first.data() && second.size() == a.size() ? a.reshaped(second.dims())
                                                                              : second.converted(kDTypeOf<T>);
  Tensor result(kDTypeOf<T>, dims);
  Dims a_strides = broadcast_strides(a.dims(), result.rank());
  Dims b_strides = broadcast_strides(b.dims(), result.rank());
  merge_axes(dims, {&a_strides, &b_strides});
  const std::int64_t length = dims.back();
  dims.pop_back();

  constexpr std::int64_t kRun = 1024;
  std::array<T, kRun> repeated;
  Dims index(dims.size(), 0);
  T* out = result.as<T>().data();
  const T* a_data = a.as<T>().data();
  const T* b_data = b.as<T>().data();
  for (std::int64_t row = 0; row < result.size(); row += length, next_index(index, dims)) {
    const T* x = a_data + offset_of(index, a_strides);
    const T* y = b_data + offset_of(index, b_strides);
    // An axis is longer than 1 because one of the operands walks it, so at most one stands still.
    const bool x_still = length > 1 && a_strides.back() == 0;
    const bool y_still = length > 1 && b_strides.back() == 0;
    if (x_still || y_still) std::fill_n(repeated.begin(), std::min(length, kRun), x_still ? *x : *y);
    for (std::int64_t i = 0; i < length; i += kRun) {
      apply_run(fn, x_still ? repeated.data() : x + i, y_still ? repeated.data() : y + i, out + row + i,
                std::min(kRun, length - i));
    }
  }
  return result;
}

void select_elements(Evaluation& evaluation) {
  Tensor& result = evaluation.output();
  const Tensor condition = broadcast_to(evaluation.input(0), result.dims());
  const Tensor a = broadcast_to(evaluation.input(1), result.dims());
  const Tensor b = broadcast_to(evaluation.input(2), result.dims());
  with_bits_type(result.dtype(), [&]<class T>(T) {
    const std::span<const std::uint8_t> picks = condition.as<std::uint8_t>();
    const std::span<const T> yes = a.as<T>();
    const std::span<const T> no = b.as<T>();
    const std::span<T> out = result.as<T>();
    for (std::size_t i = 0; i < out.size(); ++i) out[i] = picks[i] != 0 ? yes[i] : no[i];
  });
}

}  // namespace

int arity(Fn fn) { return fn < Fn::kAdd ? 1 : fn < Fn::kSelect ? 2 : 3; }

std::string to_string(Fn fn) {
  const auto index = static_cast<std::size_t>(fn);
  return index < kFnNames.size() ? kFnNames[index] : formatted("function {}", index);
}

TensorTypes Pointwise::infer(Inference& inference) const {
  inference.require(static_cast<std::size_t>(fn) < kFnNames.size(), "a known function");
  inference.require_count(arity(fn));
  const int last = inference.count() - 1;
  inference.require_same_dtype(std::max(last - 1, 0), last);
  if (fn == Fn::kSelect) inference.require(inference.dtype(0) == DType::kBool, "a bool condition");
  if (works_on_bits(fn)) inference.require(!is_float(inference.dtype(0)), "integers or bools");
  Shape shape = inference.shape(0);
  for (int operand = 1; operand <= last; ++operand) shape = inference.broadcast(shape, inference.shape(operand));
  return {{gives_bool(fn) ? DType::kBool : inference.dtype(last), shape}};
}

void Pointwise::evaluate(Evaluation& evaluation) const {
  if (fn == Fn::kSelect) return select_elements(evaluation);
  const Tensor& a = evaluation.input(0);
  const Dims dims = evaluation.output_dims();
  if (fn == Fn::kNot && a.dtype() == DType::kBool) {
    return evaluation.set_output(0,
                                 apply_broadcasting<std::int64_t>(Fn::kEqual, a, Tensor::zeros(a.dtype(), {}), dims));
  }
  with_wide_type(needs_reals(fn) && !is_float(a.dtype()) ? DType::kFloat64 : a.dtype(), [&]<class T>(T) {
    evaluation.set_output(0, apply_broadcasting<T>(fn, a, evaluation.inputs().back(), dims));
  });
}

TensorTypes Cast::infer(Inference& inference) const {
  inference.require_count(1);
  return {{to, inference.shape(0)}};
}

void Cast::evaluate(Evaluation& evaluation) const { evaluation.set_output(0, evaluation.input().converted(to)); }

}  // namespace ingot
