#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>
#include <vector>

#include "ingot/tensor.h"

// Helpers for reference evaluation. Data moves by element size and is computed in one of four wide types, so that no
// operator is compiled for thirteen.

namespace ingot {

template <class T>
inline constexpr DType kDTypeOf = std::is_same_v<T, float>           ? DType::kFloat32
                                  : std::is_same_v<T, double>        ? DType::kFloat64
                                  : std::is_same_v<T, std::uint64_t> ? DType::kUint64
                                                                     : DType::kInt64;

/// Calls `body(T{})` with float, or with double if `dtype` is float64.
template <class Body>
void with_float_type(DType dtype, Body body) {
  dtype == DType::kFloat64 ? body(double{}) : body(float{});
}

/// Calls `body(T{})` with the one of float, double, int64 and uint64 that holds every value of `dtype`.
template <class Body>
void with_wide_type(DType dtype, Body body) {
  if (is_float(dtype)) return with_float_type(dtype, body);
  dtype == DType::kUint64 ? body(std::uint64_t{}) : body(std::int64_t{});
}

/// Calls `body(T{})` with the unsigned integer that is as large as an element of `dtype`.
template <class Body>
void with_bits_type(DType dtype, Body body) {
  switch (size_of(dtype)) {
    case 1:
      return body(std::uint8_t{});
    case 2:
      return body(std::uint16_t{});
    case 4:
      return body(std::uint32_t{});
    default:
      return body(std::uint64_t{});
  }
}

/// The greatest value of `dtype`, or infinity, in its wide type.
template <class T>
T highest_of(DType dtype) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::numeric_limits<T>::infinity();
  } else {
    const int unused_bits = 64 - 8 * size_of(dtype) + (is_signed(dtype) ? 1 : 0);
    return dtype == DType::kBool ? 1 : static_cast<T>(UINT64_MAX >> unused_bits);
  }
}

template <class T>
T lowest_of(DType dtype) {
  return is_signed(dtype) ? -highest_of<T>(dtype) - 1 : 0;
}

/// A dense tensor seen as [outer, extent, inner] around one axis.
struct AxisSplit {
  std::int64_t outer, extent, inner;
};
AxisSplit split_at(const Dims& dims, int axis);

/// In elements.
Dims row_major_strides(const Dims& dims);
/// The strides that read a dense tensor of `dims` as if it were broadcast to `rank` axes.
Dims broadcast_strides(const Dims& dims, int rank);
/// Steps `index` in row-major order, and returns false when it has gone round to all zeros.
bool next_index(Dims& index, const Dims& dims);
/// The sum of index times stride.
std::int64_t offset_of(const Dims& index, const Dims& strides);

/// Drops axes of extent 1 and joins neighbours that every list of strides walks as one. At least one axis remains.
void merge_axes(Dims& dims, const std::vector<Dims*>& strides);

/// A dense tensor of `dims`, whose element at `index` is element `offset + offset_of(index, strides)` of `source`.
Tensor strided_copy(const Tensor& source, const Dims& dims, const Dims& strides, std::int64_t offset = 0);
// These two share the elements when none has to move.
Tensor broadcast_to(const Tensor& source, const Dims& dims);
Tensor transposed(const Tensor& source, const std::vector<int>& order);
/// The slices at `positions` along `axis`. A negative position stands for a slice of `fill`, or else of zeros.
Tensor take_along(const Tensor& source, int axis, const Dims& positions, const Tensor& fill = {});
/// Every element is `value`, converted as by Cast.
Tensor filled(DType dtype, const Dims& dims, double value);

}  // namespace ingot
