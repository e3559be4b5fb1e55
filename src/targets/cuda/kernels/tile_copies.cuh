// How a tiled product's operands reach shared memory, a step of the depth at a time. Each thread copies one chunk of 16
// bytes in each of several passes over the rows: first those of `a`, which may be windows of an image, then those of
// `b`.
#pragma once

#include "fragments.cuh"

template <class C, int kThreads, int kTileRows, int kTileColumns>
struct TileCopies {
  using Element = typename C::Element;
  using Pointer = decltype(C::b(Args{}, {}));
  using Words = Vector<u32, 4>;

  static constexpr int kChunk = 16 / sizeof(Element);
  static constexpr int kChunks = C::kRowBytes / 16;
  static constexpr int kDepth = kChunk * kChunks;
  static constexpr int kRowsPerPass = kThreads / kChunks;
  static constexpr int kPassesA = (kTileRows + kRowsPerPass - 1) / kRowsPerPass;
  static constexpr int kPasses = kPassesA + (kTileColumns + kRowsPerPass - 1) / kRowsPerPass;
  static constexpr int kStageBytes = (kTileRows + kTileColumns) * C::kRowBytes;
  /// Without cp.async, a step's chunks wait in registers while the step before is multiplied.
  static constexpr bool kHeld = INGOT_ARCHITECTURE < 80;
  static_assert(!kHeld || C::kStages <= 2, "the registers hold one step");
  /// Neighbouring windows overlap. On an H100, though, going through L1 costs more than reading them again from L2.
  static constexpr bool kWindowsInL1 = INGOT_ARCHITECTURE < 90;
  /// Whether a word has a bit for each row and each column of the window.
  static constexpr bool kMasked = C::kHeight + C::kBreadth <= 32;

  /// What the passes of one step share.
  struct Step {
    bool exists, within_depth;
    Index depth;
    Offset to_tap;
    Index down, across;
    u32 tap_bits;
  };
  /// Where a row's window lies. `outside` has a bit for each of its rows and columns that is padding.
  struct Window {
    Index top, left;
    u32 outside;
  };

  const Args& args;
  /// Of this thread's first pass over each operand. With windows, `a` is the first image.
  Pointer a, b;
  /// From there to each pass's row. Where these are constants, they cost neither a register nor an instruction.
  Offset distances[kPasses];
  bool is_row[kPasses];
  Window windows[kPassesA];
  Words held[kPasses];

  /// Rows and columns past the end are zeros. Their sums are never stored.
  INGOT_DEVICE TileCopies(const Args& arguments, const TilePosition<C>& tile) : args(arguments) {
    const auto a_row = [&](Index row) { return C::a(args, {{tile.batch, row}}); };
    const auto b_row = [&](Index column) { return C::b(args, {{tile.batch, column}}); };
    const Index origin = C::kEvenRows ? tile.row + row_of(0) : 0;
    a = a_row(origin) + own_depth();
    b = b_row(tile.column + row_of(0)) + own_depth();
    INGOT_UNROLL
    for (int pass = 0; pass < kPassesA; ++pass) {
      const Index row = tile.row + row_of(pass);
      is_row[pass] = C::kWholeRows || row < C::rows(args);
      if constexpr (C::kWindowed) {
        const Point<2> size = C::output_extent(args);
        windows[pass] = window_of(row, is_row[pass]);
        distances[pass] = (a_row(quotient(row, size[0] * size[1])) - a_row(0)) +
                          C::pixel_offset(args, windows[pass].top, windows[pass].left);
      } else {
        distances[pass] = C::kEvenRows ? first_row(pass) * C::a_stride(args) : a_row(row) - a_row(0);
      }
    }
    INGOT_UNROLL
    for (int pass = kPassesA; pass < kPasses; ++pass) {
      is_row[pass] = C::kWholeColumns || tile.column + row_of(pass) < C::packed_columns(args);
      distances[pass] = first_row(pass) * C::b_stride(args);
    }
  }

  static INGOT_DEVICE int own_depth() { return thread_index() % kChunks * kChunk; }
  static INGOT_DEVICE int first_row(int pass) { return (pass < kPassesA ? pass : pass - kPassesA) * kRowsPerPass; }
  static INGOT_DEVICE int row_of(int pass) { return first_row(pass) + thread_index() / kChunks; }
  static INGOT_DEVICE bool takes_part(int pass) {
    const int end = pass < kPassesA ? kTileRows : kTileColumns;
    return first_row(pass) + kRowsPerPass <= end || row_of(pass) < end;
  }
  static INGOT_DEVICE char* target(int stage, int pass) {
    const int first = first_row(pass) + (pass < kPassesA ? 0 : kTileRows);
    // The swizzle repeats every eight rows, so all passes that start on such a row share one address register.
    return shared_memory() + stage * kStageBytes + first / 8 * 8 * C::kRowBytes +
           swizzled<C::kRowBytes>(first % 8 + thread_index() / kChunks, thread_index() % kChunks);
  }

