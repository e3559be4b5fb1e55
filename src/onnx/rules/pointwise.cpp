#include <cmath>
#include <limits>

#include "graph/ops/bit_cast.h"
#include "onnx/rules/activation.h"
#include "onnx/rules/rules.h"
#include "onnx/weights.h"

namespace ingot::onnx {
namespace {

template <Fn kFn>
Value* unary(NodeImport& n) {
  return n.apply(kFn, {n.input()});
}

template <Fn kFn>
Value* binary(NodeImport& n) {
  return n.apply(kFn, {n.input(0), n.input(1)});
}

template <Fn kFn>
Value* swapped(NodeImport& n) {
  return n.apply(kFn, {n.input(1), n.input(0)});
}

template <Fn kFn>
Value* variadic(NodeImport& n) {
  Value* total = n.input();
  for (Value* next : n.inputs(1)) total = n.apply(kFn, {total, next});
  return total;
}

Value* activation(NodeImport& n) {
  const auto given = [&](std::string_view name) { return n.has(name) ? std::optional(n.real(name, 0)) : std::nullopt; };
  return activate(n, n.proto().op_type, n.input(), given("alpha"), given("beta"));
}

Value* clip(NodeImport& n) {
  Value* x = n.input();
  if (n.has("min")) x = n.apply(Fn::kMax, {x, n.real("min", 0)});
  if (n.has_input(1)) x = n.apply(Fn::kMax, {x, n.reshape(n.input(1), {})});
  if (n.has("max")) x = n.apply(Fn::kMin, {x, n.real("max", 0)});
  if (n.has_input(2)) x = n.apply(Fn::kMin, {x, n.reshape(n.input(2), {})});
  return x;
}

Value* power(NodeImport& n) {
  Value* base = n.input(0);
  Value* exponent = n.input(1);
  const DType dtype = base->dtype();
  // An integer base keeps a fractional exponent whole until the result is truncated.
  const DType common = !is_float(dtype) && is_float(exponent->dtype()) ? DType::kFloat64 : dtype;
  return n.cast(n.apply(Fn::kPow, {n.cast(base, common), n.cast(exponent, common)}), dtype);
}

Value* modulo(NodeImport& n) {
  if (n.flag("fmod")) return binary<Fn::kFmod>(n);
  Value* rest = binary<Fn::kMod>(n);
  if (!is_float(rest->dtype())) return rest;
  // Zero takes the divisor's sign too.
  Value* zero = n.select(n.less(n.input(1), 0), n.scalar(-0.0, rest->dtype()), 0);
  return n.select(n.equal(rest, 0), zero, rest);
}

Value* is_infinite(NodeImport& n) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  Value* x = n.input();
  const bool positive = n.flag("detect_positive", true);
  const bool negative = n.flag("detect_negative", true);
  if (!positive && !negative) return n.filled(0, DType::kBool, x->shape());
  return n.equal(positive && negative ? n.apply(Fn::kAbs, {x}) : x, positive ? kInfinity : -kInfinity);
}

Value* selu(NodeImport& n) {
  return n.mul(activate(n, "Elu", n.input(), n.real("alpha", 1.67326319F), {}), n.real("gamma", 1.05070102F));
}

Value* celu(NodeImport& n) {
  const float alpha = n.real("alpha", 1);
  Value* x = n.widened(n.input());
  Value* below_zero = n.mul(n.sub(n.apply(Fn::kExp, {n.div(x, alpha)}), 1), alpha);
  return n.cast(n.select(n.less(x, 0), below_zero, x), n.input()->dtype());
}

Value* shrink(NodeImport& n) {
  Value* x = is_float(n.input()->dtype()) ? n.input() : n.cast(n.input(), DType::kFloat64);
  const float bias = n.real("bias", 0);
  const float threshold = n.real("lambd", 0.5F);
  Value* upper = n.select(n.less(threshold, x), n.sub(x, bias), 0);
  return n.cast(n.select(n.less(x, -threshold), n.add(x, bias), upper), n.input()->dtype());
}

Value* swish(NodeImport& n) {
  const float alpha = n.real("alpha", 1);
  if (alpha == 1) return n.apply(Fn::kSilu, {n.input()});
  return n.mul(n.input(), n.apply(Fn::kSigmoid, {n.mul(n.input(), alpha)}));
}

Value* gelu(NodeImport& n) {
  return n.apply(n.choice("approximate", "none", {"none", "tanh"}) == 0 ? Fn::kGelu : Fn::kGeluTanh, {n.input()});
}

Value* bit_shift(NodeImport& n) {
  const bool left = n.choice("direction", "", {"LEFT", "RIGHT"}) == 0;
  return n.apply(left ? Fn::kShiftLeft : Fn::kShiftRight, {n.input(0), n.input(1)});
}

Value* bit_cast(NodeImport& n) {
  const DType to = element_type(n.integer("to"));
  return n.cast(n.emit(BitCast{to == DType::kBool ? DType::kUint8 : to}, {n.input()}), to);
}

Value* dropout(NodeImport& n) {
  if (n.has_input(2) && n.constant_integer(2, "training_mode") != 0 &&
      (!n.has_input(1) || reals_of(n.require_constant(n.input(1), "ratio")).at(0) != 0)) {
    throw unsupported("Dropout in training mode is random, and an engine is deterministic")
        .hint("export the model in evaluation mode");
  }
  if (n.wants_output(1)) {
    n.set_output(1, n.filled(1, n.opset() < 10 ? n.input()->dtype() : DType::kBool, n.input()->shape()));
  }
  return n.input();
}

Value* identity(NodeImport& n) {
  if (n.object(0).kind != Object::Kind::kSequence) return n.input();
  n.set_output(0, n.object(0));
  return nullptr;
}

}  // namespace

