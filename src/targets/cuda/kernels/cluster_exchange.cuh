// The blocks of a cluster each hold a partial sum of one tile. They share out its vectors, and each sends the others
// theirs through distributed shared memory, so that every block adds up and stores a part.
#pragma once

#include "device_hopper.cuh"
#include "fragments.cuh"

/// For the first `kWarps` warps of `kSplit` blocks. The cluster must synchronise between `set_up` and `run`.
template <class Stores, int kWarps, int kSplit>
struct ClusterExchange {
  /// A unit is one vector from each lane of a warp. Blocks own the units in turn.
  static constexpr int kWarpUnits = Stores::kGroups * Stores::kRows;
  static constexpr int kUnits = kWarps * kWarpUnits;
  static constexpr int kMostOwned = (kUnits + kSplit - 1) / kSplit;
  static constexpr int kUnitBytes = 32 * 32;
  static constexpr int kInboxBytes = (kSplit - 1) * kMostOwned * kUnitBytes;
  static_assert(kWarpUnits <= 32);

  char* inbox;
  Barrier* barrier;
  int rank;

  static INGOT_DEVICE int unit_of(int vector) { return thread_index() / 32 * kWarpUnits + vector; }

  /// By one thread.
  INGOT_DEVICE void set_up() const {
    init_barrier(barrier, 1);
    arrive_expecting(barrier, (kSplit - 1) * ((kUnits - rank + kSplit - 1) / kSplit) * kUnitBytes);
  }

  /// For `FragmentStores::owned`.
  INGOT_DEVICE u32 owned() const {
    u32 bits = 0;
    INGOT_UNROLL
    for (int vector = 0; vector < kWarpUnits; ++vector) bits |= (unit_of(vector) % kSplit == rank ? 1U : 0U) << vector;
    return bits;
  }

  /// Completes the owned vectors, adding in a fixed order.
  template <class Sums>
  INGOT_DEVICE void run(Sums& sums) const {
    const auto slot = [&](int sender, int vector, int half) {
      return inbox + (sender * kMostOwned + unit_of(vector) / kSplit) * kUnitBytes + half * (kUnitBytes / 2) +
             thread_index() % 32 * 16;
    };
    const auto sum = [&](int vector, int lane) -> auto& {
      return element_of(sums, vector / Stores::kRows, vector % Stores::kRows, lane);
    };
    INGOT_UNROLL
    for (int vector = 0; vector < kWarpUnits; ++vector) {
      const int owner = unit_of(vector) % kSplit;
      if (owner == rank) continue;
      INGOT_UNROLL
      for (int half = 0; half < 2; ++half) {
        send_to_peer(slot(rank > owner ? rank - 1 : rank, vector, half), barrier, owner, word_of(sum(vector, 4 * half)),
                     word_of(sum(vector, 4 * half + 1)), word_of(sum(vector, 4 * half + 2)),
                     word_of(sum(vector, 4 * half + 3)));
      }
    }
    wait_phase(barrier, 0);
    INGOT_UNROLL
    for (int vector = 0; vector < kWarpUnits; ++vector) {
      if (unit_of(vector) % kSplit != rank) continue;
      INGOT_UNROLL
      for (int i = 0; i < 2 * (kSplit - 1); ++i) {
        const auto share = *reinterpret_cast<const Vector<u32, 4>*>(slot(i / 2, vector, i % 2));
        INGOT_UNROLL
        for (int lane = 0; lane < 4; ++lane) add_word(sum(vector, 4 * (i % 2) + lane), share.at[lane]);
      }
    }
  }
};
