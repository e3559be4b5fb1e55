// softmax(q k^T + bias) v on tensor cores, a tile of keys at a time with a running maximum and sum, so that the scores
// never leave registers. A warp takes `C::kSlabs` slabs of 16 queries. `C::q`, `C::k` and `C::v` take {head, position},
// where a head is one of all the batches'.
#pragma once

#include "fragments.cuh"

template <class C, class Body>
struct FlashAttention {
  using Element = typename C::Element;

  static constexpr int kThreads = 32 * C::kWarps;
  static constexpr int kQueries = 16 * C::kSlabs * C::kWarps;
  static constexpr int kDepth = (C::kDepth + 15) / 16 * 16;
  static constexpr int kValueDepth = (C::kValueDepth + 31) / 32 * 32;
  /// Rows that are an odd number of chunks apart share no bank.
  static constexpr int kKeyPitch = 2 * kDepth + 16;
  static constexpr int kValuePitch = 2 * kValueDepth + 16;
  static constexpr int kStageBytes = C::kKeys * (kKeyPitch + kValuePitch);
  static constexpr int kRows = 2 * C::kSlabs;

  const Args& args;
  Index head, first_query;
  u32 queries[C::kSlabs][kDepth / 16][4];
  float peaks[kRows], totals[kRows] = {};
  float sums[C::kSlabs][kValueDepth / 2] = {};

  static INGOT_DEVICE char* stage_memory(int stage) {
    return shared_memory() + kQueries * kKeyPitch + stage * kStageBytes;
  }
  static INGOT_DEVICE int warp_query() { return thread_index() / 32 * 16 * C::kSlabs; }

  /// Rows past `end`, and the depth past `kUsed`, become zeros.
  template <int kCount, int kPitch, int kUsed, class RowAddress>
  static INGOT_DEVICE void copy_rows(char* target, Index first, Index end, RowAddress address) {
    constexpr int kChunks = kPitch / 16 - 1;
    INGOT_UNROLL
    for (int pass = 0; pass < (kCount * kChunks + kThreads - 1) / kThreads; ++pass) {
      const int item = pass * kThreads + thread_index(), row = item / kChunks, chunk = item % kChunks;
      if (kCount * kChunks % kThreads != 0 && row >= kCount) break;
      const bool valid = first + row < end && 8 * chunk < kUsed;
      copy_async(target + row * kPitch + 16 * chunk, address(valid ? first + row : 0) + (valid ? 8 * chunk : 0), valid);
    }
  }

  INGOT_DEVICE void copy_keys(int stage, Index first) const {
    if (first < C::keys(args)) {
      copy_rows<C::kKeys, kKeyPitch, C::kDepth>(stage_memory(stage), first, C::keys(args), [&](Index key) {
        return C::k(args, {{head, key}});
      });
      copy_rows<C::kKeys, kValuePitch, C::kValueDepth>(stage_memory(stage) + C::kKeys * kKeyPitch, first, C::keys(args),
                                                       [&](Index key) {
                                                         return C::v(args, {{head, key}});
                                                       });
    }
    commit_copies();
  }

  INGOT_DEVICE void load_queries() {
    const int lane = thread_index() % 32;
    INGOT_UNROLL
    for (int slab = 0; slab < C::kSlabs; ++slab) {
      const char* row = shared_memory() + (warp_query() + 16 * slab + lane % 16) * kKeyPitch + lane / 16 * 16;
      INGOT_UNROLL
      for (int step = 0; step < kDepth / 16; ++step) load_matrices(queries[slab][step], row + 32 * step);
    }
  }

  using Scores = float[C::kSlabs][C::kKeys / 2];

  // Below, `kWhole` says that the tile is full. If it is not, only its first `left` keys exist.

