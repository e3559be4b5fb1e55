// softmax(q k^T + bias) v on tensor cores, a tile of keys at a time with a running maximum and sum, so that the scores
// never leave registers. A warp takes `C::kSlabs` slabs of 16 queries. `C::q`, `C::k` and `C::v` take {head, position},
// where a head is one of all the batches'. Where queries are few, `C::kTeams` teams of warps share out the keys.
#pragma once

#include "fragments.cuh"

template <class C, class Body>
struct FlashAttention {
  using Element = typename C::Element;

  static constexpr int kTeamThreads = 32 * C::kWarps;
  static constexpr int kThreads = kTeamThreads * C::kTeams;
  static constexpr int kStageKeys = C::kKeys * C::kTeams;
  static constexpr int kQueries = 16 * C::kSlabs * C::kWarps;
  static constexpr int kDepth = (C::kDepth + 15) / 16 * 16;
  static constexpr int kValueDepth = (C::kValueDepth + 31) / 32 * 32;
  /// Rows that are an odd number of chunks apart share no bank.
  static constexpr int kKeyPitch = 2 * kDepth + 16;
  static constexpr int kValuePitch = 2 * kValueDepth + 16;
  static constexpr int kStageBytes = kStageKeys * (kKeyPitch + kValuePitch);
  static constexpr int kRows = 2 * C::kSlabs;

  const Args& args;
  Index head, first_query;
  u32 queries[C::kSlabs][kDepth / 16][4];
  float peaks[kRows], totals[kRows] = {};
  float sums[C::kSlabs][kValueDepth / 2] = {};

  static INGOT_DEVICE char* stage_memory(int stage) {
    return shared_memory() + kQueries * kKeyPitch + stage * kStageBytes;
  }
  static INGOT_DEVICE int warp_query() { return thread_index() % kTeamThreads / 32 * 16 * C::kSlabs; }
  static INGOT_DEVICE int team() { return C::kTeams > 1 ? thread_index() / kTeamThreads : 0; }

  /// A mask of -FLT_MAX must stay finite, so with a bias the change of base waits until the maximum is subtracted.
  static INGOT_DEVICE float to_base_two() { return C::kBiased ? kLog2E : kLog2E * C::scale(); }

  INGOT_DEVICE float& sum_at(int row, int i) { return sums[row / 2][i / 2 * 4 + row % 2 * 2 + i % 2]; }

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
      copy_rows<kStageKeys, kKeyPitch, C::kDepth>(stage_memory(stage), first, C::keys(args), [&](Index key) {
        return C::k(args, {{head, key}});
      });
      copy_rows<kStageKeys, kValuePitch, C::kValueDepth>(stage_memory(stage) + kStageKeys * kKeyPitch, first,
                                                         C::keys(args), [&](Index key) {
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
      const float decay = fast_exp2((peaks[row] - origin) * to_base_two());
      peaks[row] = peak;
      totals[row] *= decay;
      INGOT_UNROLL
      for (int i = 0; i < C::kKeys / 4; ++i) {
        float& x = scores[row / 2][i / 2 * 4 + row % 2 * 2 + i % 2];
        x = fast_exp2(C::kBiased ? (x - origin) * to_base_two() : x * to_base_two() - origin * to_base_two());
        totals[row] += x;
      }
      INGOT_UNROLL
      for (int i = 0; i < kValueDepth / 4; ++i) sum_at(row, i) *= decay;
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
    score<kWhole>(scores, stage_memory(stage) + team() * C::kKeys * kKeyPitch, left);
    weigh<kWhole>(scores, biases, left);
    accumulate<kWhole>(scores, stage_memory(stage) + kStageKeys * kKeyPitch + team() * C::kKeys * kValuePitch, left);
  }

  /// Hands every team's sums to the first, through the stages' memory.
  INGOT_DEVICE void merge_teams() {
    constexpr int kPerRow = kValueDepth / 4 + 2;
    const auto slot = [&](int other, int row, int i) -> float& {
      return reinterpret_cast<float*>(
          stage_memory(0))[(((other - 1) * kRows + row) * kPerRow + i) * kTeamThreads + thread_index() % kTeamThreads];
    };
    sync_block();
    INGOT_UNROLL
    for (int row = 0; row < kRows && team() > 0; ++row) {
      slot(team(), row, 0) = peaks[row];
      slot(team(), row, 1) = totals[row];
      INGOT_UNROLL
      for (int i = 0; i < kValueDepth / 4; ++i) slot(team(), row, i + 2) = sum_at(row, i);
    }
    sync_block();
    if (team() > 0) return;
    INGOT_UNROLL
    for (int row = 0; row < kRows; ++row) {
      float peak = peaks[row];
      INGOT_UNROLL
      for (int other = 1; other < C::kTeams; ++other) peak = fn::max(peak, slot(other, row, 0));
      const float origin = peak == lowest<float>() ? 0 : peak;
      const float decay = fast_exp2((peaks[row] - origin) * to_base_two());
      totals[row] *= decay;
      INGOT_UNROLL
      for (int i = 0; i < kValueDepth / 4; ++i) sum_at(row, i) *= decay;
      INGOT_UNROLL
      for (int other = 1; other < C::kTeams; ++other) {
        const float share = fast_exp2((slot(other, row, 0) - origin) * to_base_two());
        totals[row] += share * slot(other, row, 1);
        INGOT_UNROLL
        for (int i = 0; i < kValueDepth / 4; ++i) sum_at(row, i) += share * slot(other, row, i + 2);
      }
    }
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
      for (int i = 0; i < kValueDepth / 4; ++i) sum_at(row, i) *= factor;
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
    // With a single stage, it holds all the keys.
    constexpr int kFilled = greater(C::kStages - 1, 1);
    INGOT_NO_UNROLL
    for (int stage = 0; stage < kFilled; ++stage) copy_keys(stage, stage * kStageKeys);
    const bool idle = first_query + warp_query() >= C::queries(args);
    int stage = 0, free_stage = C::kStages - 1;
    INGOT_NO_UNROLL
    for (Index first = 0; first < C::keys(args); first += kStageKeys) {
      wait_copies<kFilled - 1>();
      sync_block();
      if constexpr (C::kStages > 1) copy_keys(free_stage, first + kFilled * kStageKeys);
      if (first == 0) load_queries();
      const Index own = first + team() * C::kKeys;
      if (!idle && own < C::keys(args)) {
        if (C::kWholeTiles || own + C::kKeys <= C::keys(args)) {
          attend<true>(stage, own);
        } else {
          attend<false>(stage, own);
        }
      }
      free_stage = stage;
      stage = stage + 1 == C::kStages ? 0 : stage + 1;
    }
    if constexpr (C::kTeams > 1) merge_teams();
    if (!idle && team() == 0) finish();
  }
};
