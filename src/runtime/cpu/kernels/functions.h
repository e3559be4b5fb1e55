#pragma once

#include "runtime/cpu/kernels/vectors.h"

// Elementary functions, right to a few units in the last place for every float, infinities and NaN included.

INGOT_BEGIN_KERNELS;
namespace ingot::cpu::INGOT_ISA {

/// Coefficients ascend.
template <class... Rest>
HWY_INLINE Floats polynomial(Floats x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(first);
  } else {
    return hn::MulAdd(polynomial(x, rest...), x, splat(first));
  }
}

/// 2^n exp(x - n ln 2) for the nearest n, with the power of two divided by 2^kSpare.
template <int kSpare>
HWY_INLINE Floats scaled_exponential(Floats x) {
  const Floats rounder = splat(kRounder + 127 - kSpare);  // With the bias of an exponent.
  const Floats biased = hn::MulAdd(x, splat(1.44269504F), rounder);
  const Floats n = hn::Sub(biased, rounder);
  // ln 2 in two parts, the first short enough for its product to be exact.
  const Floats r = hn::NegMulAdd(n, splat(1.42860677e-6F), hn::NegMulAdd(n, splat(0.693145752F), x));
  const Floats series = polynomial(r, 1.F, 1.F, 1.F / 2, 1.F / 6, 1.F / 24, 1.F / 120, 1.F / 720);
  return hn::Mul(series, hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(kInts, biased))));
}

/// At -88 the exponent's bits are all clear, which gives zero.
HWY_INLINE Floats exponential_of_negative(Floats x) { return scaled_exponential<0>(at_least(x, splat(-88))); }

// 2^n alone would overflow just before the result does.
HWY_INLINE Floats exponential(Floats x) {
  const Floats half = scaled_exponential<1>(at_most(at_least(x, splat(-87.3F)), splat(89)));
  return hn::Add(half, half);
}

HWY_INLINE Floats logarithm(Floats x) {
  const Floats finite = hn::IfThenElse(hn::Lt(x, splat(kInfinity)), hn::Log(kFloats, x), x);
  const Floats positive = hn::IfThenElse(hn::Eq(x, zeros()), splat(-kInfinity), finite);
  return hn::IfThenElse(hn::Lt(x, zeros()), splat(std::numeric_limits<float>::quiet_NaN()), positive);
}

HWY_INLINE Floats sigmoid(Floats x) { return hn::Div(splat(1), hn::Add(splat(1), exponential(hn::Neg(x)))); }

HWY_INLINE Floats softplus(Floats x) {
  return hn::Add(at_least(x, zeros()), hn::Log1p(kFloats, exponential_of_negative(hn::Neg(hn::Abs(x)))));
}

HWY_INLINE Floats hyperbolic_tangent(Floats x) {
  const Floats size = hn::Abs(x);
  const Floats near = hn::Mul(size, polynomial(hn::Mul(x, x), 1.F, -1.F / 3, 2.F / 15, -17.F / 315, 62.F / 2835));
  const Floats far = hn::Sub(splat(1), hn::Div(splat(2), hn::Add(exponential(hn::Add(size, size)), splat(1))));
  return hn::CopySignToAbs(hn::IfThenElse(hn::Lt(size, splat(0.3F)), near, far), x);
}

/// 1 - erf(t) for t >= 0, to 5e-8. The polynomial is a minimax fit of its logarithm up to 4, where it is 2e-8.
HWY_INLINE Floats error_complement(Floats t) {
  const Floats fit = polynomial(t, -1.12838125F, -0.63658309F, -0.102989137F, 0.019720871F, -6.47222216e-4F,
                                -1.02421443e-3F, 3.46599263e-4F, -5.12202969e-5F, 3.013168e-6F);
  return hn::IfThenZeroElse(hn::Gt(t, splat(4)), scaled_exponential<0>(hn::Mul(t, fit)));
}

HWY_INLINE Floats error_function(Floats x) {
  const Floats size = hn::Abs(x);
  const Floats series = polynomial(hn::Mul(x, x), 1.F, -1.F / 3, 1.F / 10, -1.F / 42, 1.F / 216, -1.F / 1320);
  const Floats near = hn::Mul(hn::Mul(size, splat(1.12837917F)), series);
  const Floats far = hn::Sub(splat(1), error_complement(size));
  return hn::CopySignToAbs(hn::IfThenElse(hn::Lt(size, splat(0.5F)), near, far), x);
}

HWY_INLINE Floats gelu(Floats x) {
  const Floats tail = hn::Mul(error_complement(hn::Mul(hn::Abs(x), splat(0.707106781F))), splat(0.5F));
  return hn::Mul(x, hn::IfThenElse(hn::Lt(x, zeros()), tail, hn::Sub(splat(1), tail)));
}

// (1 + tanh(u)) / 2 = sigmoid(2u)
HWY_INLINE Floats gelu_tanh(Floats x) {
  constexpr float kSlope = 2 * 0.797884561F;
  return hn::Mul(x, sigmoid(hn::Mul(x, polynomial(hn::Mul(x, x), kSlope, kSlope * 0.044715F))));
}

}  // namespace ingot::cpu::INGOT_ISA
INGOT_END_KERNELS;
