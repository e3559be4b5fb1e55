#pragma once

#include "runtime/cpu/kernels/functions.h"

INGOT_BEGIN_KERNELS;
namespace ingot::cpu::INGOT_ISA {

template <class Mask>
HWY_INLINE Floats truth(Mask mask) {
  return hn::IfThenElseZero(mask, splat(1));
}

/// Booleans are 0 and 1.
template <Fn kFn>
HWY_INLINE Floats apply(Floats a, Floats b, Floats c) {
  if constexpr (kFn == Fn::kNeg) return hn::Neg(a);
  if constexpr (kFn == Fn::kAbs) return hn::Abs(a);
  if constexpr (kFn == Fn::kSqrt) return hn::Sqrt(a);
  if constexpr (kFn == Fn::kReciprocal) return hn::Div(splat(1), a);
  if constexpr (kFn == Fn::kFloor) return hn::Floor(a);
  if constexpr (kFn == Fn::kCeil) return hn::Ceil(a);
  if constexpr (kFn == Fn::kRound) return hn::Round(a);
  if constexpr (kFn == Fn::kExp) return exponential(a);
  if constexpr (kFn == Fn::kLog) return logarithm(a);
  if constexpr (kFn == Fn::kErf) return error_function(a);
  if constexpr (kFn == Fn::kTanh) return hyperbolic_tangent(a);
  if constexpr (kFn == Fn::kRelu) return at_least(a, zeros());
  if constexpr (kFn == Fn::kSigmoid) return sigmoid(a);
  if constexpr (kFn == Fn::kSoftplus) return softplus(a);
  if constexpr (kFn == Fn::kSilu) return hn::Div(a, hn::Add(splat(1), exponential(hn::Neg(a))));
  if constexpr (kFn == Fn::kGelu) return gelu(a);
  if constexpr (kFn == Fn::kGeluTanh) return gelu_tanh(a);
  if constexpr (kFn == Fn::kAdd) return hn::Add(a, b);
  if constexpr (kFn == Fn::kSub) return hn::Sub(a, b);
  if constexpr (kFn == Fn::kMul) return hn::Mul(a, b);
  if constexpr (kFn == Fn::kDiv) return hn::Div(a, b);
  if constexpr (kFn == Fn::kMax) return maximum(a, b);
  if constexpr (kFn == Fn::kMin) return minimum(a, b);
  if constexpr (kFn == Fn::kPrelu) return leak(a, b);
  if constexpr (kFn == Fn::kEqual) return truth(hn::Eq(a, b));
  if constexpr (kFn == Fn::kLess) return truth(hn::Lt(a, b));
  if constexpr (kFn == Fn::kLessEqual) return truth(hn::Le(a, b));
  if constexpr (kFn == Fn::kSelect) return hn::IfThenElse(hn::Eq(a, zeros()), c, b);
}

template <Fn kFn>
void apply_to_rows(const Operand* operands, Index rows, Index columns, float* out, Index out_stride) {
  constexpr int kArity = kFn == Fn::kSelect ? 3 : (kFn >= Fn::kAdd ? 2 : 1);
  const Operand a = operands[0];
  const Operand b = operands[std::min(1, kArity - 1)];
  const Operand c = operands[kArity - 1];
  for (Index row = 0; row < rows; ++row) {
    for_vectors(columns, [=](Index i, auto span) HWY_ATTR {
      const Floats x = load(a.data + row * a.stride + (i & a.mask), span);
      const Floats y = kArity > 1 ? load(b.data + row * b.stride + (i & b.mask), span) : x;
      const Floats z = kArity > 2 ? load(c.data + row * c.stride + (i & c.mask), span) : x;
      store(apply<kFn>(x, y, z), out + row * out_stride + i, span);
    });
  }
}

template <Fn... kFns>
PointwiseKernel find_among(Fn fn) {
  PointwiseKernel found = nullptr;
  ((found = fn == kFns ? &apply_to_rows<kFns> : found), ...);
  return found;
}

inline PointwiseKernel find_pointwise(Fn fn) {
  using enum Fn;
  return find_among<kNeg, kAbs, kSqrt, kReciprocal, kFloor, kCeil, kRound, kExp, kLog, kErf, kTanh, kRelu, kSigmoid,
                    kSoftplus, kSilu, kGelu, kGeluTanh, kAdd, kSub, kMul, kDiv, kMax, kMin, kPrelu, kEqual, kLess,
                    kLessEqual, kSelect>(fn);
}

inline void quantize(const float* in, Index count, float scale, std::uint8_t* out) {
  for_vectors(count, [=](Index i, auto span)
                         HWY_ATTR { store_quantized(hn::Div(load(in + i, span), splat(scale)), out + i, span); });
}

inline void dequantize(const std::uint8_t* in, Index count, float scale, float* out) {
  for_vectors(count, [=](Index i, auto span)
                         HWY_ATTR { store(hn::Mul(load_quantized(in + i, span), splat(scale)), out + i, span); });
}

inline void blend(const float* in, const Index* offsets, const float* weights, Index taps, Index count, float* out) {
  for_vectors(count, [=](Index i, auto span) HWY_ATTR {
    Floats sum = zeros();
    for (Index tap = 0; tap < taps; ++tap)
      sum = hn::MulAdd(load(in + offsets[tap] + i, span), splat(weights[tap]), sum);
    store(sum, out + i, span);
  });
}

}  // namespace ingot::cpu::INGOT_ISA
INGOT_END_KERNELS;
