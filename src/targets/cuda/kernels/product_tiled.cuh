// Matrix products and convolutions (as implicit products) for every GPU: a pipeline of copies through shared memory
// that feeds mma.sync or, with `C::kTensorCores` off, plain multiply-adds in the same fragment layout.
#pragma once

#include "fragments.cuh"

template <class C, class Body>
struct TiledProduct {
  using Element = typename C::Element;
  using Sum = typename SumOf<Element>::Type;
  using Pointer = decltype(C::b(Args{}, {}));
  using Chunk = Run<Element, 16 / sizeof(Element)>;

  static constexpr int kThreads = 32 * C::kWarpsDown * C::kWarpsAcross;
  static constexpr int kTileRows = C::kWarpsDown * C::kSlabs * 16;
  static constexpr int kTileColumns = C::kWarpsAcross * C::kWarpColumns;
  static constexpr int kChunk = 16 / sizeof(Element);
  static constexpr int kChunks = C::kRowBytes / 16;
  static constexpr int kRowsPerPass = kThreads / kChunks;
  static constexpr int kPassesA = (kTileRows + kRowsPerPass - 1) / kRowsPerPass;
  static constexpr int kPassesB = (kTileColumns + kRowsPerPass - 1) / kRowsPerPass;
  static constexpr int kStageBytes = (kTileRows + kTileColumns) * C::kRowBytes;
  static constexpr int kSums = C::kWarpColumns / 2;

  const Args& args;
  TilePosition<C> tile;
  /// For each row that this thread copies: where its window starts, in memory and in the image.
  Pointer a_rows[kPassesA];
  Index top[kPassesA], left[kPassesA];
  Pointer b_rows[kPassesB];
  Sum sums[C::kSlabs][kSums] = {};

  INGOT_DEVICE explicit TiledProduct(const Args& arguments)
      : args(arguments), tile(arguments, block_x(), kTileRows, kTileColumns) {
    // Rows and columns past the end repeat the last one. Their sums are never stored.
    INGOT_UNROLL
    for (int pass = 0; pass < kPassesA; ++pass) {
      const Index row = lesser(tile.row + copied_row(pass), C::rows(args) - 1);
      if constexpr (C::kWindowed) {
        const Point<2> size = C::output_extent(args);
        const Index image = quotient(row, size[0] * size[1]);
        top[pass] = modulo(quotient(row, size[1]), size[0]) * C::stride(args)[0] - C::pad_before(args)[0];
        left[pass] = modulo(row, size[1]) * C::stride(args)[1] - C::pad_before(args)[1];
        a_rows[pass] = C::a(args, {{tile.batch, image}}) + C::pixel_offset(args, top[pass], left[pass]);
      } else {
        a_rows[pass] = C::a(args, {{tile.batch, row}});
      }
    }
    INGOT_UNROLL
    for (int pass = 0; pass < kPassesB; ++pass) {
      b_rows[pass] = C::b(args, {{tile.batch, lesser(tile.column + copied_row(pass), C::packed_columns(args) - 1)}});
    }
  }

  static INGOT_DEVICE int copied_row(int pass) { return pass * kRowsPerPass + thread_index() / kChunks; }
  static INGOT_DEVICE Index copied_depth(Index step) { return (step * kChunks + thread_index() % kChunks) * kChunk; }
  static INGOT_DEVICE char* copy_target(int stage, int row) {
    return shared_memory() + stage * kStageBytes + swizzled<C::kRowBytes>(row, thread_index() % kChunks);
  }

  INGOT_DEVICE void copy_a(int stage, Index step) {
    const Index k = copied_depth(step);
    Offset offset = k;
    Index down = 0, across = 0;
    if constexpr (C::kWindowed) {
      const Index tap = quotient(k, C::channels(args));
      down = quotient(tap, C::size(args)[1]) * C::dilation(args)[0];
      across = modulo(tap, C::size(args)[1]) * C::dilation(args)[1];
      offset = C::pixel_offset(args, down, across) + (k - tap * C::channels(args));
    }
    INGOT_UNROLL
    for (int pass = 0; pass < kPassesA; ++pass) {
      if (kTileRows % kRowsPerPass != 0 && copied_row(pass) >= kTileRows) break;
      bool valid = C::kWholeSteps || k < C::depth(args);
      if constexpr (C::kWindowed) {
        const Point<2> size = C::input_extent(args);
        valid = valid && within(top[pass] + down, size[0]) && within(left[pass] + across, size[1]);
      }
      copy_async<C::kWindowed>(copy_target(stage, copied_row(pass)), valid ? a_rows[pass] + offset : b_rows[0], valid);
    }
  }

