// The host version of src/targets/cuda/kernels/device_hopper.cuh, which says what each function means.
#pragma once

#include "device.cuh"

// Clusters.

inline int cluster_rank() { return ingot_machine->block->rank; }
inline void wait_cluster() { ingot_machine->wait_cluster(); }
inline void arrive_cluster_relaxed() { ingot_machine->arrive_cluster(); }

// Transaction barriers.

struct Barrier {
  u64 state;
};

inline void init_barrier(Barrier* barrier, int arrivals) { ingot_machine->init_barrier(barrier, arrivals); }
inline void publish_barriers() {}
inline void arrive(Barrier* barrier) { ingot_machine->arrive(barrier, cluster_rank(), 0); }
inline void arrive_at_peer(Barrier* barrier, int rank) { ingot_machine->arrive(barrier, rank, 0); }
inline void arrive_expecting(Barrier* barrier, int bytes) { ingot_machine->arrive(barrier, cluster_rank(), bytes); }
inline void wait_phase(Barrier* barrier, int parity) { ingot_machine->wait_phase(barrier, parity); }

inline void send_to_peer(void* shared, Barrier* barrier, int rank, u32 a, u32 b, u32 c, u32 d) {
  const u32 words[] = {a, b, c, d};
  ingot_machine->send_to_peer(shared, barrier, rank, words);
}

// TMA.

inline void prefetch_map(const TensorMap*) {}
inline void prefetch_bytes(const void* /*first*/, int /*bytes*/) {}
inline void prefetch_tile(const TensorMap*, int, int, int) {}

inline void load_tile(void* shared, const TensorMap* map, Barrier* barrier, int x, int y, int z) {
  const int corner[] = {x, y, z};
  ingot_machine->load_tile(shared, map, barrier, corner, 3, -1);
}

inline void multicast_tile(void* shared, const TensorMap* map, Barrier* barrier, int x, int y, int z, u16 ranks) {
  const int corner[] = {x, y, z};
  ingot_machine->load_tile(shared, map, barrier, corner, 3, ranks);
}

inline void load_patch(void* shared, const TensorMap* map, Barrier* barrier, int channel, int x, int y, int image) {
  const int corner[] = {channel, x, y, image};
  ingot_machine->load_tile(shared, map, barrier, corner, 4, -1);
}

inline void load_windows(void* shared, const TensorMap* map, Barrier* barrier, int channel, int x, int y, int image,
                         u16 offset_x, u16 offset_y) {
  const int corner[] = {channel, x, y, image};
  ingot_machine->load_windows(shared, map, barrier, corner, offset_x, offset_y);
}

// Warpgroups.

template <int kRegisters>
inline void shrink_registers() {
  static_assert(kRegisters % 8 == 0 && kRegisters >= 24 && kRegisters <= 256);
  ingot_machine->sync_warpgroup();
}
template <int kRegisters>
inline void grow_registers() {
  shrink_registers<kRegisters>();
}

template <int kRowBytes, int kRowsApart = 8>
inline u64 describe_tile(const void* shared) {
  constexpr u64 kSwizzle = kRowBytes == 128 ? 1 : kRowBytes == 64 ? 2 : 3;
  constexpr u64 kEightRows = kRowsApart * kRowBytes / 16;
  return ((shared_address(shared) & 0x3ffff) >> 4) | (u64{1} << 16) | (kEightRows << 32) | (kSwizzle << 62);
}

inline void begin_products() { ingot_machine->begin_products(); }
inline void commit_products() { ingot_machine->commit_products(); }
template <int kPending>
inline void wait_products() {
  ingot_machine->wait_products(kPending);
}

inline void pin(float&) {}
inline void pin(i32&) {}

template <class T, int kColumns, class Sum>
inline void multiply_async(Sum (&sum)[kColumns / 2], u64 a, u64 b, int accumulate) {
  static_assert(kColumns % 8 == 0 && kColumns <= 256);
  static_assert(kSame<T, i8> ? kSame<Sum, i32> : kSame<Sum, float>);
  ingot_machine->multiply_async(kOperand<T>, kColumns, sum, a, b, accumulate != 0);
}
