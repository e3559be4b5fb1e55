// What the matrix kernels share: how sums lie in a warp's registers, and their way through a fusion's stores.
//
// Tensor cores give lane 4g + q the columns 8j + 2q and 8j + 2q + 1 of rows g and g + 8. The rows of the second operand
// are interleaved within each 32 when it is packed, so that those columns are really 8q to 8q + 7. A thread then
// loads and stores whole 16-byte vectors, with no trip through shared memory.
#pragma once

#include "functions.cuh"

/// The column that row `packed` of the second operand holds.
INGOT_DEVICE Index interleaved_column(Index packed) {
  return (packed & ~Index{31}) + (packed & 6) * 4 + (packed & 24) / 4 + (packed & 1);
}

template <class Element>
struct SumOf {
  using Type = float;
};
template <>
struct SumOf<i8> {
  using Type = i32;
};

INGOT_DEVICE u32 word_of(float sum) { return bits_of(sum); }
INGOT_DEVICE u32 word_of(i32 sum) { return static_cast<u32>(sum); }
INGOT_DEVICE void add_word(float& sum, u32 word) { sum += float_from_bits(word); }
INGOT_DEVICE void add_word(i32& sum, u32 word) { sum += static_cast<i32>(word); }

/// Where chunk `chunk` of 16 bytes lies in a tile with rows of `kRowBytes`, so that eight rows share no bank.
template <int kRowBytes>
INGOT_DEVICE int swizzled(int row, int chunk) {
  return row * kRowBytes + (chunk ^ (row * kRowBytes / 128 % (kRowBytes / 16))) * 16;
}

/// Element `lane` of a thread's vector in a group of 32 columns, and in its row-th row.
template <class Sums>
INGOT_DEVICE auto& element_of(Sums& sums, int group, int row, int lane) {
  return sums[row / 2][16 * group + lane / 2 * 4 + row % 2 * 2 + lane % 2];
}

template <class Sums>
INGOT_DEVICE Vector<float, 8> vector_of(const Sums& sums, int group, int row) {
  Vector<float, 8> result;
  INGOT_UNROLL
  for (int lane = 0; lane < 8; ++lane) result.at[lane] = static_cast<float>(element_of(sums, group, row, lane));
  return result;
}

/// Stores a warp's `kSlabs` slabs of 16 rows by `kColumns`. `Body` takes {batch, row, column}. Operands are fetched
/// `kAhead` groups of 32 columns ahead of their use, and the first of them before the sums are even ready.
template <class Body, int kSlabs, int kColumns, int kAhead>
struct FragmentStores {
  static constexpr int kGroups = kColumns / 32;
  static constexpr int kRows = 2 * kSlabs;
  static constexpr int kEarly = kAhead < kGroups ? kAhead : kGroups;

  const Args& args;
  Index batch, first_column, end_column;
  /// Negative for a row that does not exist.
  Index rows[kRows];
  /// Bit `kRows * group + row` says whether this thread stores that vector.
  u32 owned = ~0U;
  typename Body::Fixed fixed[kGroups];
  typename Body::Loaded loaded[kGroups][kRows];

  INGOT_DEVICE explicit FragmentStores(const Args& arguments) : args(arguments) {}

  /// For a warp whose slabs start at `first_row` and lie `slab_stride` rows apart.
  INGOT_DEVICE void place(Index first_row, int slab_stride, Index end_row) {
    INGOT_UNROLL
    for (int i = 0; i < kRows; ++i) {
      const Index row = first_row + i / 2 * slab_stride + i % 2 * 8 + thread_index() % 32 / 4;
      rows[i] = row < end_row ? row : -1;
    }
  }

  INGOT_DEVICE Index column(int group) const { return first_column + 32 * group + thread_index() % 4 * 8; }
  INGOT_DEVICE bool owns(int group, int row) const { return (owned >> (kRows * group + row) % 32 & 1) != 0; }
  INGOT_DEVICE bool is_live(int group, int row) const {
    return owns(group, row) && rows[row] >= 0 && column(group) < end_column;
  }

  INGOT_DEVICE void fetch_fixed(int group) {
    fixed[group] = Body::load_fixed(args, {{0, 0, column(group) < end_column ? column(group) : 0}});
  }
  INGOT_DEVICE void fetch_operands(int group) {
    INGOT_UNROLL
    for (int row = 0; row < kRows; ++row) {
      // Left unset, it would hold its registers all the way round a loop over tiles.
      loaded[group][row] = {};
      if (is_live(group, row)) loaded[group][row] = Body::load(args, {{batch, rows[row], column(group)}});
    }
  }

  /// Touches only weights.
  INGOT_DEVICE void fetch_early_fixed() {
    INGOT_UNROLL
    for (int group = 0; group < kEarly; ++group) fetch_fixed(group);
  }
  INGOT_DEVICE void fetch_early_operands() {
    INGOT_UNROLL
    for (int group = 0; group < kEarly; ++group) fetch_operands(group);
  }