  INGOT_DEVICE void copy_b(int stage, Index step) {
    const Index k = copied_depth(step);
    const bool valid = C::kWholeSteps || k < C::depth(args);
    INGOT_UNROLL
    for (int pass = 0; pass < kPassesB; ++pass) {
      if (kTileColumns % kRowsPerPass != 0 && copied_row(pass) >= kTileColumns) break;
      copy_async(copy_target(stage, kTileRows + copied_row(pass)), b_rows[pass] + (valid ? k : 0), valid);
    }
  }

  static INGOT_DEVICE int warp_row() { return thread_index() / 32 / C::kWarpsAcross * C::kSlabs * 16; }
  static INGOT_DEVICE int warp_column() { return thread_index() / 32 % C::kWarpsAcross * C::kWarpColumns; }

  INGOT_DEVICE void multiply(int stage) {
    const char* a = shared_memory() + stage * kStageBytes + warp_row() * C::kRowBytes;
    const char* b = shared_memory() + stage * kStageBytes + (kTileRows + warp_column()) * C::kRowBytes;
    if constexpr (C::kTensorCores) {
#if INGOT_ARCHITECTURE >= 75
      multiply_warp_tile<Element, kChunks>(
          sums, [&](int row, int chunk) { return a + swizzled<C::kRowBytes>(row, chunk); },
          [&](int row, int chunk) { return b + swizzled<C::kRowBytes>(row, chunk); });
#endif
    } else {
      multiply_plainly(a, b);
    }
  }

  INGOT_DEVICE void multiply_plainly(const char* a, const char* b) {
    const int lane = thread_index() % 32;
    INGOT_NO_UNROLL
    for (int chunk = 0; chunk < kChunks; ++chunk) {
      Chunk rows[2 * C::kSlabs];
      INGOT_UNROLL
      for (int row = 0; row < 2 * C::kSlabs; ++row) {
        rows[row] = *reinterpret_cast<const Chunk*>(a + swizzled<C::kRowBytes>(8 * row + lane / 4, chunk));
      }
      INGOT_UNROLL
      for (int i = 0; i < C::kWarpColumns / 4; ++i) {
        const int packed = i / 2 * 8 + lane % 4 * 2 + i % 2;
        const Chunk column = *reinterpret_cast<const Chunk*>(b + swizzled<C::kRowBytes>(packed, chunk));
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
    const Index all_steps = tiles_over(C::depth(args), kChunks * kChunk);
    const Index first = C::kSplit > 1 ? quotient(all_steps * block_y(), C::kSplit) : 0;
    const Index steps = C::kSplit > 1 ? quotient(all_steps * (block_y() + 1), C::kSplit) - first : all_steps;
    // With a single stage the whole depth is one step, and nothing is pipelined.
    constexpr int kFilled = greater(C::kStages - 1, 1);

    FragmentStores<Body, C::kSlabs, C::kWarpColumns, C::kAhead> stores(args);
    tile.aim(args, stores, warp_column());
    stores.place(tile.row + warp_row(), 16, C::rows(args));
    stores.fetch_early_fixed();

    if constexpr (!C::kConstantB) wait_for_inputs();
    INGOT_UNROLL
    for (int stage = 0; stage < kFilled; ++stage) {
      if (stage < steps) copy_b(stage, first + stage);
    }
    if constexpr (C::kConstantB) wait_for_inputs();
    release_dependents();
    INGOT_UNROLL
    for (int stage = 0; stage < kFilled; ++stage) {
      if (stage < steps) copy_a(stage, first + stage);
      commit_copies();
    }
    stores.fetch_early_operands();

    int stage = 0, free_stage = C::kStages - 1;
    INGOT_NO_UNROLL
    for (Index step = 0; step < steps; ++step) {
      wait_copies<kFilled - 1>();
      sync_block();
      if (step + kFilled < steps) {
        copy_a(free_stage, first + step + kFilled);
        copy_b(free_stage, first + step + kFilled);
      }
      commit_copies();
      multiply(stage);
      free_stage = stage;
      stage = stage + 1 == C::kStages ? 0 : stage + 1;
    }

    if constexpr (C::kSplit > 1) {
      if (!merge_splits()) return;
    }
    stores.store(sums);
  }
};
