// One reduction over any axes, with vectors along the axes that stay: global pooling and instance statistics of
// channels-last tensors. Coordinates are {kept, reduced}.
#pragma once

#include "reducers.cuh"

/// Merges, for each of `C::kLanes` neighbouring threads, all the threads that share its vector. The first `C::kLanes`
/// threads get the answers.
template <class C, class Reducer>
INGOT_DEVICE void merge_block(Reducer (&reducers)[C::kWidth]) {
  static_assert(C::kLanes <= 32);
  constexpr int kWarps = C::kThreads / 32;
  INGOT_UNROLL
  for (int lane = 0; lane < C::kWidth; ++lane) merge_lanes<C::kLanes, 32>(reducers[lane]);
  if constexpr (kWarps > 1) {
    constexpr int kValues = C::kWidth * C::kLanes;
    auto* slots = reinterpret_cast<Reducer*>(shared_memory());
    const int thread = thread_index();
    if (thread % 32 < C::kLanes) {
      INGOT_UNROLL
      for (int lane = 0; lane < C::kWidth; ++lane) {
        slots[thread / 32 * kValues + lane * C::kLanes + thread % 32] = reducers[lane];
      }
    }
    sync_block();
    for (int value = thread; value < kValues; value += C::kThreads) {
      Reducer total = slots[value];
      INGOT_UNROLL
      for (int warp = 1; warp < kWarps; ++warp) total.merge(slots[warp * kValues + value]);
      slots[value] = total;
    }
    sync_block();
    INGOT_UNROLL
    for (int lane = 0; lane < C::kWidth; ++lane) reducers[lane] = slots[lane * C::kLanes + thread % C::kLanes];
  }
}

/// Leaves this block's share in memory. The last block to do so merges all of them, in a fixed order, and returns true.
template <class C, class Reducer>
INGOT_DEVICE bool merge_splits(const Args& args, Reducer (&reducers)[C::kWidth]) {
  using Words = ReducerWords<Reducer>;
  constexpr int kPerSplit = C::kWidth * Words::kCount * C::kLanes;
  const int thread = thread_index();
  float* shares = C::shares(args) + Offset{block_x()} * C::kSplit * kPerSplit + thread % C::kLanes;
  const auto word_at = [&](int split, int lane, int word) {
    return shares + split * kPerSplit + (lane * Words::kCount + word) * C::kLanes;
  };
  if (thread < C::kLanes) {
    INGOT_UNROLL
    for (int lane = 0; lane < C::kWidth; ++lane) {
      Words share{};
      share.reducer = reducers[lane];
      INGOT_UNROLL
      for (int word = 0; word < Words::kCount; ++word)
        *word_at(block_y(), lane, word) = float_from_bits(share.words[word]);
    }
  }
  if (!is_last_to_arrive(C::counters(args) + block_x(), C::kSplit)) return false;

  INGOT_UNROLL
  for (int lane = 0; lane < C::kWidth; ++lane) reducers[lane].clear();
  for (int split = thread / C::kLanes; split < C::kSplit; split += C::kThreads / C::kLanes) {
    INGOT_UNROLL
    for (int lane = 0; lane < C::kWidth; ++lane) {
      Words share;
      INGOT_UNROLL
      for (int word = 0; word < Words::kCount; ++word)
        share.words[word] = bits_of(load_coherent(word_at(split, lane, word)));
      reducers[lane].merge(share.reducer);
    }
  }
  merge_block<C>(reducers);
  return true;
}

template <class C, class Body, class KeptBody>
INGOT_DEVICE void reduce_columns(const Args& args) {
  constexpr int kDepth = C::kThreads / C::kLanes;
  constexpr int kStride = kDepth * C::kSplit;
  constexpr Constant<0> kStage;
  const Index kept = (Index{block_x()} * C::kLanes + thread_index() % C::kLanes) * C::kWidth;
  const bool active = kept < C::kept(args);
  const Index reduced = C::reduced(args);

  typename Body::Results results;
  decltype(Body::reducer(kStage)) reducers[C::kWidth];
  INGOT_UNROLL
  for (int lane = 0; lane < C::kWidth; ++lane) reducers[lane].clear();
  wait_for_inputs();
  release_dependents();

  for (Index first = block_y() * kDepth + thread_index() / C::kLanes; active && first < reduced;
       first += kStride * C::kInFlight) {
    typename Body::Loaded loaded[C::kInFlight];
    INGOT_UNROLL
    for (int i = 0; i < C::kInFlight; ++i)
      loaded[i] = Body::load(args, {{kept, lesser(first + i * kStride, reduced - 1)}});
    INGOT_UNROLL
    for (int i = 0; i < C::kInFlight; ++i) {
      const Point<2> at{{kept, first + i * kStride}};
      if (at[1] >= reduced) break;
      const auto fixed = Body::load_fixed(args, at);
      const auto x = Body::operand(kStage, args, at, fixed, loaded[i], results);
      Body::store(args, at, fixed, loaded[i], results);
      INGOT_UNROLL
      for (int lane = 0; lane < C::kWidth; ++lane) reducers[lane].add(x.at[lane]);
    }
  }

  INGOT_UNROLL
  for (int lane = 0; lane < C::kWidth; ++lane) reducers[lane].seal();
  merge_block<C>(reducers);
  if constexpr (C::kSplit > 1) {
    if (!merge_splits<C>(args, reducers)) return;
  }
  if (!active || thread_index() >= C::kLanes) return;
  INGOT_UNROLL
  for (int lane = 0; lane < C::kWidth; ++lane) Body::keep(kStage, reducers[lane], reduced, lane, results);
  finish_vector<KeptBody>(args, Point<1>{{kept}}, results);
}
