#pragma once

#include "runtime/cpu/strided.h"

namespace ingot::cpu {

/// A stack of weight matrices, and the order in which the matrix kernel reads them: for each matrix, for each panel
/// of columns, [tap][word][column]. For Winograd it is [position][word][column], or if compact [word][tap][column].
/// Quantised matrices are followed by each column's first sum and then its scale.
class WeightLayout {
 public:
  /// For a convolution or a matrix product.
  WeightLayout(const Step& step, const Kernels& kernels, const Bindings& bindings);
  /// For one matrix of floats, whose strides count bytes.
  WeightLayout(const Kernels& kernels, Index columns, Index column_stride, Index depth, Index depth_stride);

  Index matrices() const { return product_of(stack_); }
  Index columns() const { return columns_; }
  Index panels() const { return divide_up(columns_, panel_columns_); }
  Index taps() const { return taps_; }
  Index words() const { return words_; }  ///< For each tap.
  bool is_quantized() const { return column_scales_ != nullptr; }
  Range columns_of(Index panel) const { return Range{0, columns_}.from(panel * panel_columns_, panel_columns_); }
  Index width_of(Index panel) const { return pad_to(columns_of(panel).size(), lanes_); }

  Index bytes() const { return matrices() * matrix_bytes_; }
  Index panel_offset(Index matrix, Index panel) const {
    return matrix * matrix_bytes_ + panel * panel_columns_ * column_bytes_;
  }
  Index first_sums_offset(Index matrix, Index panel) const {
    return matrix * matrix_bytes_ + pad_to(columns_, lanes_) * column_bytes_ + panel * panel_columns_ * kFloatBytes;
  }
  Index scales_offset(Index matrix, Index panel) const {
    return first_sums_offset(matrix, panel) + pad_to(columns_, lanes_) * kFloatBytes;
  }

  /// `source` and `packed` are the beginnings of the whole stack.
  void pack(const std::byte* source, Index matrix, Index panel, std::byte* packed) const;

 private:
  void measure();
  void pack_floats(const std::byte* source, Index panel, float* packed) const;
  void pack_winograd(const std::byte* source, Index panel, float* packed) const;
  void pack_quantized(const std::byte* source, Index matrix, Index panel, std::byte* packed) const;

  Index lanes_;
  Index panel_columns_;
  Dims stack_;
  Dims stack_strides_;
  Index columns_ = 0;
  Index column_stride_ = 0;
  Dims depth_offsets_;  // For each tap, for each element.
  Index taps_ = 1;
  int winograd_ = 0;
  bool compact_ = false;
  WinogradKernels transforms_{};
  const float* column_scales_ = nullptr;
  float activation_scale_ = 0;
  int quantized_offset_ = 0;

  Index words_ = 0;
  Index column_bytes_ = 0;
  Index matrix_bytes_ = 0;
};

/// Depthwise weights [channel, window...] as the kernels read them.
Index depthwise_bytes(const Strided& weights);
void pack_depthwise(const Strided& weights, const std::byte* source, std::byte* packed);

}  // namespace ingot::cpu
