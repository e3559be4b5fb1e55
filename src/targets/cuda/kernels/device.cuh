// Everything that kernels ask of the hardware, below Hopper's asynchronous units. The tests have a host version of this
// header, so no other kernel source may use inline PTX, built-in variables or intrinsics. C's maths functions are fine.
#pragma once

#include "types.cuh"

#define INGOT_DEVICE __device__ __forceinline__
#define INGOT_ARCHITECTURE (__CUDA_ARCH__ / 10)
#define INGOT_UNROLL _Pragma("unroll")
#define INGOT_NO_UNROLL _Pragma("unroll 1")

#if INGOT_ARCHITECTURE >= 70 && 100 * __CUDACC_VER_MAJOR__ + __CUDACC_VER_MINOR__ >= 1107
#define INGOT_GRID_CONSTANT __grid_constant__
#else
#define INGOT_GRID_CONSTANT
#endif

/// Opens the definition of a kernel that takes `Args args`.
#define INGOT_KERNEL(name, threads, blocks_per_multiprocessor)                     \
  extern "C" __global__ void __launch_bounds__(threads, blocks_per_multiprocessor) \
      name(const INGOT_GRID_CONSTANT Args args)

// Position.

// The masks tell the compiler that these are not negative, which shortens every division of them.
INGOT_DEVICE int thread_index() { return threadIdx.x & 1023; }
INGOT_DEVICE int block_x() { return blockIdx.x & 0x7fffffff; }
INGOT_DEVICE int block_y() { return blockIdx.y; }
INGOT_DEVICE int grid_x() { return gridDim.x; }

/// The block's shared memory, aligned to 1024 bytes.
INGOT_DEVICE char* shared_memory() {
  extern __shared__ __align__(1024) char dynamic_shared[];
  return dynamic_shared;
}

INGOT_DEVICE u32 shared_address(const void* pointer) { return static_cast<u32>(__cvta_generic_to_shared(pointer)); }

/// The same place in shared memory, for loads at constant offsets from it to share one register. Without this, the
/// compiler adds each offset to the part of the address that no loop changes, and keeps every such sum.
INGOT_DEVICE const char* as_base(const char* shared) {
  u32 address = shared_address(shared);
  asm("" : "+r"(address));
  return static_cast<const char*>(__cvta_shared_to_generic(address));
}

// Order.

INGOT_DEVICE void sync_block() { __syncthreads(); }
INGOT_DEVICE void sync_warp() { __syncwarp(); }

/// Returns once the launches before this one have finished. Until then a thread may touch only weights, and every
/// block must call it, because later launches rely on this one having waited.
INGOT_DEVICE void wait_for_inputs() {
#if INGOT_ARCHITECTURE >= 90
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/// Lets the next launch start fetching its weights.
INGOT_DEVICE void release_dependents() {
#if INGOT_ARCHITECTURE >= 90
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

INGOT_DEVICE void fence_device() { __threadfence(); }
INGOT_DEVICE int atomic_add(int* counter, int amount) { return atomicAdd(counter, amount); }
INGOT_DEVICE i64 atomic_exchange(i64* word, i64 value) {
  return static_cast<i64>(atomicExch(reinterpret_cast<u64*>(word), static_cast<u64>(value)));
}

/// Reads what another block of this launch wrote, past this multiprocessor's cache.
INGOT_DEVICE float load_coherent(const float* pointer) { return __ldcg(pointer); }
INGOT_DEVICE Vector<u32, 4> load_coherent(const Vector<u32, 4>* pointer) {
  const uint4 words = __ldcg(reinterpret_cast<const uint4*>(pointer));
  return {{words.x, words.y, words.z, words.w}};
}

/// For float, i32, u32, i64 and double. The whole warp takes part.
template <class T>
INGOT_DEVICE T shuffle_xor(T value, int lanes) {
  return __shfl_xor_sync(0xffffffffU, value, lanes);
}
template <class T>
INGOT_DEVICE T shuffle(T value, int lane) {
  return __shfl_sync(0xffffffffU, value, lane);
}

// Numbers.

INGOT_DEVICE float float_from_bits(u32 bits) { return __uint_as_float(bits); }
INGOT_DEVICE u32 bits_of(float value) { return __float_as_uint(value); }
INGOT_DEVICE double double_from_bits(u64 bits) { return __longlong_as_double(static_cast<i64>(bits)); }

INGOT_DEVICE float widen(f16 value) {
  float result;
  asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(value.bits));
  return result;
}
INGOT_DEVICE float widen(bf16 value) { return __uint_as_float(static_cast<u32>(value.bits) << 16); }

/// Two floats rounded to `T`, f16 or bf16, the first in the low half.
template <class T>
INGOT_DEVICE u32 pack_pair(float low, float high) {
  u32 pair;
#if INGOT_ARCHITECTURE >= 80
  if constexpr (kSame<T, f16>) {
    asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(low), "f"(high));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(low), "f"(high));
  }