  template <class Sum>
  INGOT_DEVICE void store(Sum (&sums)[kSlabs][kColumns / 2]) {
    INGOT_UNROLL
    for (int group = 0; group < kGroups; ++group) {
      if (group + kAhead < kGroups) {
        fetch_fixed(group + kAhead);
        fetch_operands(group + kAhead);
      }
      INGOT_UNROLL
      for (int row = 0; row < kRows; ++row) {
        if (is_live(group, row)) {
          Body::store(args, {{batch, rows[row], column(group)}}, fixed[group], loaded[group][row],
                      vector_of(sums, group, row));
        }
      }
    }
  }
};

/// A tile's place in a product. Columns vary fastest, so that tiles that run together share rows of the first operand.
template <class C>
struct TilePosition {
  Index batch, row, column;

  INGOT_DEVICE TilePosition(const Args& args, Index tile, int tile_rows, int tile_columns) {
    const Index across = tiles_over(C::columns(args), tile_columns), down = tiles_over(C::rows(args), tile_rows);
    column = modulo(tile, across) * tile_columns;
    batch = C::kBatched ? quotient(tile, across * down) : 0;
    row = (quotient(tile, across) - batch * down) * tile_rows;
  }

  /// The groups of a convolution are batches that lie side by side in the result.
  template <class Stores>
  INGOT_DEVICE void aim(const Args& args, Stores& stores, int column_offset) const {
    const Index base = C::kGrouped ? batch * C::columns(args) : 0;
    stores.batch = C::kGrouped ? 0 : batch;
    stores.first_column = base + column + column_offset;
    stores.end_column = base + C::columns(args);
  }
};

template <class Element, int kSlabs, int kColumns>
struct WarpSlice;

#if INGOT_ARCHITECTURE >= 75
/// `multiply_tile` on four sums within a longer array.
template <class Element, class Sum>
INGOT_DEVICE void multiply_into(Sum* sums, const u32 (&a)[4], u32 b0, u32 b1) {
  multiply_tile<Element>(*reinterpret_cast<Sum(*)[4]>(sums), a, b0, b1);
}

template <class Element>
INGOT_DEVICE void load_fragment(u32 (&fragment)[4], const char* row) {
  load_matrices(fragment, row);
  INGOT_UNROLL
  for (int i = 0; i < 4 && kSame<Element, tf32>; ++i) fragment[i] = round_to_tf32(fragment[i]);
}

/// A warp's operands over 32 bytes of depth, in registers.
template <class Element, int kSlabs, int kColumns>
struct WarpSlice {
  u32 rows[kSlabs][4], pairs[kColumns / 16][4];

  /// From `chunk` and the next, of two swizzled tiles in shared memory.
  template <int kRowBytes>
  INGOT_DEVICE void load(const char* a, const char* b, int chunk) {
    const int lane = thread_index() % 32;
    // The swizzle repeats every eight rows. With it applied first, each load's own part is a constant offset.
    a = as_base(a + swizzled<kRowBytes>(lane % 16, chunk + lane / 16));
    b = as_base(b + swizzled<kRowBytes>(lane / 16 * 8 + lane % 8, chunk + lane / 8 % 2));
    INGOT_UNROLL
    for (int slab = 0; slab < kSlabs; ++slab) load_fragment<Element>(rows[slab], a + 16 * slab * kRowBytes);
    INGOT_UNROLL
    for (int pair = 0; pair < kColumns / 16; ++pair) load_fragment<Element>(pairs[pair], b + 16 * pair * kRowBytes);
  }

  /// sums += a b^T
  template <class Sum>
  INGOT_DEVICE void multiply(Sum (&sums)[kSlabs][kColumns / 2]) const {
    INGOT_UNROLL
    for (int pair = 0; pair < kColumns / 16; ++pair) {
      INGOT_UNROLL
      for (int slab = 0; slab < kSlabs; ++slab) {
        multiply_into<Element>(sums[slab] + 8 * pair, rows[slab], pairs[pair][0], pairs[pair][1]);
        multiply_into<Element>(sums[slab] + 8 * pair + 4, rows[slab], pairs[pair][2], pairs[pair][3]);
      }
    }
  }
};

/// sums += a b^T for one warp, over `kChunks` chunks of depth. `a(row, chunk)` and `b(row, chunk)` point into shared
/// memory.
template <class Element, int kChunks, class Sum, int kSlabs, int kSums, class A, class B>
INGOT_DEVICE void multiply_warp_tile(Sum (&sums)[kSlabs][kSums], A a, B b) {
  const int lane = thread_index() % 32;
  INGOT_UNROLL
  for (int chunk = 0; chunk < kChunks; chunk += 2) {
    u32 rows[kSlabs][4];
    INGOT_UNROLL
    for (int slab = 0; slab < kSlabs; ++slab)
      load_fragment<Element>(rows[slab], a(16 * slab + lane % 16, chunk + lane / 16));
    INGOT_UNROLL
    for (int column = 0; column < 2 * kSums; column += 16) {
      u32 pair[4];
      load_fragment<Element>(pair, b(column + lane / 16 * 8 + lane % 8, chunk + lane / 8 % 2));
      INGOT_UNROLL
      for (int slab = 0; slab < kSlabs; ++slab) {
        multiply_into<Element>(sums[slab] + column / 2, rows[slab], pair[0], pair[1]);
        multiply_into<Element>(sums[slab] + column / 2 + 4, rows[slab], pair[2], pair[3]);
      }
    }
  }
}
#endif
