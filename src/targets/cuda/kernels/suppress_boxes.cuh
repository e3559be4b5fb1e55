// Greedy non-maximum suppression, by a block for each class of each image. It takes the best remaining boxes, one for
// each thread, until it has kept enough, so the many that are never reached are never sorted.
#pragma once

#include "ranking.cuh"

using Box = Vector<float, 4>;

INGOT_DEVICE float intersection_over_union(const Box& first, const Box& second) {
  const float *a = first.at, *b = second.at;
  const float height = lesser(a[2], b[2]) - greater(a[0], b[0]);
  const float width = lesser(a[3], b[3]) - greater(a[1], b[1]);
  if (!(height > 0 && width > 0)) return 0;
  const float shared = height * width;
  return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared);
}

/// Settles a warp's boxes among themselves, best first. Returns how many before this lane's stay.
INGOT_DEVICE int suppress_among_lanes(const Box& box, float limit, bool& stays) {
  const int lane = thread_index() % 32;
  int earlier = 0;
  for (int leader = 0; leader < 31; ++leader) {
    if (shuffle(stays ? 1 : 0, leader) == 0) continue;
    Box other;
    INGOT_UNROLL
    for (int i = 0; i < 4; ++i) other.at[i] = shuffle(box.at[i], leader);
    earlier += lane > leader ? 1 : 0;
    if (lane > leader && intersection_over_union(other, box) > limit) stays = false;
  }
  return earlier;
}

template <int kThreads>
struct SuppressionMemory {
  Tally tally;
  Entry batch[kThreads];
  Index kept;
};

/// `boxes` takes {image, box, 0}; `scores` and the result take {image, class, position}.
template <class C, class Body>
INGOT_DEVICE void suppress_boxes(const Args& args) {
  wait_for_inputs();
  release_dependents();
  auto& shared = *reinterpret_cast<SuppressionMemory<C::kThreads>*>(shared_memory());
  const Index image = quotient(block_x(), C::classes(args)), kind = modulo(block_x(), C::classes(args));
  const Index wanted = C::wanted(args);
  const float limit = C::overlap_limit(args, Point<0>{}).at[0], floor = C::score_floor(args, Point<0>{}).at[0];
  Box* kept_boxes = reinterpret_cast<Box*>(C::kept_boxes(args)) + Offset{block_x()} * wanted;
  const auto put = [&](Index slot, i64 position) {
    finish_vector<Body>(args, Point<3>{{image, kind, slot}}, Vector<i64, 1>{{position}});
  };

  Index kept = 0;
  Entry last_taken{~u64{0}, -1};
  for (Index taken = C::kThreads; taken == C::kThreads && kept < wanted;) {
    taken = choose_best<C::kThreads, 4>(C::length(args), C::kThreads, shared.batch, shared.tally, [&](Index i) {
      const float score = C::scores(args, Point<3>{{image, kind, i}}).at[0];
      const Entry entry{order_key<true>(score), i};
      return score > floor && last_taken.beats(entry) ? entry : Entry{0, -1};
    });
    if (taken == 0) break;
    sort_entries<C::kThreads>(shared.batch, taken);
    last_taken = shared.batch[taken - 1];
    bool stays = thread_index() < taken;
    const i64 position = shared.batch[stays ? thread_index() : 0].position;
    const Box box = C::boxes(args, Point<3>{{image, static_cast<Index>(position), 0}});

    // The warps take turns. Meanwhile the later ones catch up on the boxes kept so far.
    Index compared = 0;
    for (int turn = 0; 32 * turn < taken && kept < wanted; ++turn) {
      for (; stays && compared < kept; ++compared)
        stays = !(intersection_over_union(kept_boxes[compared], box) > limit);
      if (thread_index() / 32 == turn) {
        const Index slot = kept + suppress_among_lanes(box, limit, stays);
        if (stays && slot < wanted) {
          kept_boxes[slot] = box;
          put(slot, position);
        }
        if (thread_index() % 32 == 31) shared.kept = slot + (stays ? 1 : 0);
        stays = false;
      }
      sync_block();
      kept = shared.kept;
      sync_block();
    }
  }
  for (Index slot = kept + thread_index(); slot < wanted; slot += C::kThreads) put(slot, -1);
}
