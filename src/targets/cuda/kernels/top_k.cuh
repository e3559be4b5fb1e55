// The best elements of each row, by a block for each. Coordinates are {row, position}.
#pragma once

#include "ranking.cuh"

template <class C>
INGOT_DEVICE Entry entry_at(const Args& args, Index row, Index position) {
  return {order_key<C::kLargest>(C::x(args, Point<2>{{row, position}}).at[0]), position};
}

/// Where rows are few and long, this goes first: each of `kParts` blocks leaves the best of its part in `shortlist`.
template <class C>
INGOT_DEVICE void shortlist_top_k(const Args& args) {
  wait_for_inputs();
  release_dependents();
  const Index row = block_x() / C::kParts, wanted = C::wanted(args);
  const Index part_length = tiles_over(C::length(args), C::kParts);
  const Index first = block_x() % C::kParts * part_length;
  Entry* chosen = reinterpret_cast<Entry*>(C::shortlist(args)) + Offset{block_x()} * wanted;
  const Index found = choose_best<C::kThreads, kKeyBytes<typename C::Number>>(
      lesser(part_length, C::length(args) - first), wanted, chosen, *reinterpret_cast<Tally*>(shared_memory()),
      [&](Index i) { return entry_at<C>(args, row, first + i); });
  for (Index i = found + thread_index(); i < wanted; i += C::kThreads) chosen[i] = {0, -1};
}

template <class Number>
struct Ranked {
  Number value;
  i64 position;
};

/// `room` entries are sorted: the wanted ones, or all of a short row.
template <class C, class Body>
INGOT_DEVICE void top_k(const Args& args) {
  wait_for_inputs();
  release_dependents();
  const Index row = block_x(), wanted = C::wanted(args), room = C::room(args);
  auto* tally = reinterpret_cast<Tally*>(shared_memory());
  auto* chosen = reinterpret_cast<Entry*>(tally + 1);
  if constexpr (!C::kSortsInShared) {
    chosen = reinterpret_cast<Entry*>(C::sorting(args)) + Offset{row} * room;
  }

  const Index count = C::kParts > 1 ? C::kParts * wanted : C::length(args);
  choose_best<C::kThreads, kKeyBytes<typename C::Number>>(count, room, chosen, *tally, [&](Index i) {
    if constexpr (C::kParts > 1) {
      return reinterpret_cast<const Entry*>(C::shortlist(args))[Offset{row} * count + i];
    } else {
      return entry_at<C>(args, row, i);
    }
  });
  sort_entries<C::kThreads>(chosen, room);
  for (Index i = thread_index(); i < wanted; i += C::kThreads) {
    const auto position = static_cast<Index>(chosen[i].position);
    const Ranked<typename C::Number> result{C::x(args, Point<2>{{row, position}}).at[0], position};
    finish_vector<Body>(args, Point<2>{{row, i}}, result);
  }
}
