// Element types and small vectors. NVRTC has no standard library, so these stand in for it.
#pragma once

using i8 = signed char;
using u8 = unsigned char;
using i16 = short;
using u16 = unsigned short;
using i32 = int;
using u32 = unsigned int;
using i64 = long long;
using u64 = unsigned long long;

struct f16 {
  u16 bits;
};
struct bf16 {
  u16 bits;
};
/// A float that tensor cores read with ten bits of mantissa.
struct tf32 {
  float value;
};

template <class A, class B>
constexpr bool kSame = false;
template <class A>
constexpr bool kSame<A, A> = true;

/// Moves as one instruction, or as several of 16 bytes. `kCount` is a power of two.
template <class T, int kCount>
struct alignas(sizeof(T) * kCount < 16 ? sizeof(T) * kCount : 16) Vector {
  T at[kCount];
};

/// The opaque descriptor of Hopper's tensor memory accelerator.
struct alignas(64) TensorMap {
  u64 words[16];
};
