#pragma once

#include "runtime/cpu/kernels/vectors.h"

INGOT_BEGIN_KERNELS;
namespace ingot::cpu::INGOT_ISA {

/// Six rows of sums, the panel's vectors and one broadcast fill 29 of 32 registers, or 15 of 16.
inline constexpr int kPanelVectors = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_EMU128 ? 2 : 4;
inline constexpr Index kWordBytes = 4;

/// The last vector of a panel, which may be whole. Masks are free only with AVX-512.
struct Last {
  Index count;
};
HWY_INLINE Floats load(const float* from, Last span) {
  return HWY_TARGET != HWY_AVX3 && HWY_LIKELY(span.count == kLanes) ? load(from) : load(from, Part{span.count});
}
HWY_INLINE void store(Floats v, float* to, Last span) {
  if (HWY_TARGET != HWY_AVX3 && HWY_LIKELY(span.count == kLanes)) return store(v, to);
  store(v, to, Part{span.count});
}

/// Calls `body(sum, row, column, span)` for each register of a tile.
template <class Vector, int kRows, int kVectors, class Body>
HWY_INLINE void for_tile(Vector (&sums)[kRows][kVectors], Last last, const Body& body) {
  INGOT_UNROLLED for (int r = 0; r < kRows; ++r) {
    INGOT_UNROLLED for (int v = 0; v < kVectors - 1; ++v) body(sums[r][v], r, v * kLanes, Whole{});
    body(sums[r][kVectors - 1], r, (kVectors - 1) * kLanes, last);
  }
}

#define INGOT_TILE_LAMBDA HWY_ATTR __attribute__((always_inline))

struct FloatArithmetic {
  using Word = float;
  using Vector = Floats;
  static constexpr int kRows = kTileRows;

  static HWY_INLINE Vector multiply_add(Vector x, Vector w, Vector sum) { return hn::MulAdd(x, w, sum); }

