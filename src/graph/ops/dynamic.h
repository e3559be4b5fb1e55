#pragma once

#include "graph/op.h"

namespace ingot {

/// Turns the elements of an int64 vector into extents: result i is empty, with the shape [0, element i].
struct ReadExtents {
  static constexpr std::string_view kName = "read_extents";
  std::int64_t typical = 1;
  std::int64_t most = 0;

  static constexpr auto fields() {
    return std::tuple{Field{"typical", &ReadExtents::typical}, Field{"most", &ReadExtents::most}};
  }
  TensorTypes infer(Inference& inference) const;
  void evaluate(Evaluation& evaluation) const;
};

/// The int64 positions [rank, count] of the true elements of a bool tensor, in row-major order.
struct NonZero {
  static constexpr std::string_view kName = "non_zero";
  /// How many to give, with zeros for any that are lacking. Without it the data decides.
  std::optional<Extent> count;

  static constexpr auto fields() { return std::tuple{Field{"count", &NonZero::count}}; }
  TensorTypes infer(Inference& inference) const;
  void evaluate(Evaluation& evaluation) const;
};

/// Groups the equal rows of a matrix. Three int64 results: the first row of each group, the group of each row, and the
/// size of each group. Groups ascend by their contents if `sorted`, and otherwise by their first row.
struct Unique {
  static constexpr std::string_view kName = "unique";
  bool sorted = true;

  static constexpr auto fields() { return std::tuple{Field{"sorted", &Unique::sorted}}; }
  TensorTypes infer(Inference& inference) const;
  void evaluate(Evaluation& evaluation) const;
};

/// Whether it is one of the above, and gives a value to a symbol of its results.
bool finds_extents(const Op& op);

}  // namespace ingot
