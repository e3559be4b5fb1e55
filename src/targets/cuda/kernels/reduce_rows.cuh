// Reductions along contiguous rows, one after another, with the pointwise work between and after them: softmax and
// layer normalisation are each one launch. Coordinates are {row, column}.
#pragma once

#include "reducers.cuh"

/// `C::kRowThreads` threads share a row. If `C::kHeld` is not 0, each keeps that many vectors in registers, and the row
/// is read once; otherwise every stage reads it again.
template <class C, class Body>
struct RowReduction {
  static constexpr int kStride = C::kRowThreads * C::kWidth;
  static constexpr int kSlots = C::kHeld > 0 ? C::kHeld : 1;
  static constexpr int kRowWarps = C::kRowThreads / 32;

  const Args& args;
  Index row, first_column, columns;
  typename Body::Fixed fixed[kSlots];
  typename Body::Loaded loaded[kSlots];
  typename Body::Results results;

  INGOT_DEVICE bool holds(int slot) const { return C::kFull || first_column + slot * kStride < columns; }
  INGOT_DEVICE Point<2> position(int slot) const { return {{row, holds(slot) ? first_column + slot * kStride : 0}}; }

  template <class Visit>
  INGOT_DEVICE void for_each_vector(Visit visit) {
    if constexpr (C::kHeld > 0) {
      INGOT_UNROLL
      for (int slot = 0; slot < kSlots; ++slot) {
        if (holds(slot)) visit(position(slot), fixed[slot], loaded[slot]);
      }
    } else {
      for (Point<2> at{{row, first_column}}; at[1] < columns; at[1] += kStride) {
        visit(at, Body::load_fixed(args, at), Body::load(args, at));
      }
    }
  }

  template <int kStage>
  INGOT_DEVICE void reduce() {
    auto reducer = Body::reducer(Constant<kStage>{});
    reducer.clear();
    for_each_vector([&](const Point<2>& at, const auto& constants, const auto& operands) {
      const auto x = Body::operand(Constant<kStage>{}, args, at, constants, operands, results);
      INGOT_UNROLL
      for (int lane = 0; lane < C::kWidth; ++lane) reducer.add(x.at[lane]);
    });
    reducer.seal();
    merge_lanes<1, lesser(C::kRowThreads, 32)>(reducer);
    if constexpr (kRowWarps > 1) {
      // Every stage has its own slots, which saves a barrier before they could be reused.
      auto* slots = reinterpret_cast<decltype(reducer)*>(shared_memory() + kStage * C::kThreads);
      const int warp = thread_index() / 32;
      if (thread_index() % 32 == 0) slots[warp] = reducer;
      sync_block();
      slots += warp / kRowWarps * kRowWarps;
      reducer = slots[0];
      INGOT_UNROLL
      for (int other = 1; other < kRowWarps; ++other) reducer.merge(slots[other]);
    }
    Body::keep(Constant<kStage>{}, reducer, columns, 0, results);
    if constexpr (kStage + 1 < Body::kStages) reduce<kStage + 1>();
  }
};

template <class C, class Body, class RowBody>
INGOT_DEVICE void reduce_rows(const Args& args) {
  const Index row = Index{block_x()} * (C::kThreads / C::kRowThreads) + thread_index() / C::kRowThreads;
  const int lane = thread_index() % C::kRowThreads;
  // Threads past the last row repeat it, since they take part in shuffles and barriers.
  RowReduction<C, Body> state{args, lesser(row, C::rows(args) - 1), lane * C::kWidth, C::columns(args)};

  // Slots past the end repeat the first column, which an empty row lacks.
  const bool has_columns = state.columns > 0;
  INGOT_UNROLL
  for (int slot = 0; slot < C::kHeld && has_columns; ++slot)
    state.fixed[slot] = Body::load_fixed(args, state.position(slot));
  wait_for_inputs();
  release_dependents();
  INGOT_UNROLL
  for (int slot = 0; slot < C::kHeld && has_columns; ++slot)
    state.loaded[slot] = Body::load(args, state.position(slot));

  state.template reduce<0>();
  if (row != state.row) return;
  state.for_each_vector([&](const Point<2>& at, const auto& constants, const auto& operands) {
    Body::store(args, at, constants, operands, state.results);
  });
  if (lane == 0) finish_vector<RowBody>(args, Point<1>{{row}}, state.results);
}
