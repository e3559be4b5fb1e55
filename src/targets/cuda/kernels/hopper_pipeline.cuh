// What Hopper's warp-specialised kernels share: a ring of stages between one producing thread and the warpgroups.
#pragma once

#include "access.cuh"
#include "device_hopper.cuh"

template <int kStages>
struct Ring {
  Barrier full[kStages], empty[kStages];
  /// Lets two warpgroups take tiles in turn. It also keeps each from looking a whole lap ahead, where parities repeat.
  Barrier turn[2];

  /// `readers` warps release each stage.
  INGOT_DEVICE void set_up(int readers) {
    INGOT_UNROLL
    for (int stage = 0; stage < kStages; ++stage) {
      init_barrier(&full[stage], 1);
      init_barrier(&empty[stage], readers);
    }
    init_barrier(&turn[0], 4);
    init_barrier(&turn[1], 4);
  }

  struct Cursor {
    int stage = 0, parity = 0;
    INGOT_DEVICE void advance() {
      if (++stage == kStages) stage = 0, parity ^= 1;
    }
    INGOT_DEVICE void skip(int steps) {
      parity ^= (stage + steps) / kStages & 1;
      stage = (stage + steps) % kStages;
    }
  };
};

INGOT_DEVICE void arrive_as_warp(Barrier* barrier) {
  if (thread_index() % 32 == 0) arrive(barrier);
}

/// The tile to take in place of `index`: the last extent but one says whether to go backwards.
INGOT_DEVICE Index directed(const Args& args, Index index, Index tiles) {
  return args.extents[sizeof(args.extents) / sizeof(i64) - 2] != 0 ? tiles - 1 - index : index;
}

/// Starts this block's share of fetching the weights that the last pointer and extent name. A later launch needs them,
/// and could not wait for memory as cheaply. One thread of each block with `block_y() == 0` calls it.
INGOT_DEVICE void prefetch_later_weights(const Args& args) {
  constexpr int kPiece = 8192;
  const char* weights = static_cast<const char*>(args.pointers[sizeof(args.pointers) / sizeof(void*) - 1]);
  const int bytes = static_cast<int>(args.extents[sizeof(args.extents) / sizeof(i64) - 1]);
  INGOT_NO_UNROLL
  for (i64 first = i64{block_x()} * kPiece; first < bytes; first += i64{grid_x()} * kPiece) {
    prefetch_bytes(weights + first, lesser(kPiece, bytes - static_cast<int>(first)));
  }
}

/// Waits for all of this warpgroup's products, after which its sums may be read.
template <class Sum, int kSlabs, int kSums>
INGOT_DEVICE void finish_products(Sum (&sums)[kSlabs][kSums]) {
  wait_products<0>();
  INGOT_UNROLL
  for (int i = 0; i < kSlabs * kSums; ++i) pin(sums[i / kSums][i % kSums]);
}

/// Runs `produce()` on the first thread after `kGroups` warpgroups, and `consume(group)` on those. With `kTrades`, the
/// producer has a whole warpgroup, which gives its registers to the others.
template <int kGroups, bool kTrades, class Produce, class Consume>
INGOT_DEVICE void take_roles(Produce produce, Consume consume) {
  // Through a shuffle, the compiler knows that a warp agrees on its group.
  const int group = shuffle(thread_index() / 128, 0);
  if (group == kGroups) {
    if constexpr (kTrades) shrink_registers<40>();
    if (thread_index() == 128 * kGroups) produce();
    sync_warp();
  } else {
    if constexpr (kTrades) grow_registers<232>();
    consume(group);
  }
}
