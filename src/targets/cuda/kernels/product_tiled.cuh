// Matrix products and convolutions (as implicit products) for every GPU: a pipeline of copies through shared memory
// that feeds mma.sync or, with `C::kTensorCores` off, plain multiply-adds in the same fragment layout.
#pragma once

#include "tile_copies.cuh"

template <class C, class Body>
struct TiledProduct {
  using Element = typename C::Element;
  using Sum = typename SumOf<Element>::Type;
  using Chunk = Run<Element, 16 / sizeof(Element)>;

  static constexpr int kThreads = 32 * C::kWarpsDown * C::kWarpsAcross;
  static constexpr int kTileRows = C::kWarpsDown * C::kSlabs * 16;
  static constexpr int kTileColumns = C::kWarpsAcross * C::kWarpColumns;
  using Copies = TileCopies<C, kThreads, kTileRows, kTileColumns>;
  static constexpr int kChunk = Copies::kChunk, kChunks = Copies::kChunks;
  static constexpr int kSums = C::kWarpColumns / 2;
  /// With a single stage the whole depth is one step, and nothing is pipelined.
  static constexpr int kFilled = C::kStages > 1 ? C::kStages - 1 : 1;

  const Args& args;
  TilePosition<C> tile;
  Copies copies;
  Sum sums[C::kSlabs][kSums] = {};
  /// This block's share of the depth.
  Index first, steps;

  INGOT_DEVICE explicit TiledProduct(const Args& arguments)
      : args(arguments), tile(arguments, block_x(), kTileRows, kTileColumns), copies(arguments, tile) {
    const Index all_steps = tiles_over(C::depth(args), Copies::kDepth);
    first = C::kSplit > 1 ? quotient(all_steps * block_y(), C::kSplit) : 0;
    steps = C::kSplit > 1 ? quotient(all_steps * (block_y() + 1), C::kSplit) - first : all_steps;
  }

  INGOT_DEVICE auto locate(Index step) const { return copies.locate(first + step, step < steps); }
  static INGOT_DEVICE int stage_after(int stage) { return stage + 1 == C::kStages ? 0 : stage + 1; }

  static INGOT_DEVICE int warp_row() { return thread_index() / 32 / C::kWarpsAcross * C::kSlabs * 16; }
  static INGOT_DEVICE int warp_column() { return thread_index() / 32 % C::kWarpsAcross * C::kWarpColumns; }
  static INGOT_DEVICE const char* a_rows(int stage) {
    return shared_memory() + stage * Copies::kStageBytes + warp_row() * C::kRowBytes;
  }
  static INGOT_DEVICE const char* b_rows(int stage) {
    return shared_memory() + stage * Copies::kStageBytes + (kTileRows + warp_column()) * C::kRowBytes;
  }

  using Slice = WarpSlice<Element, C::kSlabs, C::kWarpColumns>;
  static constexpr int kSlices = kChunks / 2;

  static INGOT_DEVICE void load(Slice& slice, int stage, int index) {
    slice.template load<C::kRowBytes>(a_rows(stage), b_rows(stage), 2 * index);
  }

  /// Each slice is loaded while the one before it is multiplied, also across the barrier between two steps. So the
  /// tensor cores have work even where a scheduler has a single warp. A copy has less time, so it needs three stages.
  INGOT_DEVICE void multiply_overlapped() {
    Slice slices[2];
    wait_copies<kFilled - 1>();
    sync_block();
    load(slices[0], 0, 0);
    int stage = 0, free_stage = C::kStages - 1;
    INGOT_NO_UNROLL
    for (Index step = 0; step < steps; ++step) {
      const auto ahead = locate(step + kFilled);
      INGOT_UNROLL
      for (int index = 0; index < kSlices; ++index) {
        if (index == kSlices - 1) {
          copies.commit(free_stage, ahead);
          wait_copies<kFilled - 1>();
          sync_block();
          free_stage = stage;
          stage = stage_after(stage);
        }
        load(slices[(index + 1) % 2], stage, (index + 1) % kSlices);
        if (index == 0) copies.start(free_stage, ahead);
        slices[index % 2].multiply(sums);
      }
    }
  }

