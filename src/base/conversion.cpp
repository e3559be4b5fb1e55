// Conversions between element types. The 16-bit ones are here so that the loops can inline and vectorise them.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/error.h"
#include "base/float16.h"
#include "ingot/tensor.h"

namespace ingot {

std::uint16_t float_to_half(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t magnitude = bits & 0x7FFFFFFFU;
  // At 0.5 a float's last place is 2^-24, the step between subnormal halves, so the addition does the rounding.
  const std::uint32_t subnormal = std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3F000000U;
  const std::uint32_t normal = (magnitude - (112U << 23) + 0xFFFU + ((magnitude >> 13) & 1U)) >> 13;
  std::uint32_t half = magnitude < (113U << 23) ? subnormal : std::min(normal, 0x7C00U);
  half = magnitude > 0x7F800000U ? 0x7E00U : half;
  return static_cast<std::uint16_t>(half | ((bits >> 16) & 0x8000U));
}

float half_to_float(std::uint16_t bits) {
  const std::uint32_t magnitude = bits & 0x7FFFU;
  const auto subnormal = std::bit_cast<std::uint32_t>(static_cast<float>(static_cast<int>(magnitude)) * 0x1p-24F);
  const std::uint32_t normal = (magnitude << 13) + (magnitude >= 0x7C00U ? 224U << 23 : 112U << 23);
  return std::bit_cast<float>((magnitude < 0x400U ? subnormal : normal) | ((bits & 0x8000U) << 16));
}

std::uint16_t float_to_bfloat(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const bool is_nan = (bits & 0x7FFFFFFFU) > 0x7F800000U;
  return static_cast<std::uint16_t>((is_nan ? bits | 0x400000U : bits + 0x7FFFU + ((bits >> 16) & 1U)) >> 16);
}

float bfloat_to_float(std::uint16_t bits) { return std::bit_cast<float>(static_cast<std::uint32_t>(bits) << 16); }

namespace {

// Elements go through memcpy because tensors in a mapped model need not be aligned.
template <class From, class To, class Convert>
void convert_run(const void* from, void* to, std::int64_t count, Convert convert) {
  for (std::int64_t i = 0; i < count; ++i) {
    From element;
    std::memcpy(&element, static_cast<const char*>(from) + i * sizeof(From), sizeof(From));
    static_cast<To*>(to)[i] = static_cast<To>(convert(element));
  }
}

constexpr auto kUnchanged = [](auto value) { return value; };

// Rounds to odd, so that rounding again to 16 bits gives what a single rounding would.
template <class Wide>
float toward_16_bits(Wide value) {
  const auto nearest = static_cast<float>(value);
  if constexpr (!std::is_same_v<Wide, float>) {
    const auto exact = static_cast<double>(value);
    if (nearest != exact && !std::isnan(exact) && (std::bit_cast<std::uint32_t>(nearest) & 1U) == 0) {
      return std::nextafter(nearest, exact > nearest ? INFINITY : -INFINITY);
    }
  }
  return nearest;
}

// Floats truncate and saturate at the limits of `Limit`, and NaN is zero. The caller's cast then wraps.
template <class Limit, class Wide>
auto toward_integer(Wide value) {
  if constexpr (std::is_floating_point_v<Wide>) {
    using Limits = std::numeric_limits<Limit>;
    if (value >= static_cast<Wide>(Limits::max())) return Limits::max();
    if (value <= static_cast<Wide>(Limits::min())) return Limits::min();
    return std::isnan(value) ? Limit{0} : static_cast<Limit>(value);
  } else {
    return value;
  }
}

template <class Wide>
void store_run(const void* from, DType dtype, void* to, std::int64_t count) {
  const auto small = [](Wide value) { return toward_integer<std::int32_t>(value); };
  switch (dtype) {
    case DType::kFloat32:
      return convert_run<Wide, float>(from, to, count, kUnchanged);
    case DType::kFloat64:
      return convert_run<Wide, double>(from, to, count, kUnchanged);
    case DType::kFloat16:
      return convert_run<Wide, std::uint16_t>(from, to, count, [](Wide v) { return float_to_half(toward_16_bits(v)); });
    case DType::kBfloat16:
      return convert_run<Wide, std::uint16_t>(from, to, count,
                                              [](Wide v) { return float_to_bfloat(toward_16_bits(v)); });
    case DType::kBool:
      return convert_run<Wide, std::uint8_t>(from, to, count, [](Wide v) { return v != 0; });
    case DType::kInt8:
    case DType::kUint8:
      return convert_run<Wide, std::uint8_t>(from, to, count, small);
    case DType::kInt16:
    case DType::kUint16:
      return convert_run<Wide, std::uint16_t>(from, to, count, small);
    case DType::kInt32:
      return convert_run<Wide, std::uint32_t>(from, to, count, small);
    case DType::kUint32:
      return convert_run<Wide, std::uint32_t>(from, to, count, [](Wide v) { return toward_integer<std::uint32_t>(v); });
    case DType::kInt64:
      return convert_run<Wide, std::int64_t>(from, to, count, [](Wide v) { return toward_integer<std::int64_t>(v); });
    case DType::kUint64:
      return convert_run<Wide, std::uint64_t>(from, to, count, [](Wide v) { return toward_integer<std::uint64_t>(v); });
  }
}

constexpr std::int64_t kRunLength = 1024;

template <class From, class Wide, class Widen>
void widen_and_store(const void* from, DType dtype, void* to, std::int64_t count, Widen widen) {
  std::array<Wide, kRunLength> wide;
  convert_run<From, Wide>(from, wide.data(), count, widen);
  store_run<Wide>(wide.data(), dtype, to, count);
}

// At most kRunLength elements.
void convert_elements(DType source, const void* from, DType dtype, void* to, std::int64_t count) {
  switch (source) {
    case DType::kFloat32:
      return store_run<float>(from, dtype, to, count);
    case DType::kFloat64:
      return store_run<double>(from, dtype, to, count);
    case DType::kInt64:
      return store_run<std::int64_t>(from, dtype, to, count);
    case DType::kUint64:
      return store_run<std::uint64_t>(from, dtype, to, count);
    case DType::kFloat16:
      return widen_and_store<std::uint16_t, float>(from, dtype, to, count, [](auto v) { return half_to_float(v); });
    case DType::kBfloat16:
      return widen_and_store<std::uint16_t, float>(from, dtype, to, count, [](auto v) { return bfloat_to_float(v); });
    case DType::kBool:
      return widen_and_store<std::uint8_t, std::int64_t>(from, dtype, to, count, [](auto v) { return v != 0; });
    case DType::kUint8:
      return widen_and_store<std::uint8_t, std::int64_t>(from, dtype, to, count, kUnchanged);
    case DType::kInt8:
      return widen_and_store<std::int8_t, std::int64_t>(from, dtype, to, count, kUnchanged);
    case DType::kUint16:
      return widen_and_store<std::uint16_t, std::int64_t>(from, dtype, to, count, kUnchanged);
    case DType::kInt16:
      return widen_and_store<std::int16_t, std::int64_t>(from, dtype, to, count, kUnchanged);
    case DType::kUint32:
      return widen_and_store<std::uint32_t, std::int64_t>(from, dtype, to, count, kUnchanged);
    case DType::kInt32:
      return widen_and_store<std::int32_t, std::int64_t>(from, dtype, to, count, kUnchanged);
  }
}

void read_element(const Tensor& tensor, std::int64_t index, DType dtype, void* to) {
  if (index < 0 || index >= tensor.size()) {
    throw error(ErrorCode::kInvalidArgument, "a tensor of shape {} has no element {}", tensor.dims(), index);
  }
  convert_elements(tensor.dtype(), static_cast<const char*>(tensor.data()) + index * size_of(tensor.dtype()), dtype, to,
                   1);
}

}  // namespace

Tensor Tensor::converted(DType dtype) const {
  if (dtype == dtype_ || !defined_) return *this;
  Tensor result(dtype, dims_);
  for (std::int64_t first = 0; first < size_; first += kRunLength) {
    convert_elements(dtype_, static_cast<const char*>(data_) + first * size_of(dtype_), dtype,
                     static_cast<char*>(result.data()) + first * size_of(dtype), std::min(kRunLength, size_ - first));
  }
  return result;
}

double Tensor::number_at(std::int64_t index) const {
  double number = 0;
  read_element(*this, index, DType::kFloat64, &number);
  return number;
}

std::int64_t Tensor::integer_at(std::int64_t index) const {
  std::int64_t integer = 0;
  read_element(*this, index, DType::kInt64, &integer);
  return integer;
}

}  // namespace ingot
