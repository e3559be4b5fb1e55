#pragma once

#include <optional>
#include <vector>

#include "base/extent.h"

namespace ingot {

/// `extent` positions that lie `stride` elements apart.
struct Factor {
  Extent extent;
  Extent stride;

  bool operator==(const Factor&) const = default;
};

/// Outermost first. An index is split over them as a mixed-radix number.
using Factors = std::vector<Factor>;

/// Where each element of a tensor lies in memory. An axis may consist of several factors, which is what lets a Reshape
/// of a transposed or sliced tensor stay a view.
struct Layout {
  /// An axis of extent 1 has no factors.
  std::vector<Factors> axes;
  Extent offset;

  /// Without gaps. `order` lists the axes from the outermost to the innermost; empty means row-major.
  static Layout dense(const Shape& shape, const std::vector<int>& order = {});

  int rank() const { return static_cast<int>(axes.size()); }
  Shape shape() const;
  /// The axes by falling stride. Those that take no room, being broadcast or of extent 1, come first.
  std::vector<int> order() const;
  /// The factors of a row-major index over these axes, merged where they continue one another.
  Factors merged(const std::vector<int>& over) const;
  /// The one stride that walks these axes, if there is one. It is 1 if they hold a single element.
  std::optional<Extent> stride(const std::vector<int>& over) const;

  // These give nothing where the result would need a copy.
  std::optional<Layout> reshaped(const Shape& shape) const;
  std::optional<Layout> sliced(int axis, const Extent& start, const Extent& count, std::int64_t step = 1) const;
  Layout transposed(const std::vector<int>& order) const;
  Layout expanded(const Shape& shape) const;

  bool operator==(const Layout&) const = default;
};

/// first, first + 1, ..., end - 1.
std::vector<int> axis_range(int first, int end);
/// The order of a tensor [batch, channel, spatial...] whose channels are innermost.
std::vector<int> channels_last(int rank);

}  // namespace ingot
