#include <cmath>

#include "graph/ops/movement.h"
#include "onnx/rules/convolution.h"
#include "onnx/rules/linear.h"
#include "onnx/rules/rules.h"
#include "onnx/scope.h"

// The precision stage recognises the forms that `quantize` and `dequantize` emit.
namespace ingot::onnx {
namespace {

bool is_absent_or_zero(const Value* zero_point) {
  if (zero_point == nullptr) return true;
  const Tensor* fixed = zero_point->constant();
  return fixed != nullptr && integers_of(*fixed) == Dims(fixed->size());
}

/// A scale or zero point for the whole of `x`, for each index of an axis, or for blocks along it, made to broadcast.
Value* spread_over(Emitter& e, Value* parameter, const Value& x, std::int64_t axis, std::int64_t block = 0) {
  if (parameter == nullptr) return nullptr;
  if (element_count(parameter->shape()) == 1) return e.reshape(parameter, {});
  const int index = normalized_axis(axis, x.rank());
  if (block > 0) return e.emit(Gather{index}, {parameter, e.div(e.positions(x.shape()[index]), block)});
  return parameter->rank() == 1 ? e.along(parameter, index, x.rank()) : parameter;
}

/// `bits` is the width of the grid, which may be less than the type's.
Value* quantize(Emitter& e, Value* x, Value* scale, Value* zero_point, DType dtype, int bits) {
  if (!is_integer(dtype) || bits > 16) throw unsupported("quantising to {} is not supported", dtype);
  Value* y = e.apply(Fn::kRound, {e.cast(e.div(e.cast(x, scale->dtype()), scale), DType::kFloat32)});
  if (!is_absent_or_zero(zero_point)) y = e.add(y, e.cast(zero_point, DType::kFloat32));
  const double levels = std::ldexp(1, bits);
  const double lowest = is_signed(dtype) ? -levels / 2 : 0;
  return e.cast(e.clamp(y, lowest, lowest + levels - 1), dtype);
}

Value* centred(Emitter& e, Value* x, Value* zero_point, DType dtype) {
  return is_absent_or_zero(zero_point) ? e.cast(x, dtype) : e.sub(e.cast(x, dtype), e.cast(zero_point, dtype));
}

Value* dequantize(Emitter& e, Value* x, Value* scale, Value* zero_point) {
  return e.mul(centred(e, x, zero_point, DType::kFloat32), e.cast(scale, DType::kFloat32));
}

Value* linear_parameter(NodeImport& n, int input) {
  return spread_over(n, n.optional_input(input), *n.input(), n.integer("axis", 1), n.integer("block_size", 0));
}

DType type_attribute(const NodeImport& n, std::string_view name, DType fallback) {
  return n.integer(name, 0) != 0 ? element_type(n.integer(name)) : fallback;
}

Value* quantize_linear(NodeImport& n) {
  const DType dtype = n.has_input(2) ? n.input(2)->dtype() : type_attribute(n, "output_dtype", DType::kUint8);
  const bool four_bits = n.has_input(2) && n.scope().model().weights.is_four_bit(n.input(2)->constant());
  const DType scale_type = is_float(n.input(1)->dtype()) ? n.input(1)->dtype() : DType::kFloat32;
  Value* scale = n.cast(linear_parameter(n, 1), type_attribute(n, "precision", scale_type));
  return quantize(n, n.input(), scale, linear_parameter(n, 2), dtype, four_bits ? 4 : 8 * size_of(dtype));
}

Value* dequantize_linear(NodeImport& n) {
  const DType dtype = type_attribute(n, "output_dtype", n.input(1)->dtype());
  Value* scale = linear_parameter(n, 1);
  return n.cast(dequantize(n, n.input(), scale, linear_parameter(n, 2)), dtype);
}

Value* dynamic_quantize_linear(NodeImport& n) {
  Value* x = n.input();
  const auto bound = [&](Reduce::Kind kind, Fn with_zero) {
    return n.apply(with_zero, {n.reshape(n.reduce(kind, x, axis_range(0, x->rank())), {}), 0});
  };
  Value* low = bound(Reduce::Kind::kMin, Fn::kMin);
  Value* range = n.sub(bound(Reduce::Kind::kMax, Fn::kMax), low);
  Value* scale = n.select(n.equal(range, 0), 1, n.div(range, 255));
  Value* zero_point = n.cast(n.apply(Fn::kRound, {n.clamp(n.sub(0, n.div(low, scale)), 0, 255)}), DType::kUint8);
  n.set_output(1, scale);
  n.set_output(2, zero_point);
  return quantize(n, x, scale, zero_point, DType::kUint8, 8);
}

/// The input at `first` with the scale and zero point that follow it.
Value* dequantized_input(NodeImport& n, int first, int axis) {
  Value* x = n.input(first);
  Value* scale = spread_over(n, n.input(first + 1), *x, axis);
  return dequantize(n, x, scale, spread_over(n, n.optional_input(first + 2), *x, axis));
}

Value* requantize(NodeImport& n, Value* y, int axis) {
  Value* scale = n.cast(spread_over(n, n.input(6), *y, axis), DType::kFloat32);
  const DType dtype = n.input(7)->dtype();
  return quantize(n, y, scale, spread_over(n, n.input(7), *y, axis), dtype, 8 * size_of(dtype));
}

Value* qlinear_conv(NodeImport& n) {
  Value* x = dequantized_input(n, 0, 1);
  Value* y = convolve(n, x, dequantized_input(n, 3, 0));
  if (n.has_input(8)) {
    y = n.add(y, n.along(dequantize(n, n.input(8), n.mul(n.input(1), n.input(4)), nullptr), 1, y->rank()));
  }
  return requantize(n, y, 1);
}

Value* qlinear_matmul(NodeImport& n) {
  Value* a = dequantized_input(n, 0, -2);
  return requantize(n, matrix_product(n, a, dequantized_input(n, 3, -1)), -2);
}

Value* integer_input(NodeImport& n, int input, int axis) {
  return centred(n, n.input(input), spread_over(n, n.optional_input(input + 2), *n.input(input), axis), DType::kInt32);
}

Value* conv_integer(NodeImport& n) {
  Value* x = integer_input(n, 0, 1);
  return convolve(n, x, integer_input(n, 1, 0));
}

Value* matmul_integer(NodeImport& n) {
  Value* a = integer_input(n, 0, -2);
  return matrix_product(n, a, integer_input(n, 1, -1));
}

}  // namespace

Rules quantization_rules() {
  return {
      {"ConvInteger", conv_integer},
      {"DequantizeLinear", dequantize_linear},
      {"DynamicQuantizeLinear", dynamic_quantize_linear},
      {"MatMulInteger", matmul_integer},
      {"QLinearConv", qlinear_conv},
      {"QLinearMatMul", qlinear_matmul},
      {"QuantizeLinear", quantize_linear},
  };
}

}  // namespace ingot::onnx