  template <bool kWhole>
  INGOT_DEVICE void score(Scores& scores, const char* keys, Index left) const {
    const int lane = thread_index() % 32;
    INGOT_UNROLL
    for (int key = 0; key < C::kKeys; key += 16) {
      if (!kWhole && key >= left) break;
      INGOT_UNROLL
      for (int step = 0; step < kDepth / 16; ++step) {
        u32 b[4];
        load_matrices(b, keys + (key + lane / 16 * 8 + lane % 8) * kKeyPitch + 32 * step + lane / 8 % 2 * 16);
        INGOT_UNROLL
        for (int slab = 0; slab < C::kSlabs; ++slab) {
          multiply_into<Element>(scores[slab] + key / 2, queries[slab][step], b[0], b[1]);
          multiply_into<Element>(scores[slab] + key / 2 + 4, queries[slab][step], b[2], b[3]);
        }
      }
    }
  }

  /// Turns scores into weights relative to the running maximum, and rescales what has been summed so far.
  template <bool kWhole>
  INGOT_DEVICE void weigh(Scores& scores, const Scores& biases, Index left) {
    // A mask of -FLT_MAX must stay finite, so with a bias the change of base waits until the maximum is subtracted.
    const float to_base_two = C::kBiased ? kLog2E : kLog2E * C::scale();
    INGOT_UNROLL
    for (int row = 0; row < kRows; ++row) {
      float peak = peaks[row];
      INGOT_UNROLL
      for (int i = 0; i < C::kKeys / 4; ++i) {
        const int place = i / 2 * 4 + row % 2 * 2 + i % 2;
        float& x = scores[row / 2][place];
        if constexpr (C::kBiased) x = x * C::scale() + biases[row / 2][place];
        if (!kWhole && i / 2 * 8 + thread_index() % 4 * 2 + i % 2 >= left) x = lowest<float>();
        peak = fn::max(peak, x);
      }
      peak = fn::max(peak, shuffle_xor(peak, 1));
      peak = fn::max(peak, shuffle_xor(peak, 2));
      const float origin = peak == lowest<float>() ? 0 : peak;
      const float decay = fast_exp2((peaks[row] - origin) * to_base_two);
      peaks[row] = peak;
      totals[row] *= decay;
      INGOT_UNROLL
      for (int i = 0; i < C::kKeys / 4; ++i) {
        float& x = scores[row / 2][i / 2 * 4 + row % 2 * 2 + i % 2];
        x = fast_exp2(C::kBiased ? (x - origin) * to_base_two : x * to_base_two - origin * to_base_two);
        totals[row] += x;
      }
      INGOT_UNROLL
      for (int i = 0; i < kValueDepth / 4; ++i) sums[row / 2][i / 2 * 4 + row % 2 * 2 + i % 2] *= decay;
    }
  }

  template <bool kWhole>
  INGOT_DEVICE void accumulate(const Scores& weights, const char* values, Index left) {
    const int lane = thread_index() % 32;
    INGOT_UNROLL
    for (int key = 0; key < C::kKeys; key += 16) {
      if (!kWhole && key >= left) break;
      u32 a[C::kSlabs][4];
      INGOT_UNROLL
      for (int i = 0; i < 4 * C::kSlabs; ++i) {
        const float* pair = weights[i / 4] + key / 2 + i % 4 * 2;
        a[i / 4][i % 4] = pack_pair<Element>(pair[0], pair[1]);
      }
      INGOT_UNROLL
      for (int column = 0; column < kValueDepth; column += 16) {
        u32 b[4];
        load_matrices<true>(b, values + (key + lane % 16) * kValuePitch + 2 * column + lane / 16 * 16);
        INGOT_UNROLL
        for (int slab = 0; slab < C::kSlabs; ++slab) {
          multiply_into<Element>(sums[slab] + column / 2, a[slab], b[0], b[1]);
          multiply_into<Element>(sums[slab] + column / 2 + 4, a[slab], b[2], b[3]);
        }
      }
    }
  }

