#pragma once

#include <vector>

#include "runtime/cpu/operation.h"

namespace ingot::cpu {

/// A step's instructions for known extents. They run one after another on a tile that stays in the first-level cache,
/// so interpreting them costs one call for each instruction and thousand elements.
class Program {
 public:
  struct Code {
    Instruction::Kind kind = Instruction::Kind::kApply;
    std::vector<int> operands;
    Fn fn = Fn::kAdd;
    Combine combine = Combine::kReplace;
    Storage storage;
    float number = 0;
    Strided access;  ///< Its strides go with the program's `shape()`.
    PointwiseKernel kernel = nullptr;
    int slot = -1;         ///< The piece of scratch memory for its result.
    int destination = -1;  ///< A store that it writes straight to.
  };

  /// With `keeps_columns`, rows and columns are those of the step's shape. Otherwise they are whatever is fastest.
  Program(const Step& step, const Setting& setting, bool keeps_columns);

  const Dims& shape() const { return shape_; }
  Index rows() const { return rows_; }
  Index columns() const { return shape_.back(); }
  const std::vector<Code>& code() const { return code_; }
  Index scratch_bytes() const;

  /// Makes the result of this instruction the anchor, for a kernel that works it out itself.
  void begin_at(int position);

  /// `anchor` points at the first of these rows and columns.
  void run(Frame frame, Range rows, Range columns, Operand anchor, std::byte* scratch) const;

  /// Whether it is a run of floats in each row.
  bool is_plain(const Strided& access) const;

 private:
  struct Tile;

  void assign_slots();
  std::byte* address(const Strided& access, const Tile& tile) const;
  Operand load(const Code& code, const Tile& tile) const;
  Operand round(const Code& code, const Operand& in, const Tile& tile) const;
  void store(const Code& code, const Operand& in, const Tile& tile) const;

  const Kernels* kernels_;
  Dims shape_;
  Index rows_ = 0;
  std::vector<Code> code_;
  std::vector<int> live_;
  int slots_ = 0;
};

}  // namespace ingot::cpu
