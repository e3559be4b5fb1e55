#pragma once

#include "graph/op.h"

namespace ingot {

/// The `count` largest or smallest elements along the last axis, in order, and their int64 positions. Of equal
/// elements the earlier comes first, and NaN counts as the largest.
struct TopK {
  static constexpr std::string_view kName = "top_k";
  Extent count;
  bool largest = true;

  static constexpr auto fields() { return std::tuple{Field{"count", &TopK::count}, Field{"largest", &TopK::largest}}; }
  TensorTypes infer(Inference& inference) const;
  void evaluate(Evaluation& evaluation) const;
};

/// Running sums or products along one axis, each including its own element.
struct Cumulative {
  static constexpr std::string_view kName = "cumulative";
  enum class Kind { kSum, kProduct };
  Kind kind = Kind::kSum;
  int axis = 0;

  static constexpr auto fields() {
    return std::tuple{Field{"kind", &Cumulative::kind}, Field{"axis", &Cumulative::axis}};
  }
  TensorTypes infer(Inference& inference) const;
  void evaluate(Evaluation& evaluation) const;
};

/// A copy of data [rows, width] in which row i of updates [count, width] is combined into the row that element i of
/// the int64 indices [count] names, in order. An index out of range is skipped. Operands: data, indices, updates.
struct Scatter {
  static constexpr std::string_view kName = "scatter";
  enum class Combine { kReplace, kAdd, kMultiply, kMax, kMin };
  Combine combine = Combine::kReplace;

  static constexpr auto fields() { return std::tuple{Field{"combine", &Scatter::combine}}; }
  TensorTypes infer(Inference& inference) const;
  void evaluate(Evaluation& evaluation) const;
};

}  // namespace ingot
