#include "runtime/cpu/elements.h"

#include <cmath>

#include "base/float16.h"

namespace ingot::cpu {
namespace {

template <class Element, class Convert>
void read_as(const std::byte* from, Index stride, Index count, float* to, Convert convert) {
  for (Index i = 0; i < count; ++i) to[i] = convert(*reinterpret_cast<const Element*>(from + i * stride));
}

template <class Element>
void read_as(const std::byte* from, Index stride, Index count, float* to) {
  read_as<Element>(from, stride, count, to, [](Element x) { return static_cast<float>(x); });
}

template <class Convert>
void write_as(const float* from, Index count, std::byte* to, Index stride, Convert convert) {
  for (Index i = 0; i < count; ++i) *reinterpret_cast<decltype(convert(0))*>(to + i * stride) = convert(from[i]);
}

template <Fn kFn>
float scalar_function(float a, float b) {
  if constexpr (kFn == Fn::kSign) return a > 0 ? 1 : (a < 0 ? -1 : a);
  if constexpr (kFn == Fn::kSin) return std::sin(a);
  if constexpr (kFn == Fn::kCos) return std::cos(a);
  if constexpr (kFn == Fn::kTan) return std::tan(a);
  if constexpr (kFn == Fn::kAsin) return std::asin(a);
  if constexpr (kFn == Fn::kAcos) return std::acos(a);
  if constexpr (kFn == Fn::kAtan) return std::atan(a);
  if constexpr (kFn == Fn::kSinh) return std::sinh(a);
  if constexpr (kFn == Fn::kCosh) return std::cosh(a);
  if constexpr (kFn == Fn::kAsinh) return std::asinh(a);
  if constexpr (kFn == Fn::kAcosh) return std::acosh(a);
  if constexpr (kFn == Fn::kAtanh) return std::atanh(a);
  if constexpr (kFn == Fn::kIsNan) return std::isnan(a) ? 1 : 0;
  if constexpr (kFn == Fn::kNot) return 1 - a;
  if constexpr (kFn == Fn::kXor) return std::abs(a - b);
  if constexpr (kFn == Fn::kPow) return std::pow(a, b);
  if constexpr (kFn == Fn::kFmod) return std::fmod(a, b);
  if constexpr (kFn == Fn::kMod) {
    const float rest = std::fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
  }
}

template <Fn kFn>
void scalar_rows(const Operand* operands, Index rows, Index columns, float* out, Index out_stride) {
  const Operand a = operands[0];
  const Operand b = operands[kFn >= Fn::kAdd ? 1 : 0];
  for (Index row = 0; row < rows; ++row) {
    for (Index i = 0; i < columns; ++i) {
      out[row * out_stride + i] =
          scalar_function<kFn>(a.data[row * a.stride + (i & a.mask)], b.data[row * b.stride + (i & b.mask)]);
    }
  }
}

template <Fn... kFns>
PointwiseKernel scalar_kernel_among(Fn fn) {
  PointwiseKernel found = nullptr;
  ((found = fn == kFns ? &scalar_rows<kFns> : found), ...);
  return found;
}

}  // namespace

void read_floats(const Kernels& kernels, DType dtype, float scale, const std::byte* from, Index stride, Index count,
                 float* to) {
  if (scale != 0) {
    if (stride == 1) return kernels.dequantize(reinterpret_cast<const std::uint8_t*>(from), count, scale, to);
    return read_as<std::uint8_t>(from, stride, count, to,
                                 [&](int byte) { return static_cast<float>(byte - kQuantizedZero) * scale; });
  }
  // clang-format off
  switch (dtype) {
    case DType::kFloat32: return read_as<float>(from, stride, count, to);
    case DType::kFloat64: return read_as<double>(from, stride, count, to);
    case DType::kFloat16: return read_as<std::uint16_t>(from, stride, count, to, half_to_float);
    case DType::kBfloat16: return read_as<std::uint16_t>(from, stride, count, to, bfloat_to_float);
    case DType::kBool:
    case DType::kUint8: return read_as<std::uint8_t>(from, stride, count, to);
    case DType::kUint16: return read_as<std::uint16_t>(from, stride, count, to);
    case DType::kUint32: return read_as<std::uint32_t>(from, stride, count, to);
    case DType::kUint64: return read_as<std::uint64_t>(from, stride, count, to);
    case DType::kInt8: return read_as<std::int8_t>(from, stride, count, to);
    case DType::kInt16: return read_as<std::int16_t>(from, stride, count, to);
    case DType::kInt32: return read_as<std::int32_t>(from, stride, count, to);
    case DType::kInt64: return read_as<std::int64_t>(from, stride, count, to);
  }
  // clang-format on
}

void write_floats(const Kernels& kernels, DType dtype, float scale, const float* from, Index count, std::byte* to,
                  Index stride) {
  if (scale != 0) {
    if (stride == 1) return kernels.quantize(from, count, scale, reinterpret_cast<std::uint8_t*>(to));
    return write_as(from, count, to, stride, [&](float x) {
      const float steps = std::isnan(x) ? 0 : std::clamp(x / scale, -128.F, 127.F);
      return static_cast<std::uint8_t>(std::rint(steps) + kQuantizedZero);
    });
  }
  if (dtype == DType::kFloat16) return write_as(from, count, to, stride, float_to_half);
  if (dtype == DType::kBfloat16) return write_as(from, count, to, stride, float_to_bfloat);
  if (dtype == DType::kBool) return write_as(from, count, to, stride, [](float x) { return x != 0; });
  if (stride == kFloatBytes) {
    std::copy_n(from, count, reinterpret_cast<float*>(to));
  } else {
    write_as(from, count, to, stride, [](float x) { return x; });
  }
}

PointwiseKernel pointwise_kernel(const Kernels& kernels, Fn fn) {
  using enum Fn;
  if (fn == kAnd || fn == kOr) fn = fn == kAnd ? kMul : kMax;
  if (const PointwiseKernel vectorised = kernels.pointwise(fn)) return vectorised;
  const PointwiseKernel scalar = scalar_kernel_among<kSign, kSin, kCos, kTan, kAsin, kAcos, kAtan, kSinh, kCosh, kAsinh,
                                                     kAcosh, kAtanh, kIsNan, kNot, kXor, kPow, kFmod, kMod>(fn);
  ensure(scalar != nullptr, "a CPU program applies only functions of floats and booleans");
  return scalar;
}

}  // namespace ingot::cpu