  INGOT_DEVICE void multiply_in_turn() {
    int stage = 0, free_stage = C::kStages - 1;
    INGOT_NO_UNROLL
    for (Index step = 0; step < steps; ++step) {
      const auto ahead = locate(step + kFilled);
      wait_copies<kFilled - 1>();
      sync_block();
      if constexpr (C::kStages > 1) copies.start(free_stage, ahead);
      if constexpr (C::kTensorCores) {
        INGOT_UNROLL
        for (int index = 0; index < kSlices; ++index) {
          Slice slice;
          load(slice, stage, index);
          slice.multiply(sums);
        }
      } else {
        multiply_plainly(a_rows(stage), b_rows(stage));
      }
      if constexpr (C::kStages > 1) copies.commit(free_stage, ahead);
      free_stage = stage;
      stage = stage_after(stage);
    }
  }

  INGOT_DEVICE void multiply_plainly(const char* a, const char* b) {
    const int lane = thread_index() % 32;
    INGOT_NO_UNROLL
    for (int chunk = 0; chunk < kChunks; ++chunk) {
      const auto own = [&](const char* tile, int row) { return as_base(tile + swizzled<C::kRowBytes>(row, chunk)); };
      const char* first_row = own(a, lane / 4);
      const char* first_columns[2] = {own(b, lane % 4 * 2), own(b, lane % 4 * 2 + 1)};
      Chunk rows[2 * C::kSlabs];
      INGOT_UNROLL
      for (int row = 0; row < 2 * C::kSlabs; ++row) {
        rows[row] = *reinterpret_cast<const Chunk*>(first_row + 8 * row * C::kRowBytes);
      }
      INGOT_UNROLL
      for (int i = 0; i < C::kWarpColumns / 4; ++i) {
        const Chunk column = *reinterpret_cast<const Chunk*>(first_columns[i % 2] + i / 2 * 8 * C::kRowBytes);
        INGOT_UNROLL
        for (int k = 0; k < kChunk; ++k) {
          INGOT_UNROLL
          for (int row = 0; row < 2 * C::kSlabs; ++row) {
            sums[row / 2][i / 2 * 4 + row % 2 * 2 + i % 2] += widen(rows[row][k]) * widen(column[k]);
          }
        }
      }
    }
  }

  /// Leaves this block's sums in memory. The last block of the tile adds them all, in a fixed order, and returns true.
  INGOT_DEVICE bool merge_splits() {
    constexpr int kVectors = C::kSlabs * kSums / 4;
    auto* shares = reinterpret_cast<Vector<u32, 4>*>(C::shares(args)) +
                   Offset{block_x()} * C::kSplit * kVectors * kThreads + thread_index();
    INGOT_UNROLL
    for (int i = 0; i < kVectors; ++i) {
      Sum* four = sums[4 * i / kSums] + 4 * i % kSums;
      shares[(block_y() * kVectors + i) * kThreads] = {
          {word_of(four[0]), word_of(four[1]), word_of(four[2]), word_of(four[3])}};
      four[0] = four[1] = four[2] = four[3] = 0;
    }
    if (!is_last_to_arrive(C::counters(args) + block_x(), C::kSplit)) return false;
    for (int split = 0; split < C::kSplit; ++split) {
      INGOT_UNROLL
      for (int i = 0; i < kVectors; ++i) {
        const Vector<u32, 4> share = load_coherent(shares + (split * kVectors + i) * kThreads);
        INGOT_UNROLL
        for (int j = 0; j < 4; ++j) add_word(sums[4 * i / kSums][4 * i % kSums + j], share.at[j]);
      }
    }
    return true;
  }

  INGOT_DEVICE void run() {
    FragmentStores<Body, C::kSlabs, C::kWarpColumns, C::kAhead> stores(args);
    tile.aim(args, stores, warp_column());
    stores.place(tile.row + warp_row(), 16, C::rows(args));
    stores.fetch_early_fixed();

    if constexpr (!C::kConstantB) wait_for_inputs();
    INGOT_UNROLL
    for (int stage = 0; stage < kFilled; ++stage) copies.start(stage, locate(stage), Copies::kPassesA);
    if constexpr (C::kConstantB) wait_for_inputs();
    release_dependents();
    INGOT_UNROLL
    for (int stage = 0; stage < kFilled; ++stage) {
      copies.start(stage, locate(stage), 0, Copies::kPassesA);
      copies.commit(stage, locate(stage));
    }
    stores.fetch_early_operands();

    if constexpr (C::kOverlapped) {
      multiply_overlapped();
    } else {
      multiply_in_turn();
    }
    if constexpr (C::kSplit > 1) {
      if (!merge_splits()) return;
    }
    stores.store(sums);
  }
};