#else
  if constexpr (kSame<T, f16>) {
    asm("{.reg .b16 l, h; cvt.rn.f16.f32 l, %1; cvt.rn.f16.f32 h, %2; mov.b32 %0, {l, h};}"
        : "=r"(pair)
        : "f"(low), "f"(high));
  } else {
    const auto rounded = [](float x) {
      const u32 bits = __float_as_uint(x);
      return x != x ? 0x7fffU : (bits + 0x7fffU + ((bits >> 16) & 1)) >> 16;
    };
    pair = rounded(low) | (rounded(high) << 16);
  }
#endif
  return pair;
}

/// Rounds to nearest, ties to even, and saturates. NaN gives zero.
INGOT_DEVICE i8 round_to_int8(float value) {
  int result;
  asm("cvt.rni.sat.s8.f32 %0, %1;" : "=r"(result) : "f"(value));
  return static_cast<i8>(result);
}

/// Four floats, each as by `round_to_int8`, the first in the low byte.
INGOT_DEVICE u32 pack_int8(float a, float b, float c, float d) {
#if INGOT_ARCHITECTURE >= 75
  u32 high, all;
  asm("cvt.pack.sat.s8.s32.b32 %0, %2, %1, 0;" : "=r"(high) : "r"(__float2int_rn(c)), "r"(__float2int_rn(d)));
  asm("cvt.pack.sat.s8.s32.b32 %0, %2, %1, %3;"
      : "=r"(all)
      : "r"(__float2int_rn(a)), "r"(__float2int_rn(b)), "r"(high));
  return all;
#else
  const auto byte = [](float x) { return static_cast<u32>(static_cast<u8>(round_to_int8(x))); };
  return byte(a) | (byte(b) << 8) | (byte(c) << 16) | (byte(d) << 24);
#endif
}

/// Within two units in the last place. Subnormal results are flushed.
INGOT_DEVICE float fast_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
INGOT_DEVICE float fast_reciprocal(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
INGOT_DEVICE float fast_sqrt(float x) {
  asm("sqrt.approx.f32 %0, %0;" : "+f"(x));
  return x;
}

/// NaN if either operand is.
INGOT_DEVICE float max_or_nan(float a, float b) {
#if INGOT_ARCHITECTURE >= 80
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return a > b || a != a ? a : b;
#endif
}
INGOT_DEVICE float min_or_nan(float a, float b) {
#if INGOT_ARCHITECTURE >= 80
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return a < b || a != a ? a : b;
#endif
}

/// `max_or_nan` of each half of two pairs from `pack_pair`.
template <class T>
INGOT_DEVICE u32 max_pair(u32 a, u32 b) {
#if INGOT_ARCHITECTURE >= 80
  if constexpr (kSame<T, f16>) asm("max.NaN.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  if constexpr (kSame<T, bf16>) asm("max.NaN.bf16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  return a;
#else
  const auto larger = [&](int shift) {
    return max_or_nan(widen(T{static_cast<u16>(a >> shift)}), widen(T{static_cast<u16>(b >> shift)}));
  };
  return pack_pair<T>(larger(0), larger(16));
#endif
}

// Copies to shared memory.

/// Starts copying 16 bytes, or writing zeros if not `valid`. They are there after `commit_copies` and `wait_copies`.
/// `kReused` keeps them in the L1 cache too.
template <bool kReused = false>
INGOT_DEVICE void copy_async(void* shared, const void* global, bool valid = true) {
#if INGOT_ARCHITECTURE >= 80
  if constexpr (kReused) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(shared)), "l"(global),
                 "r"(valid ? 16 : 0)
                 : "memory");
  } else {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(shared)), "l"(global),
                 "r"(valid ? 16 : 0)
                 : "memory");
  }
