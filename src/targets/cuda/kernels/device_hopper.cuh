// Hopper's clusters, transaction barriers, tensor memory accelerator (TMA) and warpgroup products. Like device.cuh, it
// has a host version among the tests.
#pragma once

#include "device.cuh"

// Clusters.

INGOT_DEVICE int cluster_rank() {
  int rank;
  asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
  return rank;
}

/// Every thread of the cluster arrives, then waits. This publishes only barriers initialised before `publish_barriers`.
INGOT_DEVICE void arrive_cluster_relaxed() { asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory"); }
INGOT_DEVICE void wait_cluster() { asm volatile("barrier.cluster.wait.acquire;" ::: "memory"); }

INGOT_DEVICE u32 peer_address(const void* shared, int rank) {
  u32 address;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(shared_address(shared)), "r"(rank));
  return address;
}

// Transaction barriers.

struct Barrier {
  u64 state;
};

INGOT_DEVICE void init_barrier(Barrier* barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(barrier)), "r"(arrivals) : "memory");
}
INGOT_DEVICE void publish_barriers() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

INGOT_DEVICE void arrive(Barrier* barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(barrier)) : "memory");
}
/// Arrives at the same barrier of another block of the cluster.
INGOT_DEVICE void arrive_at_peer(Barrier* barrier, int rank) {
  asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(peer_address(barrier, rank)) : "memory");
}
/// Arrives, and makes the phase wait for this many more bytes.
INGOT_DEVICE void arrive_expecting(Barrier* barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(barrier)), "r"(bytes)
               : "memory");
}
/// Waits until the phase with this parity is complete. On a new barrier, parity 1 is.
INGOT_DEVICE void wait_phase(Barrier* barrier, int parity) {
  asm volatile(
      "{.reg .pred done; retry: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1; @!done bra retry;}" ::"r"(
          shared_address(barrier)),
      "r"(parity)
      : "memory");
}

/// Writes 16 bytes at the same place in a block of the cluster, and counts them on that block's barrier.
INGOT_DEVICE void send_to_peer(void* shared, Barrier* barrier, int rank, u32 a, u32 b, u32 c, u32 d) {
  asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%2, %3, %4, %5}, [%1];" ::"r"(
                   peer_address(shared, rank)),
               "r"(peer_address(barrier, rank)), "r"(a), "r"(b), "r"(c), "r"(d)
               : "memory");
}

// TMA. Coordinates go innermost first, and the whole box counts on the barrier, in range or not.

INGOT_DEVICE void prefetch_map(const TensorMap* map) { asm volatile("prefetch.tensormap [%0];" ::"l"(map) : "memory"); }

/// A box of a map of rank 3.
INGOT_DEVICE void load_tile(void* shared, const TensorMap* map, Barrier* barrier, int x, int y, int z) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%3, %4, %5}], [%2];" ::
          "r"(shared_address(shared)),
      "l"(map), "r"(shared_address(barrier)), "r"(x), "r"(y), "r"(z)
      : "memory");
}

/// Draws a multiple of 16 bytes into the L2 cache.
INGOT_DEVICE void prefetch_bytes(const void* first, int bytes) {
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(first), "r"(bytes));
}

/// Draws such a box into the L2 cache.
INGOT_DEVICE void prefetch_tile(const TensorMap* map, int x, int y, int z) {
  asm volatile("cp.async.bulk.prefetch.tensor.3d.L2.global [%0, {%1, %2, %3}];" ::"l"(map), "r"(x), "r"(y), "r"(z));
}

/// A box, delivered to the same place and barrier in every block whose bit is set in `ranks`.
INGOT_DEVICE void multicast_tile(void* shared, const TensorMap* map, Barrier* barrier, int x, int y, int z, u16 ranks) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
      " [%0], [%1, {%3, %4, %5}], [%2], %6;" ::"r"(shared_address(shared)),
      "l"(map), "r"(shared_address(barrier)), "r"(x), "r"(y), "r"(z), "h"(ranks)
      : "memory");
}

/// A box of a map of rank 4.
INGOT_DEVICE void load_patch(void* shared, const TensorMap* map, Barrier* barrier, int channel, int x, int y,
                             int image) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%3, %4, %5, %6}], "
      "[%2];" ::"r"(shared_address(shared)),
      "l"(map), "r"(shared_address(barrier)), "r"(channel), "r"(x), "r"(y), "r"(image)
      : "memory");
}

/// Consecutive windows of an im2col map of rank 4, from the one whose corner is (x, y), each read at the same offset.
INGOT_DEVICE void load_windows(void* shared, const TensorMap* map, Barrier* barrier, int channel, int x, int y,
                               int image, u16 offset_x, u16 offset_y) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%3, %4, %5, %6}], [%2], {%7, %8};" ::"r"(shared_address(shared)),
      "l"(map), "r"(shared_address(barrier)), "r"(channel), "r"(x), "r"(y), "r"(image), "h"(offset_x), "h"(offset_y)
      : "memory");
}

// Warpgroups.

template <int kRegisters>
INGOT_DEVICE void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kRegisters));
}
template <int kRegisters>
INGOT_DEVICE void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