Value* activate(Emitter& e, std::string_view name, Value* x, std::optional<float> alpha, std::optional<float> beta) {
  if (name == "Relu") return e.apply(Fn::kRelu, {x});
  if (name == "Tanh") return e.apply(Fn::kTanh, {x});
  if (name == "Sigmoid") return e.apply(Fn::kSigmoid, {x});
  if (name == "Softplus") return e.apply(Fn::kSoftplus, {x});
  if (name == "Softsign") return e.div(x, e.add(e.apply(Fn::kAbs, {x}), 1));
  if (name == "LeakyRelu") return e.apply(Fn::kPrelu, {x, alpha.value_or(0.01F)});
  if (name == "ThresholdedRelu") return e.select(e.less(alpha.value_or(1), x), x, 0);
  if (name == "HardSigmoid") return e.clamp(e.add(e.mul(x, alpha.value_or(0.2F)), beta.value_or(0.5F)), 0, 1);
  if (name == "Elu") return e.select(e.less(x, 0), e.mul(e.sub(e.apply(Fn::kExp, {x}), 1), alpha.value_or(1)), x);
  if (name == "Affine") return e.add(e.mul(x, alpha.value_or(1)), beta.value_or(0));
  if (name == "ScaledTanh") return e.mul(e.apply(Fn::kTanh, {e.mul(x, beta.value_or(1))}), alpha.value_or(1));
  throw invalid("there is no activation named '{}'", name);
}

Rules pointwise_rules() {
  return {
      {"Abs", unary<Fn::kAbs>, 1},
      {"Acos", unary<Fn::kAcos>},
      {"Acosh", unary<Fn::kAcosh>},
      {"Add", binary<Fn::kAdd>},
      {"And", binary<Fn::kAnd>},
      {"Asin", unary<Fn::kAsin>},
      {"Asinh", unary<Fn::kAsinh>},
      {"Atan", unary<Fn::kAtan>},
      {"Atanh", unary<Fn::kAtanh>},
      {"BitCast", bit_cast},
      {"BitShift", bit_shift},
      {"BitwiseAnd", binary<Fn::kAnd>},
      {"BitwiseNot", unary<Fn::kNot>},
      {"BitwiseOr", binary<Fn::kOr>},
      {"BitwiseXor", binary<Fn::kXor>},
      {"Cast", [](NodeImport& n) { return n.cast(n.input(), element_type(n.integer("to"))); }, 6},
      {"CastLike", [](NodeImport& n) { return n.cast(n.input(0), n.input(1)->dtype()); }},
      {"Ceil", unary<Fn::kCeil>, 1},
      {"Celu", celu},
      {"Clip", clip, 1},
      {"Cos", unary<Fn::kCos>},
      {"Cosh", unary<Fn::kCosh>},
      {"Div", binary<Fn::kDiv>},
      {"Dropout", dropout},
      {"Elu", activation, 1},
      {"Equal", binary<Fn::kEqual>},
      {"Erf", unary<Fn::kErf>},
      {"Exp", unary<Fn::kExp>, 1},
      {"Floor", unary<Fn::kFloor>, 1},
      {"Gelu", gelu},
      {"Greater", swapped<Fn::kLess>},
      {"GreaterOrEqual", swapped<Fn::kLessEqual>},
      {"HardSigmoid", activation, 1},
      {"HardSwish",
       [](NodeImport& n) { return n.mul(n.input(), activate(n, "HardSigmoid", n.input(), 1.0F / 6, 0.5F)); }},
      {"Identity", identity, 1},
      {"IsInf", is_infinite},
      {"IsNaN", unary<Fn::kIsNan>},
      {"LeakyRelu", activation, 1},
      {"Less", binary<Fn::kLess>},
      {"LessOrEqual", binary<Fn::kLessEqual>},
      {"Log", unary<Fn::kLog>, 1},
      {"Max", variadic<Fn::kMax>, 1},
      {"Mean", [](NodeImport& n) { return n.div(variadic<Fn::kAdd>(n), n.input_count()); }, 1},
      {"Min", variadic<Fn::kMin>, 1},
      {"Mish", [](NodeImport& n) { return n.mul(n.input(), n.apply(Fn::kTanh, {unary<Fn::kSoftplus>(n)})); }},
      {"Mod", modulo},
      {"Mul", binary<Fn::kMul>},
      {"Neg", unary<Fn::kNeg>, 1},
      {"Not", unary<Fn::kNot>, 1},
      {"Or", binary<Fn::kOr>},
      {"PRelu", binary<Fn::kPrelu>},
      {"Pow", power},
      {"Reciprocal", unary<Fn::kReciprocal>, 1},
      {"Relu", activation, 1},
      {"Round", unary<Fn::kRound>},
      {"Selu", selu, 6},
      {"Shrink", shrink},
      {"Sigmoid", activation, 1},
      {"Sign", unary<Fn::kSign>},
      {"Sin", unary<Fn::kSin>},
      {"Sinh", unary<Fn::kSinh>},
      {"Softplus", activation, 1},
      {"Softsign", activation, 1},
      {"Sqrt", unary<Fn::kSqrt>, 1},
      {"Sub", binary<Fn::kSub>},
      {"Sum", variadic<Fn::kAdd>, 1},
      {"SwiGLU", [](NodeImport& n) { return n.mul(swish(n), n.input_of_shape(1, n.input()->shape())); }},
      {"Swish", swish},
      {"Tan", unary<Fn::kTan>},
      {"Tanh", activation, 1},
      {"ThresholdedRelu", activation},
      {"Where", [](NodeImport& n) { return n.select(n.input(0), n.input(1), n.input(2)); }},
      {"Xor", binary<Fn::kXor>},
  };
}

}  // namespace ingot::onnx
