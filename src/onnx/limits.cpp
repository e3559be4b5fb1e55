#include "onnx/limits.h"

#include <algorithm>

#include "onnx/errors.h"

namespace ingot::onnx {

void require_within_limits(const Shape& shape) {
  if (shape.size() > kMaxRank) throw unsupported("a tensor has rank {}, past the limit of {}", shape.size(), kMaxRank);
  double elements = 1;
  for (const Extent& extent : shape) {
    if (extent.is_constant()) elements *= std::max(static_cast<double>(extent.constant()), 1.0);
  }
  if (elements > kMaxElements) throw unsupported("a tensor of shape {} passes the limit of 2^48 elements", shape);
}

}  // namespace ingot::onnx
