// Kernels in which `kLanes` threads walk along a row: one, a warp, or the whole block. Coordinates are {row, position}.
#pragma once

#include "ranking.cuh"

template <class C>
INGOT_DEVICE Index own_row() {
  return Index{block_x()} * (C::kThreads / C::kLanes) + thread_index() / C::kLanes;
}

INGOT_DEVICE Entry best_of_lanes(Entry best) {
  INGOT_UNROLL
  for (int distance = 1; distance < 32; distance *= 2) {
    const Entry other{shuffle_xor(best.key, distance), shuffle_xor(best.position, distance)};
    if (other.beats(best)) best = other;
  }
  return best;
}

template <class C, class Body>
INGOT_DEVICE void arg_reduce(const Args& args) {
  wait_for_inputs();
  release_dependents();
  const Index row = own_row<C>(), length = C::length(args);
  if (row >= C::rows(args)) return;
  // Counting from the end makes the last of equals the earliest.
  const auto mirrored = [&](Index i) { return C::kLastOfEquals ? length - 1 - i : i; };
  Entry best{0, length};
  for (Index i = thread_index() % C::kLanes; i < length; i += C::kLanes) {
    const auto x = C::x(args, Point<2>{{row, mirrored(i)}}).at[0];
    const Entry entry{x != x ? ~u64{0} : order_key<C::kLargest>(x), i};
    if (entry.beats(best)) best = entry;
  }
  if constexpr (C::kLanes > 1) best = best_of_lanes(best);
  if constexpr (C::kLanes > 32) {
    auto* of_warps = reinterpret_cast<Entry*>(shared_memory());
    if (thread_index() % 32 == 0) of_warps[thread_index() / 32] = best;
    sync_block();
    best = best_of_lanes(of_warps[thread_index() % (C::kLanes / 32)]);
  }
  if (thread_index() % C::kLanes != 0) return;
  finish_vector<Body>(args, Point<2>{{row, 0}}, Vector<i64, 1>{{length == 0 ? 0 : mirrored(best.position)}});
}

/// Totals are kept in `Wide`, double or i64, so that a long row gathers no error.
template <class C, class Body>
INGOT_DEVICE void cumulative(const Args& args) {
  using Wide = typename C::Wide;
  using Number = typename C::Number;
  constexpr Wide kNeutral = C::kMultiplies ? 1 : 0;
  const auto combine = [](Wide a, Wide b) { return C::kMultiplies ? fn::mul(a, b) : fn::add(a, b); };
  wait_for_inputs();
  release_dependents();
  const Index row = own_row<C>(), length = C::length(args);
  if (row >= C::rows(args)) return;
  Wide carried = kNeutral;
  for (Index first = 0; first < length; first += C::kLanes) {
    const Point<2> at{{row, first + thread_index() % C::kLanes}};
    Wide total = at[1] < length ? static_cast<Wide>(C::x(args, at).at[0]) : kNeutral;
    if constexpr (C::kLanes > 1) total = scan_lanes(total, combine);
    if constexpr (C::kLanes > 32) {
      auto* of_warps = reinterpret_cast<Wide*>(shared_memory());
      const int lane = thread_index() % 32, warp = thread_index() / 32;
      if (lane == 31) of_warps[warp] = total;
      sync_block();
      const Wide up_to_warp = scan_lanes(lane < C::kLanes / 32 ? of_warps[lane] : kNeutral, combine);
      sync_block();
      const Wide before = shuffle(up_to_warp, greater(warp - 1, 0));
      total = combine(warp == 0 ? carried : combine(carried, before), total);
      carried = combine(carried, shuffle(up_to_warp, 31));
    } else {
      total = combine(carried, total);
      carried = C::kLanes == 1 ? total : shuffle(total, 31);
    }
    if (at[1] < length) finish_vector<Body>(args, at, Vector<Number, 1>{{static_cast<Number>(total)}});
  }
}
