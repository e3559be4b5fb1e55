#include "onnx/lists.h"

#include <algorithm>
#include <numeric>

#include "onnx/errors.h"

namespace ingot::onnx {

std::vector<int> axis_range(int first, int end) {
  std::vector<int> axes(std::max(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Shape sub_shape(const Shape& shape, int first, int end) {
  if (first < 0 || first > end || end > std::ssize(shape)) {
    throw invalid("an operand of shape {} has too few axes", shape);
  }
  return {shape.begin() + first, shape.begin() + end};
}

Shape joined(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Shape broadcast_shape(const Shape& a, const Shape& b) {
  const std::size_t rank = std::max(a.size(), b.size());
  Shape result = joined(Shape(rank - b.size(), 1), b);
  for (std::size_t i = 0; i < a.size(); ++i) {
    Extent& extent = result[rank - a.size() + i];
    if (extent == 1) extent = a[i];
  }
  return result;
}

Dims integers_of(const Tensor& tensor) {
  Dims values(tensor.size());
  for (std::int64_t i = 0; i < tensor.size(); ++i) values[i] = tensor.integer_at(i);
  return values;
}

std::vector<float> reals_of(const Tensor& tensor) {
  std::vector<float> values(tensor.size());
  for (std::int64_t i = 0; i < tensor.size(); ++i) values[i] = static_cast<float>(tensor.number_at(i));
  return values;
}

}  // namespace ingot::onnx
