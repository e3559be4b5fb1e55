// The host version of src/targets/cuda/kernels/device.cuh, which says what each function means.
#pragma once

#include "machine.h"
#include "types.cuh"

// The compiler defines INGOT_ARCHITECTURE.
#define INGOT_DEVICE inline
#define INGOT_UNROLL
#define INGOT_NO_UNROLL
#define INGOT_EXPORT __attribute__((visibility("default")))

#define INGOT_KERNEL(name, threads, blocks_per_multiprocessor)                                       \
  extern "C" INGOT_EXPORT const ingot::emulation::KernelTraits name##_traits{sizeof(Args), threads}; \
  extern "C" INGOT_EXPORT void name(const Args& args)

extern "C" {

INGOT_EXPORT ingot::emulation::Machine* ingot_machine = nullptr;

// The sanitizer's reports, whose data open with the place in the source.
struct SanitizerSite {
  const char* file;
  int line;
};
__attribute__((no_sanitize("undefined"))) void __ubsan_handle_type_mismatch_v1(void* site, void*) {
  const auto* place = static_cast<SanitizerSite*>(site);
  ingot_machine->fail_at("a misaligned access", place->file, place->line);
}
__attribute__((no_sanitize("undefined"))) void __ubsan_handle_out_of_bounds(void* site, void*) {
  const auto* place = static_cast<SanitizerSite*>(site);
  ingot_machine->fail_at("an index outside its array", place->file, place->line);
}

// clang-format off
#define INGOT_UNARY(name) double name(double) noexcept; float name##f(float) noexcept;
#define INGOT_BINARY(name) double name(double, double) noexcept; float name##f(float, float) noexcept;
INGOT_UNARY(floor) INGOT_UNARY(ceil) INGOT_UNARY(rint) INGOT_UNARY(nearbyint) INGOT_UNARY(round) INGOT_UNARY(trunc)
INGOT_UNARY(log) INGOT_UNARY(log2) INGOT_UNARY(log1p) INGOT_UNARY(exp) INGOT_UNARY(exp2) INGOT_UNARY(expm1)
INGOT_UNARY(erf) INGOT_UNARY(erfc) INGOT_UNARY(sqrt) INGOT_UNARY(cbrt) INGOT_UNARY(fabs)
INGOT_UNARY(sin) INGOT_UNARY(cos) INGOT_UNARY(tan) INGOT_UNARY(asin) INGOT_UNARY(acos) INGOT_UNARY(atan)
INGOT_UNARY(sinh) INGOT_UNARY(cosh) INGOT_UNARY(tanh) INGOT_UNARY(asinh) INGOT_UNARY(acosh) INGOT_UNARY(atanh)
INGOT_BINARY(fmod) INGOT_BINARY(pow) INGOT_BINARY(fmin) INGOT_BINARY(fmax) INGOT_BINARY(copysign) INGOT_BINARY(atan2)
    // clang-format on
    double fma(double, double, double) noexcept;
float fmaf(float, float, float) noexcept;
}

template <class T>
constexpr ingot::emulation::Operand kOperand = kSame<T, f16>    ? ingot::emulation::Operand::kHalf
                                               : kSame<T, bf16> ? ingot::emulation::Operand::kBfloat
                                               : kSame<T, tf32> ? ingot::emulation::Operand::kTf32
                                                                : ingot::emulation::Operand::kInt8;

// Position.

inline int thread_index() { return ingot_machine->thread; }
inline int block_x() { return ingot_machine->block->index[0]; }
inline int block_y() { return ingot_machine->block->index[1]; }
inline int grid_x() { return ingot_machine->block->grid_x; }
inline char* shared_memory() { return ingot_machine->block->shared; }
inline u32 shared_address(const void* pointer) { return ingot_machine->shared_address(pointer); }
inline const char* as_base(const char* shared) { return shared; }

// Order.

inline void sync_block() { ingot_machine->sync_block(); }
inline void sync_warp() { ingot_machine->sync_warp(); }
inline void wait_for_inputs() { ingot_machine->wait_for_inputs(); }
inline void release_dependents() {}
inline void fence_device() {}

inline int atomic_add(int* counter, int amount) {
  const int old = *counter;
  *counter = old + amount;
  return old;
}

inline i64 atomic_exchange(i64* word, i64 value) {
  const i64 old = *word;
  *word = value;
  return old;
}

inline float load_coherent(const float* pointer) { return *pointer; }
inline Vector<u32, 4> load_coherent(const Vector<u32, 4>* pointer) { return *pointer; }