  INGOT_DEVICE Window window_of(Index row, bool exists) const {
    const Point<2> size = C::output_extent(args), image = C::input_extent(args);
    Window window;
    window.top = modulo(quotient(row, size[1]), size[0]) * C::stride(args)[0] - C::pad_before(args)[0];
    window.left = modulo(row, size[1]) * C::stride(args)[1] - C::pad_before(args)[1];
    window.outside = exists ? 0 : ~0U;
    if constexpr (kMasked) {
      INGOT_UNROLL
      for (int y = 0; y < C::kHeight; ++y)
        window.outside |= within(window.top + y * C::dilation(args)[0], image[0]) ? 0 : 1U << y;
      INGOT_UNROLL
      for (int x = 0; x < C::kBreadth; ++x)
        window.outside |= within(window.left + x * C::dilation(args)[1], image[1]) ? 0 : 1U << (C::kHeight + x);
    }
    return window;
  }

  INGOT_DEVICE Step locate(Index index, bool exists) const {
    const Index first = index * kDepth;
    Step step{exists, C::kWholeSteps || first + own_depth() < C::depth(args), first};
    if constexpr (C::kWindowed) {
      // Where a step never spans two taps, all this is the same in every thread, and costs nearly nothing.
      const Index tap = quotient(first + (C::kWholeTaps ? 0 : own_depth()), C::channels(args));
      const Index y = quotient(tap, C::kBreadth), x = modulo(tap, C::kBreadth);
      step.down = y * C::dilation(args)[0];
      step.across = x * C::dilation(args)[1];
      step.to_tap = C::pixel_offset(args, step.down, step.across) + (first - tap * C::channels(args));
      step.tap_bits = 1U << y % 32 | 1U << (C::kHeight + x) % 32;
    }
    return step;
  }

  INGOT_DEVICE bool sees_image(int pass, const Step& step) const {
    const Window& window = windows[pass];
    if constexpr (kMasked) return (window.outside & step.tap_bits) == 0;
    const Point<2> image = C::input_extent(args);
    return is_row[pass] && within(window.top + step.down, image[0]) && within(window.left + step.across, image[1]);
  }

  /// As it may wrap, the compiler cannot widen its terms first, which would double their registers.
  static INGOT_DEVICE Offset narrow_sum(Offset x, Offset y) {
    return sizeof(Offset) == 4 ? static_cast<i32>(static_cast<u32>(x) + static_cast<u32>(y)) : x + y;
  }

  template <bool kReused>
  INGOT_DEVICE void fetch(int stage, int pass, Pointer source, bool valid) {
    if constexpr (kHeld) {
      held[pass] = {};
      if (valid) held[pass] = *reinterpret_cast<const Words*>(source);
    } else {
      copy_async<kReused>(target(stage, pass), source, valid);
    }
  }

  /// Starts the passes from `begin` to before `end`.
  INGOT_DEVICE void start(int stage, const Step& step, int begin = 0, int end = kPasses) {
    if (!step.exists) return;
    INGOT_UNROLL
    for (int pass = 0; pass < kPasses; ++pass) {
      if (pass < begin || pass >= end || !takes_part(pass)) continue;
      if constexpr (C::kWindowed) {
        if (pass < kPassesA) {
          fetch<kWindowsInL1>(stage, pass, a + narrow_sum(distances[pass], step.to_tap),
                              step.within_depth && sees_image(pass, step));
          continue;
        }
      }
      fetch<false>(stage, pass, (pass < kPassesA ? a : b) + step.depth + distances[pass],
                   step.within_depth && is_row[pass]);
    }
  }

  /// Follows a step's last pass. Its chunks are in shared memory after `wait_copies` and a barrier.
  INGOT_DEVICE void commit(int stage, const Step& step) {
    INGOT_UNROLL
    for (int pass = 0; pass < kPasses && kHeld; ++pass) {
      if (step.exists && takes_part(pass)) *reinterpret_cast<Words*>(target(stage, pass)) = held[pass];
    }
    commit_copies();
  }
};
