#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.h"

namespace ingot {

/// What a type rule knows of its operands, and how it states what it needs of them. Every `require_` throws
/// kInvalidModel, naming the operator and its operands, when the need cannot be met.
class Inference {
 public:
  /// Fresh symbols are numbered from `first_symbol`.
  Inference(std::string_view op_name, const Values& operands, int first_symbol = 0)
      : op_name_(op_name), operands_(operands), next_symbol_(first_symbol) {}

  int count() const { return static_cast<int>(operands_.size()); }
  const Value& operand(int index) const;
  const TensorType& type(int index) const { return operand(index).type(); }
  DType dtype(int index) const { return operand(index).dtype(); }
  const Shape& shape(int index) const { return operand(index).shape(); }
  int rank(int index) const { return operand(index).rank(); }
  /// Null unless the operand is a constant.
  const Tensor* constant(int index) const { return operand(index).constant(); }

  /// `need` completes "conv of 'x' and 'w' needs ...".
  void require(bool holds, std::string_view need) const;
  void require_count(int exactly) const { require_count(exactly, exactly); }
  void require_count(int least, int most) const;
  void require_rank(int index, int exactly) const;
  void require_rank_at_least(int index, int least) const;
  /// An axis of the operand, not negative.
  void require_axis(int index, int axis) const;
  /// Axes of the operand that ascend.
  void require_axes(int index, const std::vector<int>& axes) const;
  void require_same_dtype(int first, int second) const;
  void require_float(int index) const;
  /// int32 or int64.
  void require_index(int index) const;

  /// Proven costs nothing, disproven throws, and unknown becomes a Requirement of the graph. Returns the simpler of
  /// the two, whichever is given first. `need` is as for `require`: "as many channels as its weights have".
  Extent require_equal(const Extent& a, const Extent& b, std::string_view need);
  void require_at_most(const Extent& a, const Extent& b, std::string_view need);

  /// As in NumPy, where only the constant extent 1 stretches.
  Shape broadcast(const Shape& a, const Shape& b);
  /// That `shape` stretches to exactly `target`.
  void require_broadcasts_to(const Shape& shape, const Shape& target);

  /// An extent from 0 to `most` that only the data decides. It must stand alone as an axis of a result.
  Extent fresh_symbol(std::string_view stem, const Extent& most);

  /// What could not be proven.
  const std::vector<Requirement>& requirements() const { return requirements_; }

 private:
  std::string state(std::string_view need) const;

  std::string_view op_name_;
  const Values& operands_;
  int next_symbol_;
  std::vector<Requirement> requirements_;
};

/// Whether `broadcast` stated it, where ONNX would also take an extent of 1.
bool is_from_broadcast(const Requirement& requirement);

/// The number that `fresh_symbol` gave this symbol, or -1 if it is not data-dependent.
int fresh_symbol_number(const Symbol& symbol);

}  // namespace ingot
