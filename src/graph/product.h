#pragma once

#include <cstdint>

#include "graph/loops.h"

namespace ingot {

/// Row-major elements, whose rows lie `pitch` elements apart.
template <class T>
struct Rows {
  T* data;
  std::int64_t pitch;
};

/// c [m, n] = a [m, k] times b [k, n], for float, double and uint64.
template <class T>
void multiply_matrices(std::int64_t m, std::int64_t n, std::int64_t k, Rows<const T> a, Rows<const T> b, Rows<T> c);

/// Calls `body(T{})` with the type in which products of `dtype` are summed. Integers wrap, so their sign is immaterial.
template <class Body>
void with_product_type(DType dtype, Body body) {
  is_float(dtype) ? with_float_type(dtype, body) : body(std::uint64_t{});
}

}  // namespace ingot
