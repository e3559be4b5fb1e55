#include "runtime/cpu/sliding.h"

namespace ingot::cpu {

Sliding::Sliding(const Window& window, const Strided& image, const Dims& result, const Bindings& bindings,
                 bool transposed)
    : image_stride_(image.strides[0]), transposed_(transposed) {
  for (int i = 0; i < window.rank(); ++i) {
    axes_[axes_.size() - window.rank() + i] = {image.shape[i + 1],
                                               result[i + 1],
                                               window.size[i],
                                               window.stride[i],
                                               window.dilation[i],
                                               window.pad_before[i].evaluate(bindings),
                                               window.pad_after[i].evaluate(bindings),
                                               image.strides[i + 1]};
  }
}

inline Index Sliding::source(const Axis& axis, Index out, Index tap) const {
  Index in = out * axis.stride + tap * axis.dilation - axis.pad;
  if (transposed_) {
    const Index spread = out + axis.pad - tap * axis.dilation;
    in = spread % axis.stride == 0 ? spread / axis.stride : -1;
  }
  return in < axis.in ? in : -1;
}

void Sliding::fill(const std::byte* image, Range pixels, const std::byte* padding, const std::byte** table) const {
  const auto [depth, height, width] = axes_;
  for (Index pixel = pixels.begin; pixel < pixels.end;) {
    const Index line = pixel / width.out;
    const Index plane = line / height.out;
    const Range run = Range{0, width.out}.from(pixel % width.out, pixels.end - pixel);
    const std::byte* volume = image + plane / depth.out * image_stride_;
    const std::byte** entries = table + (pixel - pixels.begin);
    for (Index tap_z = 0; tap_z < depth.size; ++tap_z) {
      const Index z = source(depth, plane % depth.out, tap_z);
      for (Index tap_y = 0; tap_y < height.size; ++tap_y) {
        const Index y = source(height, line % height.out, tap_y);
        const std::byte* from = volume + z * depth.in_stride + y * height.in_stride;
        for (Index tap_x = 0; tap_x < width.size; ++tap_x, entries += pixels.size()) {
          for (Index i = 0; i < run.size(); ++i) {
            const Index x = source(width, run.begin + i, tap_x);
            entries[i] = (z | y | x) < 0 ? padding : from + x * width.in_stride;
          }
        }
      }
    }
    pixel += run.size();
  }
}

Range Sliding::input_lines(Range lines) const {
  const Axis& height = axes_[1];
  const Index image = lines.begin / height.out;
  const Index first = (lines.begin - image * height.out) * height.stride - height.pad;
  const Index end = first + (lines.size() - 1) * height.stride + (height.size - 1) * height.dilation + 1;
  return {image * height.in + std::clamp<Index>(first, 0, height.in),
          image * height.in + std::clamp<Index>(end, 0, height.in)};
}

}  // namespace ingot::cpu
