#pragma once

#include <optional>
#include <vector>

#include "graph/builder.h"

namespace ingot::passes {

/// What a chain of Reshape and Transpose nodes does, however long it is: it splits the axes of its source into
/// pieces, puts the pieces in another order, and joins them into new axes.
class Rearrangement {
 public:
  explicit Rearrangement(const Shape& source);

  /// Follows one more Reshape or Transpose. False if it cuts across the pieces, which leaves this object unusable.
  bool follow(const Node& node);

  /// The nodes, three at most, that do the same.
  std::vector<Op> shortest_chain() const;

 private:
  using Pieces = std::vector<int>;  // Indices into `extents_`.

  bool reshape(const Shape& shape);
  Pieces in_result_order() const;

  Shape source_shape_;
  Shape result_shape_;
  Shape extents_;  // Of every piece. None is 1.
  std::vector<Pieces> source_axes_;
  std::vector<Pieces> result_axes_;
};

}  // namespace ingot::passes