template <class T>
inline T shuffle(T value, int lane) {
  static_assert(sizeof(T) == 4 || sizeof(T) == 8);
  u64 bits = 0;
  __builtin_memcpy(&bits, &value, sizeof(T));
  bits = ingot_machine->shuffle(bits, lane & 31);
  __builtin_memcpy(&value, &bits, sizeof(T));
  return value;
}
template <class T>
inline T shuffle_xor(T value, int lanes) {
  return shuffle(value, thread_index() ^ lanes);
}

// Numbers.

inline float float_from_bits(u32 bits) { return __builtin_bit_cast(float, bits); }
inline u32 bits_of(float value) { return __builtin_bit_cast(u32, value); }
inline double double_from_bits(u64 bits) { return __builtin_bit_cast(double, bits); }

inline float widen(f16 value) {
  const u32 sign = static_cast<u32>(value.bits & 0x8000) << 16;
  const u32 rest = static_cast<u32>(value.bits & 0x7fff) << 13;
  if (rest >= 0x0f800000) return float_from_bits(sign | rest | 0x7f800000);
  if (rest < 0x00800000) return float_from_bits(sign | bits_of(static_cast<float>(rest) * 0x1p-37F));
  return float_from_bits(sign | (rest + (112U << 23)));
}
inline float widen(bf16 value) { return float_from_bits(static_cast<u32>(value.bits) << 16); }

template <class T>
inline u32 narrowed_bits(float value) {
  if (value != value) return 0x7fff;
  const u32 bits = bits_of(value);
  if constexpr (kSame<T, bf16>) return (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
  const u32 sign = (bits >> 16) & 0x8000;
  const u32 size = bits & 0x7fffffff;
  if (size >= 0x47800000) return sign | 0x7c00;
  // Beside a half, a float's last place is that of FP16's subnormals.
  if (size < 0x38800000) return sign | (bits_of(float_from_bits(size) + 0.5F) - bits_of(0.5F));
  return sign | ((size - (112U << 23) + 0xfff + ((size >> 13) & 1)) >> 13);
}

template <class T>
inline u32 pack_pair(float low, float high) {
  return narrowed_bits<T>(low) | (narrowed_bits<T>(high) << 16);
}

inline i8 round_to_int8(float value) {
  if (value != value) return 0;
  return static_cast<i8>(rintf(value < -128 ? -128 : value > 127 ? 127 : value));
}

inline u32 pack_int8(float a, float b, float c, float d) {
  const auto byte = [](float x) { return static_cast<u32>(static_cast<u8>(round_to_int8(x))); };
  return byte(a) | (byte(b) << 8) | (byte(c) << 16) | (byte(d) << 24);
}

inline float flushed(float x) { return fabsf(x) < 0x1p-126F ? copysignf(0, x) : x; }
inline float fast_exp2(float x) { return flushed(exp2f(x)); }
inline float fast_reciprocal(float x) { return flushed(1 / flushed(x)); }
inline float fast_sqrt(float x) { return sqrtf(x); }
inline float max_or_nan(float a, float b) { return a > b || a != a ? a : b; }
inline float min_or_nan(float a, float b) { return a < b || a != a ? a : b; }

template <class T>
u32 max_pair(u32 a, u32 b) {
  const auto larger = [&](int shift) {
    return max_or_nan(widen(T{static_cast<u16>(a >> shift)}), widen(T{static_cast<u16>(b >> shift)}));
  };
  return pack_pair<T>(larger(0), larger(16));
}

// Copies to shared memory.

template <bool kReused = false>
inline void copy_async(void* shared, const void* global, bool valid = true) {
  ingot_machine->copy_async(shared, global, valid);
  if constexpr (INGOT_ARCHITECTURE < 80) {
    ingot_machine->commit_copies();
    ingot_machine->wait_copies(0);
  }
}
inline void commit_copies() { ingot_machine->commit_copies(); }
template <int kPending>
inline void wait_copies() {
  ingot_machine->wait_copies(kPending);
}

// Tensor cores.

#if INGOT_ARCHITECTURE >= 75

template <bool kTransposed = false>
inline void load_matrices(u32 (&fragment)[4], const void* row) {
  ingot_machine->load_matrices(fragment, row, kTransposed);
}

template <class T, class Sum>
inline void multiply_tile(Sum (&sum)[4], const u32 (&a)[4], u32 b0, u32 b1) {
  static_assert(INGOT_ARCHITECTURE >= 80 || kSame<T, f16> || kSame<T, i8>, "Turing's tensor cores take only these");
  static_assert(kSame<T, i8> ? kSame<Sum, i32> : kSame<Sum, float>);
  ingot_machine->multiply_tile(kOperand<T>, sum, a, b0, b1);
}

#endif
