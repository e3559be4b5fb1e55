#pragma once

#include "ingot/tensor.h"

namespace ingot {

/// How far `actual` is from `expected`, as docs/precision.md defines it: the relative L2 error of the whole tensor, or
/// of a set of channels that are much smaller than the others if that is worse. For integers and bools it is the share
/// of elements that differ. Another shape, or a NaN or an infinity that was not expected, gives infinity.
double deviation(const Tensor& actual, const Tensor& expected);

}  // namespace ingot
