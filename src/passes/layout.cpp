#include "passes/layout.h"

#include <algorithm>
#include <cstdlib>
#include <limits>

namespace ingot {
namespace {

Factors one_factor(const Extent& extent, const Extent& stride) {
  return extent == 1 ? Factors{} : Factors{{extent, stride}};
}

Extent extent_of(const Factors& factors) {
  Extent product = 1;
  for (const Factor& factor : factors) product *= factor.extent;
  return product;
}

}  // namespace

std::vector<int> axis_range(int first, int end) {
  std::vector<int> axes;
  for (int axis = first; axis < end; ++axis) axes.push_back(axis);
  return axes;
}

std::vector<int> channels_last(int rank) {
  std::vector<int> order = axis_range(0, rank);
  if (rank > 2) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

Layout Layout::dense(const Shape& shape, const std::vector<int>& order) {
  Layout layout;
  layout.axes.resize(shape.size());
  Extent stride = 1;
  for (int place = layout.rank() - 1; place >= 0; --place) {
    const int axis = order.empty() ? place : order[place];
    layout.axes[axis] = one_factor(shape[axis], stride);
    stride *= shape[axis];
  }
  return layout;
}

Shape Layout::shape() const {
  Shape extents;
  for (const Factors& factors : axes) extents.push_back(extent_of(factors));
  return extents;
}

std::vector<int> Layout::order() const {
  // The largest extents, unlike the typical ones, never tie because a batch happens to be 1.
  std::vector<std::int64_t> strides;
  for (const Factors& factors : axes) {
    const bool takes_room = !factors.empty() && factors.back().stride != 0;
    const Interval bounds = takes_room ? factors.back().stride.bounds() : Interval{};
    strides.push_back(takes_room ? std::max(bounds.max, -(bounds.min + 1) + 1)
                                 : std::numeric_limits<std::int64_t>::max());
  }
  std::vector<int> result = axis_range(0, rank());
  std::ranges::stable_sort(result, [&](int a, int b) { return strides[a] > strides[b]; });
  return result;
}

Factors Layout::merged(const std::vector<int>& over) const {
  Factors result;
  for (const int axis : over) {
    for (const Factor& factor : axes[axis]) {
      if (!result.empty() && result.back().stride == factor.stride * factor.extent) {
        result.back() = {result.back().extent * factor.extent, factor.stride};
      } else {
        result.push_back(factor);
      }
    }
  }
  return result;
}

std::optional<Extent> Layout::stride(const std::vector<int>& over) const {
  const Factors factors = merged(over);
  if (factors.size() > 1) return std::nullopt;
  return factors.empty() ? Extent(1) : factors.front().stride;
}

std::optional<Layout> Layout::reshaped(const Shape& shape) const {
  if (element_count(shape) == 0) return dense(shape);
  Factors left = merged(axis_range(0, rank()));
  Layout result{std::vector<Factors>(shape.size()), offset};
  for (int axis = result.rank() - 1; axis >= 0; --axis) {
    Factors& factors = result.axes[axis];
    for (Extent needed = shape[axis]; needed != 1;) {
      if (left.empty()) return std::nullopt;
      // The last run holds whatever is left, even if the algebra cannot see that the extents multiply out.
      Factor& inner = left.back();
      if (const auto rest = exact_div(needed, inner.extent); rest && left.size() > 1) {
        factors.insert(factors.begin(), inner);
        left.pop_back();
        needed = *rest;
      } else if (const auto outer = exact_div(inner.extent, needed); outer || left.size() == 1) {
        factors.insert(factors.begin(), {needed, inner.stride});
        inner = {outer.value_or(inner.extent), inner.stride * needed};
        needed = 1;
      } else {
        return std::nullopt;
      }
    }
  }
  return result;
}

std::optional<Layout> Layout::sliced(int axis, const Extent& start, const Extent& count, std::int64_t step) const {
  Layout result = *this;
  Factors& factors = result.axes[axis] = merged({axis});
  if (factors.size() <= 1) {
    const Extent stride = factors.empty() ? Extent(0) : factors.front().stride;
    result.offset += start * stride;
    factors = one_factor(count, stride * step);
    return result;
  }
  // Otherwise the slice must take whole runs of the inner factors.
  const Extent run = extent_of({factors.begin() + 1, factors.end()});
  const auto first = exact_div(start, run);
  const auto runs = exact_div(count, run);
  if (step != 1 || !first || !runs) return std::nullopt;
  result.offset += *first * factors.front().stride;
  factors.front().extent = *runs;
  if (*runs == 1) factors.erase(factors.begin());
  return result;
}

Layout Layout::transposed(const std::vector<int>& order) const {
  Layout result{{}, offset};
  for (const int axis : order) result.axes.push_back(axes[axis]);
  return result;
}

Layout Layout::expanded(const Shape& shape) const {
  Layout result = *this;
  result.axes.insert(result.axes.begin(), shape.size() - axes.size(), Factors{});
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (result.axes[axis].empty()) result.axes[axis] = one_factor(shape[axis], 0);
  }
  return result;
}

}  // namespace ingot
