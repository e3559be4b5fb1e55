// Scatter as a gather: the updates of each row are linked into a list, which the row's threads then walk. So a row with
// several updates gets the same result every time. -1 ends a list.
#pragma once

#include "map.cuh"

template <class C>
INGOT_DEVICE Index own_item() {
  wait_for_inputs();
  release_dependents();
  return Index{block_x()} * C::kThreads + thread_index();
}

/// The row that an update goes to, or -1.
template <class C>
INGOT_DEVICE i64 row_of_update(const Args& args, Index update) {
  if (update >= C::count(args)) return -1;
  const i64 row = C::indices(args, Point<1>{{update}}).at[0];
  return row >= 0 && row < C::rows(args) ? row : -1;
}

template <class C>
INGOT_DEVICE void clear_lists(const Args& args) {
  const Index row = own_item<C>();
  if (row < C::rows(args)) C::heads(args)[row] = -1;
}

/// Leaves each list in any order.
template <class C>
INGOT_DEVICE void link_updates(const Args& args) {
  const Index update = own_item<C>();
  const i64 row = row_of_update<C>(args, update);
  if (row >= 0) C::links(args)[update] = atomic_exchange(C::heads(args) + row, update);
}

/// Each update finds the next of its row, and the earliest becomes the head.
template <class C>
INGOT_DEVICE void order_lists(const Args& args) {
  const Index item = own_item<C>();
  if (item < C::rows(args) && C::heads(args)[item] < 0) C::ordered_heads(args)[item] = -1;
  const i64 row = row_of_update<C>(args, item);
  if (row < 0) return;
  i64 next = -1;
  bool is_earliest = true;
  for (i64 other = C::heads(args)[row]; other >= 0; other = C::links(args)[other]) {
    is_earliest = is_earliest && other >= item;
    if (other > item && (next < 0 || other < next)) next = other;
  }
  C::ordered_links(args)[item] = next;
  if (is_earliest) C::ordered_heads(args)[row] = item;
}

enum class Combine { kReplace, kAdd, kMultiply, kMax, kMin };

/// Only `kReplace` takes lists in any order.
template <class C>
struct Scatter {
  static INGOT_DEVICE auto sample(const Args& args, const Point<2>& at) {
    const auto row = [&](i64 update) { return C::updates(args, Point<2>{{static_cast<Index>(update), at[1]}}); };
    i64 update = C::heads(args)[at[0]];
    if constexpr (C::kCombine == Combine::kReplace) {
      i64 latest = -1;
      for (; update >= 0; update = C::links(args)[update]) latest = greater(latest, update);
      return latest < 0 ? C::data(args, at) : row(latest);
    } else {
      auto result = C::data(args, at);
      for (; update >= 0; update = C::links(args)[update]) {
        const auto given = row(update);
        INGOT_UNROLL
        for (int lane = 0; lane < C::kWidth; ++lane) {
          auto& x = result.at[lane];
          if constexpr (C::kCombine == Combine::kAdd) x = fn::add(x, given.at[lane]);
          if constexpr (C::kCombine == Combine::kMultiply) x = fn::mul(x, given.at[lane]);
          if constexpr (C::kCombine == Combine::kMax) x = fn::max(x, given.at[lane]);
          if constexpr (C::kCombine == Combine::kMin) x = fn::min(x, given.at[lane]);
        }
      }
      return result;
    }
  }
};
