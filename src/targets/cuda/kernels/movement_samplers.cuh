// Samplers that fetch elements from elsewhere in their operand. Vectors run along an axis that they leave alone.
#pragma once

#include "map.cuh"

/// `indices` takes the result's coordinates, and `data` its own.
template <class C>
struct Gather {
  static INGOT_DEVICE auto sample(const Args& args, const Point<C::kRank>& at) {
    constexpr int kIndexAxes = C::kRank - C::kDataRank + 1;
    const i64 extent = C::extent(args);
    const i64 index = C::indices(args, at).at[0];
    Point<C::kDataRank> position;
    INGOT_UNROLL
    for (int axis = 0; axis < C::kDataRank; ++axis) {
      if (axis != C::kAxis) position[axis] = at[axis < C::kAxis ? axis : axis + kIndexAxes - 1];
    }
    position[C::kAxis] = greater<i64>(0, lesser(index < 0 ? index + extent : index, extent - 1));
    return C::data(args, position);
  }
};

enum class PadMode { kConstant, kReflect, kEdge, kWrap };

template <class C>
struct Pad {
  static INGOT_DEVICE Index wrapped(Index x, Index period) { return (x % period + period) % period; }

  static INGOT_DEVICE auto sample(const Args& args, const Point<C::kRank>& at) {
    const Point<C::kRank> before = C::before(args), extents = C::input_extent(args);
    Point<C::kRank> position = at;
    bool inside = true;
    INGOT_UNROLL
    for (int axis = 0; axis < C::kRank; ++axis) {
      if ((C::kPaddedAxes >> axis & 1) == 0) continue;
      const Index extent = extents[axis];
      Index x = at[axis] - before[axis];
      inside = inside && within(x, extent);
      if constexpr (C::kMode == PadMode::kEdge) x = greater<Index>(0, lesser(x, extent - 1));
      if constexpr (C::kMode == PadMode::kWrap) x = wrapped(x, extent);
      if constexpr (C::kMode == PadMode::kReflect) {
        x = wrapped(x, greater<Index>(1, 2 * extent - 2));
        x = x < extent ? x : 2 * extent - 2 - x;
      }
      position[axis] = x;
    }
    if constexpr (C::kMode == PadMode::kConstant) {
      if (!inside) return filled<C::kWidth>(C::fill(args, Point<0>{}).at[0]);
    }
    return C::x(args, position);
  }
};