#else
  *static_cast<uint4*>(shared) = valid ? *static_cast<const uint4*>(global) : uint4{0, 0, 0, 0};
#endif
}

INGOT_DEVICE void commit_copies() {
#if INGOT_ARCHITECTURE >= 80
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/// Waits until at most `kPending` of this thread's newest groups are in flight.
template <int kPending>
INGOT_DEVICE void wait_copies() {
#if INGOT_ARCHITECTURE >= 80
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
#endif
}

// Tensor cores.

#if INGOT_ARCHITECTURE >= 75

/// ldmatrix of four 8x8 matrices of 16-bit elements. Lane 8i + r gives the address of row r of matrix i.
template <bool kTransposed = false>
INGOT_DEVICE void load_matrices(u32 (&fragment)[4], const void* row) {
  if constexpr (kTransposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(fragment[0]), "=r"(fragment[1]), "=r"(fragment[2]), "=r"(fragment[3])
                 : "r"(shared_address(row))
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(fragment[0]), "=r"(fragment[1]), "=r"(fragment[2]), "=r"(fragment[3])
                 : "r"(shared_address(row))
                 : "memory");
  }
}

#define INGOT_MMA(shape_and_types, kind)                                                                     \
  asm("mma.sync.aligned." shape_and_types " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : kind(sum[0]), kind(sum[1]), kind(sum[2]), kind(sum[3])                                               \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))

/// sum += a b on a tile of 16 rows, 8 columns and 32 bytes of depth, in the fragment layouts of mma.sync: m16n8k16 for
/// f16 and bf16, m16n8k8 for tf32, m16n8k32 for i8. `Sum` is i32 for i8, otherwise float.
template <class T, class Sum>
INGOT_DEVICE void multiply_tile(Sum (&sum)[4], const u32 (&a)[4], u32 b0, u32 b1) {
#if INGOT_ARCHITECTURE >= 80
  if constexpr (kSame<T, f16>) {
    INGOT_MMA("m16n8k16.row.col.f32.f16.f16.f32", "+f");
  } else if constexpr (kSame<T, bf16>) {
    INGOT_MMA("m16n8k16.row.col.f32.bf16.bf16.f32", "+f");
  } else if constexpr (kSame<T, tf32>) {
    INGOT_MMA("m16n8k8.row.col.f32.tf32.tf32.f32", "+f");
  } else {
    INGOT_MMA("m16n8k32.row.col.s32.s8.s8.s32", "+r");
  }
#else
  static_assert(kSame<T, f16> || kSame<T, i8>, "Turing's tensor cores take only these");
  INGOT_UNROLL
  for (int half = 0; half < 2; ++half) {
    const u32 b = half == 0 ? b0 : b1;
    if constexpr (kSame<T, f16>) {
      asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
          : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
          : "r"(a[2 * half]), "r"(a[2 * half + 1]), "r"(b));
    } else {
      INGOT_UNROLL
      for (int rows = 0; rows < 2; ++rows) {
        asm("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
            : "+r"(sum[2 * rows]), "+r"(sum[2 * rows + 1])
            : "r"(a[2 * half + rows]), "r"(b));
      }
    }
  }
#endif
}

#endif
