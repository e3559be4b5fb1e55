#pragma once

#include "targets/cuda/lowering/site.h"

namespace ingot::cuda {

/// The constant second operand of a convolution or matrix product, seen as [batch, column, tap, channel], with what
/// narrowing it takes. A batch is a group of a convolution.
class Weights {
 public:
  /// Nothing if the operand is not constant, or is a stack of matrices that is broadcast in part.
  static std::optional<Weights> of(const Site& site);

  std::int64_t batches() const { return extents_[0]; }
  /// What undoes the narrowing, for sums whose other operand was divided by `other_scale`.
  Rescale rescale(float other_scale = 1) const;

  /// Packs as [batch, column, tap, channel], with `channels` in each tap and the columns interleaved in whole groups of
  /// 32 (see kernels/fragments.cuh). The place is [batch, column, depth].
  Place pack_for_fragments(Tactic& tactic, std::int64_t channels) const;
  /// Packs as [tap, channel, batch, column]. The place is [batch and column, channel, tap].
  Place pack_columns_innermost(Tactic& tactic) const;
  /// Packs as [tap / 4, interleaved column, tap % 4, channel], with four channels, for kernels/stem.cuh.
  Place pack_for_stem(Tactic& tactic, std::int64_t packed_columns) const;

 private:
  struct Axis {
    std::int64_t extent, source_stride, target_stride, scale_stride;
  };
  struct Block {
    std::vector<Axis> axes;
    std::int64_t source_offset = 0, target_offset = 0, scale_offset = 0;
  };

  Axis axis(int which, std::int64_t target_stride) const;
  /// Adds the columns to a block of the other axes, interleaved `target_stride` apart.
  std::vector<Block> with_interleaved_columns(const Block& block, std::int64_t target_stride) const;
  Place add(Tactic& tactic, const Shape& shape, const std::vector<Block>& blocks) const;

  std::string name_;
  Tensor source_;
  Storage storage_;
  Dims extents_, strides_, scale_strides_;
  /// One for all the weights, or one for each column.
  std::vector<float> scales_;
  Dims scale_dims_;
};

}  // namespace ingot::cuda