/// Describes rows of `kRowBytes` (32, 64 or 128), swizzled as TMA writes them, with the depth along the row.
/// Each eight rows start `kRowsApart` after the eight before. Adding n to it moves 16n bytes.
template <int kRowBytes, int kRowsApart = 8>
INGOT_DEVICE u64 describe_tile(const void* shared) {
  constexpr u64 kSwizzle = kRowBytes == 128 ? 1 : kRowBytes == 64 ? 2 : 3;
  constexpr u64 kEightRows = kRowsApart * kRowBytes / 16;
  return ((shared_address(shared) & 0x3ffff) >> 4) | (u64{1} << 16) | (kEightRows << 32) | (kSwizzle << 62);
}

INGOT_DEVICE void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
INGOT_DEVICE void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <int kPending>
INGOT_DEVICE void wait_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
}

/// Keeps the compiler from moving uses of a sum across the asynchronous products that write it.
INGOT_DEVICE void pin(float& sum) { asm volatile("" : "+f"(sum)::"memory"); }
INGOT_DEVICE void pin(i32& sum) { asm volatile("" : "+r"(sum)::"memory"); }

// An asm statement needs its operands spelled out. The descriptors come first, so that the sums always start at %3.
// clang-format off
#define INGOT_NAMES_32 "%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18"
#define INGOT_NAMES_64 INGOT_NAMES_32 ",%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31,%32,%33,%34"
#define INGOT_NAMES_96 INGOT_NAMES_64 ",%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47,%48,%49,%50"
#define INGOT_NAMES_128 INGOT_NAMES_96 ",%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63,%64,%65,%66"
#define INGOT_NAMES_160 INGOT_NAMES_128 ",%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79,%80,%81,%82"
#define INGOT_NAMES_192 INGOT_NAMES_160 ",%83,%84,%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,%95,%96,%97,%98"
#define INGOT_NAMES_224 INGOT_NAMES_192 ",%99,%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,%110,%111,%112,%113,%114"
#define INGOT_NAMES_256 INGOT_NAMES_224 ",%115,%116,%117,%118,%119,%120,%121,%122,%123,%124,%125,%126,%127,%128,%129,%130"
#define INGOT_FOUR(c, i) c(sum[i]), c(sum[i + 1]), c(sum[i + 2]), c(sum[i + 3])
#define INGOT_SIXTEEN(c, i) INGOT_FOUR(c, i), INGOT_FOUR(c, i + 4), INGOT_FOUR(c, i + 8), INGOT_FOUR(c, i + 12)
#define INGOT_SUMS_32(c) INGOT_SIXTEEN(c, 0)
#define INGOT_SUMS_64(c) INGOT_SUMS_32(c), INGOT_SIXTEEN(c, 16)
#define INGOT_SUMS_96(c) INGOT_SUMS_64(c), INGOT_SIXTEEN(c, 32)
#define INGOT_SUMS_128(c) INGOT_SUMS_96(c), INGOT_SIXTEEN(c, 48)
#define INGOT_SUMS_160(c) INGOT_SUMS_128(c), INGOT_SIXTEEN(c, 64)
#define INGOT_SUMS_192(c) INGOT_SUMS_160(c), INGOT_SIXTEEN(c, 80)
#define INGOT_SUMS_224(c) INGOT_SUMS_192(c), INGOT_SIXTEEN(c, 96)
#define INGOT_SUMS_256(c) INGOT_SUMS_224(c), INGOT_SIXTEEN(c, 112)
#define INGOT_WGMMA(n, depth_and_types, tail, c)                                                   \
  asm volatile("{.reg .pred keep; setp.ne.b32 keep, %2, 0; wgmma.mma_async.sync.aligned.m64n" #n  \
               depth_and_types " {" INGOT_NAMES_##n "}, %0, %1, keep" tail ";}"                    \
               : "+l"(a), "+l"(b), "+r"(accumulate), INGOT_SUMS_##n(c))
#define INGOT_WGMMA_OF_WIDTH(n)                                                                    \
  if constexpr (kColumns == n) {                                                                   \
    if constexpr (kSame<T, f16>) INGOT_WGMMA(n, "k16.f32.f16.f16", ", 1, 1, 0, 0", "+f");          \
    if constexpr (kSame<T, bf16>) INGOT_WGMMA(n, "k16.f32.bf16.bf16", ", 1, 1, 0, 0", "+f");       \
    if constexpr (kSame<T, tf32>) INGOT_WGMMA(n, "k8.f32.tf32.tf32", ", 1, 1", "+f");              \
    if constexpr (kSame<T, i8>) INGOT_WGMMA(n, "k32.s32.s8.s8", "", "+r");                         \
  }
// clang-format on

/// Starts sum = a b^T, or sum += a b^T, on 64 rows, `kColumns` columns and 32 bytes of depth. Warp w of the warpgroup
/// holds rows 16w to 16w + 15, and sum[4j] to sum[4j + 3] are mma.sync's fragment of columns 8j to 8j + 7.
template <class T, int kColumns, class Sum>
INGOT_DEVICE void multiply_async(Sum (&sum)[kColumns / 2], u64 a, u64 b, int accumulate) {
  static_assert(kColumns % 32 == 0 && kColumns <= 256);
  INGOT_WGMMA_OF_WIDTH(32)
  INGOT_WGMMA_OF_WIDTH(64)
  INGOT_WGMMA_OF_WIDTH(96)
  INGOT_WGMMA_OF_WIDTH(128)
  INGOT_WGMMA_OF_WIDTH(160)
  INGOT_WGMMA_OF_WIDTH(192)
  INGOT_WGMMA_OF_WIDTH(224)
  INGOT_WGMMA_OF_WIDTH(256)
}
