#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "runtime/cpu/plan.h"

namespace ingot::cpu {

inline constexpr Index kFloatBytes = sizeof(float);

inline Index divide_up(Index a, Index b) { return (a + b - 1) / b; }
inline Index pad_to(Index a, Index multiple) { return divide_up(a, multiple) * multiple; }

struct Range {
  Index begin = 0;
  Index end = 0;

  Index size() const { return end - begin; }
  /// The next at most `limit` from `first` on.
  Range from(Index first, Index limit) const { return {first, std::min(end, first + limit)}; }
  /// One of `parts` near-equal pieces, whose borders are multiples of `grain` from the beginning.
  Range part(Index index, Index parts, Index grain = 1) const {
    const Index grains = divide_up(size(), grain);
    const auto border = [&](Index i) { return std::min(end, begin + divide_up(grains * i, parts) * grain); };
    return {border(index), border(index + 1)};
  }
};

/// Where each buffer of a plan begins.
using Frame = std::span<std::byte* const>;

/// A view whose extents are known. Its offset and strides count bytes.
struct Strided {
  Strided() = default;
  Strided(const View& view, const Bindings& bindings);

  std::byte* in(Frame frame) const { return frame[buffer] + offset; }

  int buffer = -1;
  DType dtype = DType::kFloat32;
  float scale = 0;
  Index offset = 0;
  Dims shape;
  Dims strides;
};

inline Index product_of(std::span<const Index> extents) {
  Index product = 1;
  for (const Index extent : extents) product *= extent;
  return product;
}

/// Where the element with this row-major position lies. `strides` may go on past `shape`.
inline Index offset_of(Index position, std::span<const Index> shape, std::span<const Index> strides) {
  Index offset = 0;
  for (std::size_t axis = shape.size(); axis-- > 1;) {
    offset += position % shape[axis] * strides[axis];
    position /= shape[axis];
  }
  return shape.empty() ? 0 : offset + position * strides[0];
}

/// Drops axes of extent 1 and merges neighbours that are contiguous under all of `strides`, leaving the last `kept`
/// axes alone. Then adds leading axes until there are two.
void collapse(Dims& shape, const std::vector<Dims*>& strides, int kept = 0);

/// Loops are long along the last axis. Where that is very short and the one before is not, swaps the two.
void lengthen_rows(Dims& shape, const std::vector<Dims*>& strides);

}  // namespace ingot::cpu
