#include "targets/cuda/lowering/product.h"

namespace ingot::cuda {

TensorMap tile_map(KernelWriter& kernel, const Matrices& operand, int box_rows, int row_bytes) {
  const int bytes = size_of(operand.place.storage.dtype);
  const Space space = operand.space();
  const Extent row_stride = space.extent(1) == 1 ? space.extent(2) : operand.place.layout.stride(operand.rows).value();
  const Extent batch_stride = operand.place.layout.stride(operand.batch).value();
  const bool batched = space.extent(0) != 1 && batch_stride != 0;
  TensorMap map{
      kernel.address(operand.place), bytes, {space.extent(2), space.extent(1), batched ? space.extent(0) : 1}};
  map.strides_bytes = {row_stride * bytes, (batched ? batch_stride : row_stride * space.extent(1)) * bytes};
  map.box = {row_bytes / bytes, box_rows, 1};
  map.steps = {1, 1, 1};
  map.swizzle_bytes = row_bytes;
  return map;
}

TensorMap image_map(KernelWriter& kernel, const Place& image, int row_bytes) {
  const int bytes = size_of(image.storage.dtype);
  const Shape shape = image.layout.shape();
  TensorMap map{kernel.address(image), bytes, {shape[1], shape[3], shape[2], shape[0]}};
  Extent dense_stride = shape[1];
  for (const int axis : {3, 2, 0}) {
    const Extent stride = shape[axis] == 1 ? dense_stride : image.layout.stride({axis}).value();
    map.strides_bytes.push_back(stride * bytes);
    dense_stride = stride * shape[axis];
  }
  map.steps = {1, 1, 1, 1};
  map.swizzle_bytes = row_bytes;
  return map;
}

}  // namespace ingot::cuda