  template <int kTile, int kVectors>
  static HWY_INLINE void finish(Vector (&sums)[kTile][kVectors], const Sink sink, Index row, Last last) {
    if (sink.bias != nullptr) {
      for_tile(sums, last, [&](Floats& x, Index, Index column, auto span) INGOT_TILE_LAMBDA {
        x = hn::Add(x, load(sink.bias + column, span));
      });
    }
    if (sink.addend != nullptr) {
      for_tile(sums, last, [&](Floats& x, Index r, Index column, auto span) INGOT_TILE_LAMBDA {
        x = hn::Add(x, load(addend_row(sink, row + r) + column, span));
      });
    }
    if (sink.leaks) {
      for_tile(sums, last, [&](Floats& x, Index, Index, auto) INGOT_TILE_LAMBDA { x = leak(x, splat(sink.slope)); });
    }
    if (sink.clamps) {
      for_tile(sums, last, [&](Floats& x, Index, Index, auto) INGOT_TILE_LAMBDA {
        x = at_most(at_least(x, splat(sink.low)), splat(sink.high));
      });
    }
    for_tile(sums, last, [&](Floats& x, Index r, Index column, auto span) INGOT_TILE_LAMBDA {
      store(x, out_row(sink, row + r) + column, span);
    });
  }
};

/// A stream of cache lines to fetch, one step for each word of depth.
struct Prefetch {
  const std::byte* next;
  Index step;
};

template <class Arithmetic, int kRows, int kVectors>
void multiply_tile(const Block& block, const Sink& sink, Index row, Prefetch prefetch) {
  using Word = typename Arithmetic::Word;
  using Vector = typename Arithmetic::Vector;
  const hn::ScalableTag<Word> words;

  Vector sums[kRows][kVectors];
  INGOT_UNROLLED for (int r = 0; r < kRows; ++r) {
    INGOT_UNROLLED for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::Zero(words);
  }
  if (block.initial != nullptr) {
    const Word* initial = static_cast<const Word*>(block.initial) + row * block.initial_stride;
    INGOT_UNROLLED for (int r = 0; r < kRows; ++r) {
      INGOT_UNROLLED for (int v = 0; v < kVectors; ++v) {
        sums[r][v] = hn::LoadU(words, initial + r * block.initial_stride + v * kLanes);
      }
    }
  }

  if (block.fetches_results) {
    INGOT_UNROLLED for (int r = 0; r < kRows; ++r) {
      INGOT_UNROLLED for (int line = 0; line < kVectors * kLanes; line += 16) {
        __builtin_prefetch(out_row(sink, row + r) + line, 1);
        if (sink.addend != nullptr) __builtin_prefetch(addend_row(sink, row + r) + line);
      }
    }
  }

  const Word* weights = reinterpret_cast<const Word*>(block.weights);
  const Index end = block.offset + block.depth * kWordBytes;
  const std::byte* const* table = block.table + row;
  Index taps = block.taps;
  do {
    const std::byte* rows[kRows];
    INGOT_UNROLLED for (int r = 0; r < kRows; ++r) rows[r] = table[r];
    Index at = block.offset;
    const auto take_word = [&]() INGOT_TILE_LAMBDA {
      Vector w[kVectors];
      INGOT_UNROLLED for (int v = 0; v < kVectors; ++v) w[v] = hn::LoadU(words, weights + v * kLanes);
      INGOT_UNROLLED for (int r = 0; r < kRows; ++r) {
        Word word;
        std::memcpy(&word, rows[r] + at, sizeof(word));
        const Vector x = hn::Set(words, word);
        INGOT_UNROLLED for (int v = 0; v < kVectors; ++v) sums[r][v] = Arithmetic::multiply_add(x, w[v], sums[r][v]);
      }
      weights += kVectors * kLanes;
      at += kWordBytes;
    };
    // With few multiplications to a word, the loop's own instructions would hold them up.
    if constexpr (HWY_TARGET == HWY_AVX2 && kRows >= 5) {
      while (at + 4 * kWordBytes <= end) {
        __builtin_prefetch(prefetch.next, 0, 2);
        prefetch.next += 4 * prefetch.step;
        INGOT_UNROLLED for (int i = 0; i < 4; ++i) take_word();
      }
    }
    while (at != end) {
      __builtin_prefetch(prefetch.next, 0, 2);
      prefetch.next += prefetch.step;
      take_word();
    }
    table += block.table_stride;
  } while (--taps != 0);

  Arithmetic::finish(sums, sink, row, Last{block.columns - (kVectors - 1) * kLanes});
}

using TileKernel = void (*)(const Block&, const Sink&, Index, Prefetch);

template <class Arithmetic, int... kIndex>
constexpr std::array<TileKernel, sizeof...(kIndex)> tile_kernels(std::integer_sequence<int, kIndex...> /*indices*/) {
  return {&multiply_tile<Arithmetic, kIndex % Arithmetic::kRows + 1, kIndex / Arithmetic::kRows + 1>...};
}

/// The block has at least one row, tap and word.
template <class Arithmetic>
void multiply(const Block& block, const Sink& sink) {
  constexpr int kRows = Arithmetic::kRows;
  static constexpr auto kTiles = tile_kernels<Arithmetic>(std::make_integer_sequence<int, kRows * kPanelVectors>());
  const Index vectors = (block.columns + kLanes - 1) / kLanes;
  const TileKernel* by_rows = &kTiles[(vectors - 1) * kRows];
  const Index tiles = (block.rows + kRows - 1) / kRows;
  const Index words = block.taps * block.depth;

  Prefetch prefetch{block.weights, 0};
  if (block.prefetch_bytes > 0) {
    prefetch.next = block.prefetch != nullptr ? block.prefetch : block.weights + words * vectors * kLanes * kWordBytes;
    prefetch.step = std::min<Index>(64, (block.prefetch_bytes + tiles * words - 1) / (tiles * words));
  }
  for (Index row = 0; row < block.rows;) {
    // The last two tiles share their rows, since a very short one cannot keep the multipliers busy.
    const Index left = block.rows - row;
    const Index rows = left >= 2 * kRows ? kRows : (left > kRows ? (left + 1) / 2 : left);
    by_rows[rows - 1](block, sink, row, prefetch);
    prefetch.next += prefetch.step * words;
    row += rows;
  }
}

}  // namespace ingot::cpu::INGOT_ISA
INGOT_END_KERNELS;
