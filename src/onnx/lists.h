#pragma once

#include <vector>

#include "base/extent.h"
#include "ingot/tensor.h"

// Axes, shapes and small tensors as plain lists.
namespace ingot::onnx {

/// first, first + 1, ..., end - 1.
std::vector<int> axis_range(int first, int end);
/// The extents from `first` up to `end`.
Shape sub_shape(const Shape& shape, int first, int end);
Shape joined(Shape front, const Shape& back);
/// As in NumPy. Whether the shapes agree is left to the nodes that use the result.
Shape broadcast_shape(const Shape& a, const Shape& b);
Dims integers_of(const Tensor& tensor);
std::vector<float> reals_of(const Tensor& tensor);

template <class T>
Tensor tensor_of(DType dtype, const std::vector<T>& elements) {
  return Tensor::borrow(dtype, {std::ssize(elements)}, elements.data()).clone();
}

}  // namespace ingot::onnx
