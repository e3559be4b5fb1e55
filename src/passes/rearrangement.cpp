#include "passes/rearrangement.h"

#include <algorithm>
#include <utility>

#include "graph/ops/views.h"

namespace ingot::passes {
namespace {

using PieceLists = std::vector<std::vector<int>>;

std::vector<int> flattened(const PieceLists& axes) {
  std::vector<int> pieces;
  for (const std::vector<int>& axis : axes) pieces.insert(pieces.end(), axis.begin(), axis.end());
  return pieces;
}

/// The order of `axes` in which their pieces read as `wanted`, if there is one. Axes of extent 1 have no pieces. They
/// go where `like` has such axes, as far as that is possible.
std::optional<std::vector<int>> order_spelling(const PieceLists& axes, const std::vector<int>& wanted,
                                               const PieceLists& like) {
  std::vector<int> order;
  std::vector<int> units;
  for (int axis = 0; axis < static_cast<int>(axes.size()); ++axis) (axes[axis].empty() ? units : order).push_back(axis);
  const auto place = [&](int axis) { return std::find(wanted.begin(), wanted.end(), axes[axis].front()); };
  std::sort(order.begin(), order.end(), [&](int a, int b) { return place(a) < place(b); });
  PieceLists ordered;
  for (const int axis : order) ordered.push_back(axes[axis]);
  if (flattened(ordered) != wanted) return std::nullopt;

  const PieceLists& model = like.size() == axes.size() ? like : axes;
  auto unit = units.begin();
  for (std::size_t slot = 0; slot < model.size() && unit != units.end(); ++slot) {
    if (model[slot].empty())
      order.insert(order.begin() + static_cast<std::ptrdiff_t>(std::min(slot, order.size())), *unit++);
  }
  order.insert(order.begin(), unit, units.end());
  return order;
}

Shape permuted(const Shape& shape, const std::vector<int>& order) {
  Shape result;
  for (const int axis : order) result.push_back(shape[axis]);
  return result;
}

}  // namespace

Rearrangement::Rearrangement(const Shape& source) : source_shape_(source), result_shape_(source) {
  for (const Extent& extent : source) {
    source_axes_.emplace_back();
    if (extent == 1) continue;
    source_axes_.back().push_back(static_cast<int>(extents_.size()));
    extents_.push_back(extent);
  }
  result_axes_ = source_axes_;
}

Rearrangement::Pieces Rearrangement::in_result_order() const { return flattened(result_axes_); }

bool Rearrangement::follow(const Node& node) {
  result_shape_ = node.output()->shape();
  const auto* transpose = node.as<Transpose>();
  if (transpose == nullptr) return element_count(result_shape_) != 0 && reshape(result_shape_);
  std::vector<Pieces> axes;
  for (const int axis : transpose->order) axes.push_back(result_axes_[axis]);
  result_axes_ = std::move(axes);
  return true;
}

bool Rearrangement::reshape(const Shape& shape) {
  Pieces pieces = in_result_order();
  std::size_t next = 0;
  result_axes_.clear();
  for (Extent missing : shape) {
    result_axes_.emplace_back();
    for (; missing != 1; ++next) {
      if (next == pieces.size()) return false;
      const int piece = pieces[next];
      result_axes_.back().push_back(piece);
      if (const auto rest = exact_div(missing, extents_[piece])) {
        missing = *rest;
        continue;
      }
      const auto inner_extent = exact_div(extents_[piece], missing);
      if (!inner_extent) return false;
      const int inner = static_cast<int>(extents_.size());
      extents_[piece] = std::exchange(missing, 1);
      extents_.push_back(*inner_extent);
      const auto insert_inner = [&](Pieces& list) {
        const auto outer = std::find(list.begin(), list.end(), piece);
        if (outer != list.end()) list.insert(outer + 1, inner);
      };
      insert_inner(pieces);
      std::for_each(source_axes_.begin(), source_axes_.end(), insert_inner);
    }
  }
  return next == pieces.size();
}

std::vector<Op> Rearrangement::shortest_chain() const {
  const Pieces before = flattened(source_axes_);
  const Pieces after = in_result_order();
  if (before == after)
    return source_shape_ == result_shape_ ? std::vector<Op>{} : std::vector<Op>{Reshape{result_shape_}};

  const auto forwards = order_spelling(source_axes_, after, result_axes_);
  if (forwards && permuted(source_shape_, *forwards) == result_shape_) return {Transpose{*forwards}};
  if (const auto backwards = order_spelling(result_axes_, before, source_axes_)) {
    std::vector<int> order(backwards->size());
    for (std::size_t axis = 0; axis < order.size(); ++axis) order[(*backwards)[axis]] = static_cast<int>(axis);
    return {Reshape{permuted(result_shape_, *backwards)}, Transpose{order}};
  }
  if (forwards) return {Transpose{*forwards}, Reshape{result_shape_}};

  Shape split;
  std::vector<int> order;
  for (const int piece : before) split.push_back(extents_[piece]);
  for (const int piece : after)
    order.push_back(static_cast<int>(std::find(before.begin(), before.end(), piece) - before.begin()));
  return {Reshape{split}, Transpose{order}, Reshape{result_shape_}};
}

}  // namespace ingot::passes
