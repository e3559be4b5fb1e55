// The coordinates of a mask's true elements, in order. Each of `kParts` blocks counts those in its part of the mask,
// and a second launch then knows where each part's begin.
#pragma once

#include "ranking.cuh"

/// The sum of `value` over the threads before this one. `total` gets that over the whole block.
template <int kThreads>
INGOT_DEVICE Index sum_before(Index value, Index& total) {
  const auto add = [](Index a, Index b) { return a + b; };
  auto* of_warps = reinterpret_cast<Index*>(shared_memory());
  const int lane = thread_index() % 32, warp = thread_index() / 32;
  const Index in_warp = scan_lanes(value, add);
  if (lane == 31) of_warps[warp] = in_warp;
  sync_block();
  const Index up_to_warp = scan_lanes(lane < kThreads / 32 ? of_warps[lane] : Index{0}, add);
  sync_block();
  total = shuffle(up_to_warp, 31);
  const Index before_warp = shuffle(up_to_warp, greater(warp - 1, 0));
  return (warp == 0 ? 0 : before_warp) + in_warp - value;
}

template <class C>
struct MaskPart {
  Index first, end;

  INGOT_DEVICE explicit MaskPart(const Args& args) {
    const Index length = tiles_over(C::length(args), C::kParts);
    first = block_x() * length;
    end = lesser<Index>(first + length, C::length(args));
  }
  INGOT_DEVICE bool holds(const Args& args, Index i) const { return i < end && C::mask(args, Point<1>{{i}}).at[0]; }
};

template <class C>
INGOT_DEVICE void count_true(const Args& args) {
  wait_for_inputs();
  release_dependents();
  const MaskPart<C> part(args);
  Index own = 0, total;
  for (Index i = part.first + thread_index(); i < part.end; i += C::kThreads) own += part.holds(args, i) ? 1 : 0;
  sum_before<C::kThreads>(own, total);
  if (thread_index() == 0) C::tallies(args)[block_x()] = total;
}

/// The result takes {axis, slot}.
template <class C, class Body>
INGOT_DEVICE void list_true(const Args& args) {
  wait_for_inputs();
  release_dependents();
  const Index wanted = C::wanted(args);
  const auto put = [&](Index slot, Index position) {
    const Point<C::kRank> extents = C::mask_extent(args);
    INGOT_UNROLL
    for (int axis = C::kRank - 1; axis >= 0; --axis) {
      const Index extent = greater<Index>(extents[axis], 1);
      finish_vector<Body>(args, Point<2>{{axis, slot}}, Vector<i64, 1>{{position % extent}});
      position /= extent;
    }
  };

  Index next = 0;
  if constexpr (C::kParts > 1) {
    Index own = 0;
    for (Index earlier = thread_index(); earlier < block_x(); earlier += C::kThreads) own += C::tallies(args)[earlier];
    sum_before<C::kThreads>(own, next);
  }
  const MaskPart<C> part(args);
  for (Index first = part.first; first < part.end && next < wanted; first += C::kThreads) {
    const Index position = first + thread_index();
    const bool holds = part.holds(args, position);
    Index found;
    const Index slot = next + sum_before<C::kThreads>(holds ? 1 : 0, found);
    if (holds && slot < wanted) put(slot, position);
    next += found;
  }
  if (block_x() != C::kParts - 1) return;
  for (Index slot = next + thread_index(); slot < wanted; slot += C::kThreads) put(slot, 0);
}
