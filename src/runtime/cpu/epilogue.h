#pragma once

#include <optional>

#include "runtime/cpu/program.h"

namespace ingot::cpu {

/// What follows a heavy kernel. The kernel does in registers as much of the program as a `Sink` can express, which is
/// usually all of it. Otherwise it leaves a block in staging memory, where the rest runs while the block is cached.
class Epilogue {
 public:
  /// `quantized` says whether the kernel can read and write quantised elements.
  Epilogue(const Step& step, const Setting& setting, bool quantized = false);

  bool is_staged() const { return !out_.has_value(); }
  Index scratch_bytes() const { return is_staged() ? program_.scratch_bytes() : 0; }

  /// For a block that begins at this row and column.
  Sink sink(Frame frame, Index row, Index column, float* staging, Index staging_stride) const;

  /// Call it once the kernel has filled that sink.
  void finish(Frame frame, Range rows, Range columns, const float* staging, Index staging_stride,
              std::byte* scratch) const {
    if (is_staged()) program_.run(frame, rows, columns, {staging, staging_stride}, scratch);
  }

 private:
  /// Rows a fixed distance apart, each contiguous.
  struct Matrix {
    int buffer = 0;
    Index offset = 0;
    Index stride = 0;
    float scale = 0;

    std::byte* at(Frame frame, Index row, Index column) const {
      return frame[buffer] + offset + row * stride + column * (scale != 0 ? 1 : kFloatBytes);
    }
  };

  std::optional<Matrix> as_matrix(const Strided& access, bool quantized) const;
  bool absorb(const Program::Code& user, int result, const Setting& setting, bool quantized);

  Program program_;
  Sink activation_;
  std::optional<Matrix> bias_;
  std::optional<Matrix> addend_;
  std::optional<Matrix> out_;
};

}  // namespace ingot::cpu