  INGOT_DEVICE void fetch_biases(Scores& biases, Index first) const {
    INGOT_UNROLL
    for (int row = 0; row < kRows; ++row) {
      const Index query = lesser(first_query + warp_query() + 8 * row + thread_index() % 32 / 4, C::queries(args) - 1);
      INGOT_UNROLL
      for (int i = 0; i < C::kKeys / 8; ++i) {
        const Index key = first + 8 * i + thread_index() % 4 * 2;
        const auto pair = C::bias(args, {{head, query, key < C::keys(args) ? key : 0}});
        biases[row / 2][4 * i + row % 2 * 2] = pair.at[0];
        biases[row / 2][4 * i + row % 2 * 2 + 1] = pair.at[1];
      }
    }
  }

  template <bool kWhole>
  INGOT_DEVICE void attend(int stage, Index first) {
    Scores scores = {}, biases;
    if constexpr (C::kBiased) fetch_biases(biases, first);
    const Index left = C::keys(args) - first;
    score<kWhole>(scores, stage_memory(stage), left);
    weigh<kWhole>(scores, biases, left);
    accumulate<kWhole>(scores, stage_memory(stage) + C::kKeys * kKeyPitch, left);
  }

  /// Exchanges pairs within each four lanes, so that a lane holds eight neighbouring columns, as the stores expect.
  static INGOT_DEVICE void gather_columns(float* group) {
    INGOT_UNROLL
    for (int bit = 1; bit <= 2; bit *= 2) {
      const bool upper = (thread_index() & bit) != 0;
      INGOT_UNROLL
      for (int i = 0; i < 16; ++i) {
        if ((i / 4 & bit) != 0) continue;
        const float received = shuffle_xor(upper ? group[i] : group[i + 4 * bit], bit);
        group[i] = upper ? received : group[i];
        group[i + 4 * bit] = upper ? group[i + 4 * bit] : received;
      }
    }
  }

  INGOT_DEVICE void finish() {
    INGOT_UNROLL
    for (int row = 0; row < kRows; ++row) {
      float total = totals[row] + shuffle_xor(totals[row], 1);
      total += shuffle_xor(total, 2);
      const float factor = C::value_scale() * fast_reciprocal(total);
      INGOT_UNROLL
      for (int i = 0; i < kValueDepth / 4; ++i) sums[row / 2][i / 2 * 4 + row % 2 * 2 + i % 2] *= factor;
    }
    INGOT_UNROLL
    for (int i = 0; i < C::kSlabs * kValueDepth / 32; ++i) gather_columns(sums[i % C::kSlabs] + i / C::kSlabs * 16);

    FragmentStores<Body, C::kSlabs, kValueDepth, 0> stores(args);
    stores.batch = head;
    stores.first_column = 0;
    stores.end_column = C::kValueDepth;
    stores.place(first_query + warp_query(), 16, C::queries(args));
    stores.store(sums);
  }

  INGOT_DEVICE void run() {
    const Index tiles = tiles_over(C::queries(args), kQueries);
    head = quotient(block_x(), tiles);
    first_query = (block_x() - head * tiles) * kQueries;
    INGOT_UNROLL
    for (int row = 0; row < kRows; ++row) peaks[row] = lowest<float>();
    wait_for_inputs();
    release_dependents();

    copy_rows<kQueries, kKeyPitch, C::kDepth>(shared_memory(), first_query, C::queries(args), [&](Index query) {
      return C::q(args, {{head, query}});
    });
    copy_keys(0, 0);
    copy_keys(1, C::kKeys);
    const bool idle = first_query + warp_query() >= C::queries(args);
    int stage = 0;
    INGOT_NO_UNROLL
    for (Index first = 0; first < C::keys(args); first += C::kKeys, stage ^= 1) {
      wait_copies<1>();
      sync_block();
      if (first == 0) load_queries();
      if (!idle) {
        if (C::kWholeTiles || first + C::kKeys <= C::keys(args)) {
          attend<true>(stage, first);
        } else {
          attend<false>(stage, first);
        }
      }
      if (first + 2 * C::kKeys < C::keys(args)) sync_block();
      copy_keys(stage, first + 2 * C::kKeys);
    }
    if (!idle) finish();
  }
};
