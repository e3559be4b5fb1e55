// The pointwise functions, named as the graph names them. The source that includes this has defined `kFastMath`: an
// engine of reduced precision takes approximations whose error, about 1e-6, its rounding dwarfs, except in a
// kernel whose quotients are rounded to whole numbers or compared.
#pragma once

#include "access.cuh"

template <class T>
constexpr bool kIsFloat = kSame<T, float> || kSame<T, double>;
template <class T>
constexpr bool kIsSigned = static_cast<T>(-1) < static_cast<T>(0);
template <class T>
constexpr bool kApproximates = kFastMath&& kSame<T, float>;

constexpr float kLog2E = 1.4426950408889634F;

template <class T>
INGOT_DEVICE T lowest() {
  if constexpr (kIsFloat<T>) return float_from_bits(0xff800000U);
  return kIsSigned<T> ? static_cast<T>(u64{1} << (8 * sizeof(T) - 1)) : T{0};
}
template <class T>
INGOT_DEVICE T highest() {
  if constexpr (kIsFloat<T>) {
    return float_from_bits(0x7f800000U);
  } else {
    return static_cast<T>(~static_cast<u64>(lowest<T>()));
  }
}

namespace fn {

#define INGOT_FROM_LIBRARY(name, library)                      \
  INGOT_DEVICE float name(float x) { return ::library##f(x); } \
  INGOT_DEVICE double name(double x) { return ::library(x); }

INGOT_FROM_LIBRARY(floor, floor)
INGOT_FROM_LIBRARY(ceil, ceil)
INGOT_FROM_LIBRARY(round, rint)
INGOT_FROM_LIBRARY(log, log)
INGOT_FROM_LIBRARY(erf, erf)
INGOT_FROM_LIBRARY(sin, sin)
INGOT_FROM_LIBRARY(cos, cos)
INGOT_FROM_LIBRARY(tan, tan)
INGOT_FROM_LIBRARY(asin, asin)
INGOT_FROM_LIBRARY(acos, acos)
INGOT_FROM_LIBRARY(atan, atan)
INGOT_FROM_LIBRARY(sinh, sinh)
INGOT_FROM_LIBRARY(cosh, cosh)
INGOT_FROM_LIBRARY(tanh, tanh)
INGOT_FROM_LIBRARY(asinh, asinh)
INGOT_FROM_LIBRARY(acosh, acosh)
INGOT_FROM_LIBRARY(atanh, atanh)
INGOT_FROM_LIBRARY(log1p, log1p)
INGOT_FROM_LIBRARY(erfc, erfc)

INGOT_DEVICE float sqrt(float x) { return kFastMath ? fast_sqrt(x) : ::sqrtf(x); }
INGOT_DEVICE double sqrt(double x) { return ::sqrt(x); }
INGOT_DEVICE float exp(float x) { return kFastMath ? fast_exp2(x * kLog2E) : ::expf(x); }
INGOT_DEVICE double exp(double x) { return ::exp(x); }

// Integers wrap, which C++ promises only of unsigned ones.
#define INGOT_WRAPPING(name, symbol)                                         \
  template <class T>                                                         \
  INGOT_DEVICE T name(T a, T b) {                                            \
    if constexpr (kIsFloat<T>) {                                             \
      return a symbol b;                                                     \
    } else {                                                                 \
      return static_cast<T>(static_cast<u64>(a) symbol static_cast<u64>(b)); \
    }                                                                        \
  }

INGOT_WRAPPING(add, +)
INGOT_WRAPPING(sub, -)
INGOT_WRAPPING(mul, *)

template <class T>
INGOT_DEVICE T neg(T x) {
  if constexpr (kIsFloat<T>) return -x;
  return sub(T{0}, x);
}

template <class T>
INGOT_DEVICE T abs(T x) {
  if constexpr (kSame<T, float>) return ::fabsf(x);
  if constexpr (kSame<T, double>) return ::fabs(x);
  return x < T{0} ? neg(x) : x;
}

template <class T>
INGOT_DEVICE T sign(T x) {
  return x > T{0} ? T{1} : x < T{0} ? static_cast<T>(-1) : x;
}

template <class T>
INGOT_DEVICE T div(T a, T b) {
  if constexpr (kApproximates<T>) {
    return a * fast_reciprocal(b);
  } else if constexpr (kIsFloat<T>) {
    return a / b;
  } else {
    if (kIsSigned<T> && b == static_cast<T>(-1)) return neg(a);
    return b == 0 ? T{0} : static_cast<T>(a / b);
  }
}

template <class T>
INGOT_DEVICE T reciprocal(T x) {
  return div(T{1}, x);
}

template <class T>
INGOT_DEVICE T fmod(T a, T b) {
  if constexpr (kSame<T, float>) {
    return ::fmodf(a, b);
  } else if constexpr (kSame<T, double>) {
    return ::fmod(a, b);
  } else {
    return b == 0 ? T{0} : sub(a, mul(div(a, b), b));
  }
}

template <class T>
INGOT_DEVICE T mod(T a, T b) {
  const T rest = fmod(a, b);
  return rest != T{0} && (rest < T{0}) != (b < T{0}) ? add(rest, b) : rest;
}

template <class T>
INGOT_DEVICE T pow(T base, T exponent) {
  if constexpr (kSame<T, float>) {
    return exponent == 2 ? base * base : exponent == 3 ? base * base * base : ::powf(base, exponent);
  } else if constexpr (kSame<T, double>) {
    return ::pow(base, exponent);
  } else {
    if (exponent < T{0}) return abs(base) != 1 ? T{0} : (exponent & 1) != 0 ? base : T{1};
    T result = 1;
    for (; exponent != 0; exponent >>= 1, base = mul(base, base)) {
      if ((exponent & 1) != 0) result = mul(result, base);
    }
    return result;
  }
}

template <class T>
INGOT_DEVICE T max(T a, T b) {
  if constexpr (kSame<T, float>) return max_or_nan(a, b);
  return a > b || a != a ? a : b;
}

template <class T>
INGOT_DEVICE T min(T a, T b) {
  if constexpr (kSame<T, float>) return min_or_nan(a, b);
  return a < b || a != a ? a : b;
}

template <class T>
INGOT_DEVICE T relu(T x) {
  return max(x, T{0});
}

template <class T>
INGOT_DEVICE T prelu(T x, T slope) {
  return x < T{0} ? mul(x, slope) : x;
}

template <class T>
INGOT_DEVICE T sigmoid(T x) {
  return reciprocal(1 + exp(-x));
}

template <class T>
INGOT_DEVICE T silu(T x) {
  return x * sigmoid(x);
}

template <class T>
INGOT_DEVICE T softplus(T x) {
  return relu(x) + log1p(exp(-abs(x)));
}

template <class T>
INGOT_DEVICE T gelu(T x) {
  if constexpr (kApproximates<T>) {
    // gelu(x) = relu(x) - t P(-t) with t = |x|. This minimax fit of log2 P(-t) is off by 6e-7 at most in the result.
    const float t = abs(x);
    float tail = -4.927187110e-4F;
    tail = tail * t + 7.230892312e-3F;
    tail = tail * t - 5.222345516e-2F;
    tail = tail * t - 4.595241845e-1F;
    tail = tail * t - 1.151018620F;
    tail = tail * t - 1.000003219F;
    return relu(x) - t * fast_exp2(tail);
  }
  return T{0.5} * x * erfc(x * static_cast<T>(-0.7071067811865476));
}

template <class T>
INGOT_DEVICE T gelu_tanh(T x) {
  // (1 + tanh(u)) / 2 = sigmoid(2u).
  return x * sigmoid(static_cast<T>(1.5957691216057308) * (x + static_cast<T>(0.044715) * x * x * x));
}

template <class T>
INGOT_DEVICE bool is_nan(T x) {
  return x != x;
}

template <class T>
INGOT_DEVICE T not_(T x) {
  if constexpr (kSame<T, bool>) {
    return !x;
  } else {
    return static_cast<T>(~x);
  }
}

#define INGOT_OPERATOR(name, Result, symbol) \
  template <class T>                         \
  INGOT_DEVICE Result name(T a, T b) {       \
    return static_cast<Result>(a symbol b);  \
  }

INGOT_OPERATOR(and_, T, &)
INGOT_OPERATOR(or_, T, |)
INGOT_OPERATOR(xor_, T, ^)
INGOT_OPERATOR(equal, bool, ==)
INGOT_OPERATOR(less, bool, <)
INGOT_OPERATOR(less_equal, bool, <=)

template <class T>
INGOT_DEVICE T shift_left(T x, T bits) {
  return static_cast<u64>(bits) >= 8 * sizeof(T) ? T{0} : static_cast<T>(static_cast<u64>(x) << bits);
}

template <class T>
INGOT_DEVICE T shift_right(T x, T bits) {
  if (static_cast<u64>(bits) >= 8 * sizeof(T)) return x < T{0} ? static_cast<T>(-1) : T{0};
  return static_cast<T>(x >> bits);
}

template <class T>
INGOT_DEVICE T select(bool condition, T a, T b) {
  return condition ? a : b;
}

/// ONNX's Cast. The 16-bit floats are computed as floats, so casting to one only rounds.
template <class To, class From>
INGOT_DEVICE auto cast(From x) {
  if constexpr (kSame<To, f16> || kSame<To, bf16>) {
    return widen(narrow<To>(static_cast<float>(x)));
  } else if constexpr (kSame<To, bool>) {
    return x != From{0};
  } else if constexpr (kIsFloat<From> && !kIsFloat<To> && !kSame<To, u64>) {
    return static_cast<To>(static_cast<i64>(x));
  } else {
    return static_cast<To>(x);
  }
}

}  // namespace fn
