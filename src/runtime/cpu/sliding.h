#pragma once

#include <array>

#include "runtime/cpu/strided.h"

namespace ingot::cpu {

/// A window that slides over an image of up to three dimensions. Kernels read it through a table of pointers, which is
/// all the unfolding that a convolution gets.
class Sliding {
 public:
  struct Axis {
    Index in = 1;
    Index out = 1;
    Index size = 1;
    Index stride = 1;
    Index dilation = 1;
    Index pad = 0;
    Index pad_after = 0;
    Index in_stride = 0;  ///< In bytes.
  };

  /// `result` is the shape of the image that comes out.
  Sliding(const Window& window, const Strided& image, const Dims& result, const Bindings& bindings,
          bool transposed = false);

  /// Depth, height and width.
  const std::array<Axis, 3>& axes() const { return axes_; }
  Index taps() const { return axes_[0].size * axes_[1].size * axes_[2].size; }
  Index width() const { return axes_[2].out; }
  Index image_stride() const { return image_stride_; }

  /// Sets `table[tap * pixels.size() + pixel]` to the input pixel under that tap, or to `padding`.
  void fill(const std::byte* image, Range pixels, const std::byte* padding, const std::byte** table) const;

  /// For two dimensions: the lines that these lines of one image read.
  Range input_lines(Range lines) const;

 private:
  /// The input index under a tap, or a negative number.
  Index source(const Axis& axis, Index out, Index tap) const;

  std::array<Axis, 3> axes_;
  Index image_stride_;
  bool transposed_;
};

}  // namespace ingot::cpu
