#include "graph/ops/pointwise_math.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace ingot {
namespace {

template <class T>
T real_function(Fn fn, T x, T y) {
  constexpr T kHalf = 0.5;
  // clang-format off
  switch (fn) {
    case Fn::kNeg: return -x;
    case Fn::kAbs: return std::abs(x);
    case Fn::kSign: return x > 0 ? 1 : x < 0 ? -1 : x;
    case Fn::kFloor: return std::floor(x);
    case Fn::kCeil: return std::ceil(x);
    case Fn::kRound: return std::nearbyint(x);
    case Fn::kSqrt: return std::sqrt(x);
    case Fn::kReciprocal: return 1 / x;
    case Fn::kExp: return std::exp(x);
    case Fn::kLog: return std::log(x);
    case Fn::kErf: return std::erf(x);
    case Fn::kSin: return std::sin(x);
    case Fn::kCos: return std::cos(x);
    case Fn::kTan: return std::tan(x);
    case Fn::kAsin: return std::asin(x);
    case Fn::kAcos: return std::acos(x);
    case Fn::kAtan: return std::atan(x);
    case Fn::kSinh: return std::sinh(x);
    case Fn::kCosh: return std::cosh(x);
    case Fn::kTanh: return std::tanh(x);
    case Fn::kAsinh: return std::asinh(x);
    case Fn::kAcosh: return std::acosh(x);
    case Fn::kAtanh: return std::atanh(x);
    case Fn::kSigmoid: return 1 / (1 + std::exp(-x));
    case Fn::kSoftplus: return std::max<T>(x, 0) + std::log1p(std::exp(-std::abs(x)));
    case Fn::kSilu: return x / (1 + std::exp(-x));
    case Fn::kGelu: return kHalf * x * std::erfc(-x / std::numbers::sqrt2_v<T>);
    case Fn::kGeluTanh: {
      constexpr T kRootOfTwoOverPi = std::numbers::sqrt2_v<T> * std::numbers::inv_sqrtpi_v<T>;
      return kHalf * x * (1 + std::tanh(kRootOfTwoOverPi * (x + static_cast<T>(0.044715) * x * x * x)));
    }
    case Fn::kIsNan: return std::isnan(x);
    case Fn::kPow: return std::pow(x, y);
    case Fn::kFmod: return std::fmod(x, y);
    case Fn::kMod: {
      const T rest = std::fmod(x, y);
      return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
    }
    case Fn::kEqual: return x == y;
    case Fn::kLess: return x < y;
    case Fn::kLessEqual: return x <= y;
    default: throw error(ErrorCode::kInternal, "internal error: {} is not defined for floats", fn);
  }
  // clang-format on
}

template <class T>
bool is_negative(T x) {
  return std::is_signed_v<T> && static_cast<std::int64_t>(x) < 0;
}

template <class T>
std::uint64_t integer_power(T base, T exponent) {
  const bool is_unit = base == 1 || (is_negative(base) && base + 1 == 0);
  if (is_negative(exponent) && !is_unit) return 0;
  std::uint64_t power = 1;
  auto factor = static_cast<std::uint64_t>(base);
  for (auto bits = static_cast<std::uint64_t>(exponent); bits != 0; bits >>= 1, factor *= factor) {
    if ((bits & 1U) != 0) power *= factor;
  }
  return power;
}

// Arithmetic is unsigned, where wrapping is defined.
template <class T>
std::uint64_t integer_function(Fn fn, T x, T y) {
  const auto u = static_cast<std::uint64_t>(x);
  const auto v = static_cast<std::uint64_t>(y);
  // The least integer divided by -1 would trap.
  const bool by_minus_one = is_negative(y) && v + 1 == 0;
  // clang-format off
  switch (fn) {
    case Fn::kNeg: return 0 - u;
    case Fn::kAbs: return is_negative(x) ? 0 - u : u;
    case Fn::kSign: return is_negative(x) ? ~std::uint64_t{0} : x != 0;
    case Fn::kFloor: case Fn::kCeil: case Fn::kRound: return u;
    case Fn::kRelu: return is_negative(x) ? 0 : u;
    case Fn::kIsNan: return 0;
    case Fn::kNot: return ~u;
    case Fn::kAdd: return u + v;
    case Fn::kSub: return u - v;
    case Fn::kMul: return u * v;
    case Fn::kDiv: return y == 0 ? 0 : by_minus_one ? 0 - u : static_cast<std::uint64_t>(x / y);
    case Fn::kPow: return integer_power(x, y);
    case Fn::kMax: return std::max(x, y);
    case Fn::kMin: return std::min(x, y);
    case Fn::kMod: case Fn::kFmod: {
      const T rest = y == 0 || by_minus_one ? 0 : x % y;
      return fn == Fn::kMod && rest != 0 && is_negative(rest) != is_negative(y) ? rest + y : rest;
    }
    case Fn::kPrelu: return is_negative(x) ? u * v : u;
    case Fn::kAnd: return u & v;
    case Fn::kOr: return u | v;
    case Fn::kXor: return u ^ v;
    case Fn::kShiftLeft: return v < 64 ? u << v : 0;
    case Fn::kShiftRight: return v < 64 ? x >> v : x >> 63 >> 1;
    case Fn::kEqual: return x == y;
    case Fn::kLess: return x < y;
    case Fn::kLessEqual: return x <= y;
    default: throw error(ErrorCode::kInternal, "internal error: {} is not defined for integers", fn);
  }
  // clang-format on
}

}  // namespace

template <class T>
void apply_run(Fn fn, const T* a, const T* b, T* out, std::int64_t count) {
  const auto each = [&](auto function) {
    for (std::int64_t i = 0; i < count; ++i) out[i] = static_cast<T>(function(a[i], b[i]));
  };
  if constexpr (std::is_integral_v<T>) {
    each([fn](T x, T y) { return integer_function(fn, x, y); });
  } else {
    // The common ones have loops of their own, which vectorise.
    // clang-format off
    switch (fn) {
      case Fn::kAdd: return each([](T x, T y) { return x + y; });
      case Fn::kSub: return each([](T x, T y) { return x - y; });
      case Fn::kMul: return each([](T x, T y) { return x * y; });
      case Fn::kDiv: return each([](T x, T y) { return x / y; });
      case Fn::kRelu: return each([](T x, T /*y*/) { return x < 0 ? 0 : x; });
      case Fn::kMax: return each([](T x, T y) { return x > y || std::isnan(x) ? x : y; });
      case Fn::kMin: return each([](T x, T y) { return x < y || std::isnan(x) ? x : y; });
      case Fn::kPrelu: return each([](T x, T y) { return x < 0 ? x * y : x; });
      default: return each([fn](T x, T y) { return real_function(fn, x, y); });
    }
    // clang-format on
  }
}

template void apply_run(Fn, const float*, const float*, float*, std::int64_t);
template void apply_run(Fn, const double*, const double*, double*, std::int64_t);
template void apply_run(Fn, const std::int64_t*, const std::int64_t*, std::int64_t*, std::int64_t);
template void apply_run(Fn, const std::uint64_t*, const std::uint64_t*, std::uint64_t*, std::int64_t);

}  // namespace ingot
