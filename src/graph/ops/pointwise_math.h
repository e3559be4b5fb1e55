#pragma once

#include <cstdint>

#include "graph/ops/pointwise.h"

namespace ingot {

/// out[i] = fn(a[i], b[i]), for float, double, int64 and uint64. A function of one operand ignores `b`, and truth is 1.
template <class T>
void apply_run(Fn fn, const T* a, const T* b, T* out, std::int64_t count);

}  // namespace ingot
