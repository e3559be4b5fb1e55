#pragma once

// The build compiles this folder once for each instruction set, and names the set in INGOT_ISA and in Highway's
// HWY_BASELINE_TARGETS. Only code between the two macros below uses its instructions, so an inline function of the
// standard library never reaches a processor that lacks them.

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "runtime/cpu/kernels.h"

// clang-format off
#include <hwy/highway.h>
#include <hwy/contrib/math/math-inl.h>
// clang-format on

#if defined(INGOT_ISA_EXTENSION)
#define INGOT_BEGIN_KERNELS HWY_PUSH_ATTRIBUTES(HWY_TARGET_STR INGOT_ISA_EXTENSION) static_assert(true)
#else
#define INGOT_BEGIN_KERNELS HWY_BEFORE_NAMESPACE()
#endif
#define INGOT_END_KERNELS HWY_AFTER_NAMESPACE()

/// Arrays of vectors stay in registers only if every loop over them is unrolled.
#define INGOT_UNROLLED _Pragma("GCC unroll 8")

INGOT_BEGIN_KERNELS;
namespace ingot::cpu::INGOT_ISA {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::ScalableTag<float> kFloats;
inline constexpr hn::ScalableTag<std::int32_t> kInts;
inline constexpr hn::Rebind<std::uint8_t, hn::ScalableTag<float>> kBytes;
using Floats = hn::Vec<hn::ScalableTag<float>>;
using Ints = hn::Vec<hn::ScalableTag<std::int32_t>>;

inline constexpr Index kLanes = hn::MaxLanes(kFloats);
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
inline constexpr bool kIsAvx = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3;

HWY_INLINE Floats splat(float value) { return hn::Set(kFloats, value); }
HWY_INLINE Floats zeros() { return hn::Zero(kFloats); }

/// How much of a vector lies inside a row. Kernels touch nothing beyond, since the memory may be the caller's.
struct Whole {
  static constexpr Index count = kLanes;
};
struct Part {
  Index count;
};

HWY_INLINE Floats load(const float* from, Whole /*span*/ = {}) { return hn::LoadU(kFloats, from); }
HWY_INLINE void store(Floats v, float* to, Whole /*span*/ = {}) { hn::StoreU(v, kFloats, to); }

HWY_INLINE Floats load(const float* from, Part span) {
  if constexpr (kIsAvx) return hn::MaskedLoad(hn::FirstN(kFloats, span.count), kFloats, from);
  float lanes[kLanes] = {};
  std::memcpy(lanes, from, span.count * sizeof(float));
  return load(lanes);
}

HWY_INLINE void store(Floats v, float* to, Part span) {
  if constexpr (kIsAvx) return hn::BlendedStore(v, hn::FirstN(kFloats, span.count), kFloats, to);
  float lanes[kLanes];
  store(v, lanes);
  std::memcpy(to, lanes, span.count * sizeof(float));
}

/// Calls `body(first, span)` for each vector of a row.
template <class Body>
HWY_INLINE void for_vectors(Index count, const Body& body) {
  Index first = 0;
  for (; first + kLanes <= count; first += kLanes) body(first, Whole{});
  if (first < count) body(first, Part{count - first});
}

// These pass on a NaN in `x`. The x86 instructions give their second operand when either is NaN.
HWY_INLINE Floats at_least(Floats x, Floats low) {
  return kIsAvx ? hn::Max(low, x) : hn::IfThenElse(hn::Lt(x, low), low, x);
}
HWY_INLINE Floats at_most(Floats x, Floats high) {
  return kIsAvx ? hn::Min(high, x) : hn::IfThenElse(hn::Gt(x, high), high, x);
}

// These pass on a NaN in either.
HWY_INLINE Floats maximum(Floats a, Floats b) { return hn::IfThenElse(hn::IsNaN(b), b, at_least(a, b)); }
HWY_INLINE Floats minimum(Floats a, Floats b) { return hn::IfThenElse(hn::IsNaN(b), b, at_most(a, b)); }

HWY_INLINE Floats leak(Floats x, Floats slope) { return hn::IfThenElse(hn::Lt(x, zeros()), hn::Mul(x, slope), x); }

template <class Span>
HWY_INLINE Floats load_quantized(const std::uint8_t* from, Span span) {
  std::uint8_t bytes[kLanes] = {};
  if (span.count < kLanes) from = static_cast<std::uint8_t*>(std::memcpy(bytes, from, span.count));
  const Ints biased = hn::PromoteTo(kInts, hn::LoadU(kBytes, from));
  return hn::ConvertTo(kFloats, hn::Sub(biased, hn::Set(kInts, kQuantizedZero)));
}

/// A float this large has a last place of 1, so adding it rounds to an integer and leaves that in the low bits.
inline constexpr float kRounder = 0x1.8p23F;

/// To the range of int8. NaN becomes zero.
HWY_INLINE Floats saturate(Floats v) {
  return hn::Min(hn::Max(hn::IfThenZeroElse(hn::IsNaN(v), v), splat(-128)), splat(127));
}

template <class Span>
HWY_INLINE void store_quantized(Floats v, std::uint8_t* to, Span span) {
  const auto words =
      hn::BitCast(hn::ScalableTag<std::uint32_t>(), hn::Add(saturate(v), splat(kRounder + kQuantizedZero)));
#if HWY_TARGET == HWY_AVX3
  const hn::Vec128<std::uint8_t> narrow{
      _mm512_maskz_cvtepi32_epi8(0xFFFF, words.raw)};  // Highway takes five instructions.
#else
  const auto narrow = hn::TruncateTo(kBytes, words);
#endif
  if (span.count == kLanes) return hn::StoreU(narrow, kBytes, to);
  std::uint8_t bytes[kLanes];
  hn::StoreU(narrow, kBytes, bytes);
  std::memcpy(to, bytes, span.count);
}

HWY_INLINE float* out_row(const Sink& sink, Index row) {
  return reinterpret_cast<float*>(sink.out + row * sink.out_stride);
}
HWY_INLINE const float* addend_row(const Sink& sink, Index row) {
  return reinterpret_cast<const float*>(sink.addend + row * sink.addend_stride);
}

HWY_INLINE Floats activate(Floats x, const Sink& sink) {
  if (sink.leaks) x = leak(x, splat(sink.slope));
  if (sink.clamps) x = at_most(at_least(x, splat(sink.low)), splat(sink.high));
  return x;
}

template <class Span>
HWY_INLINE Floats bias_of(const Sink& sink, Index column, Span span) {
  return sink.bias != nullptr ? load(sink.bias + column, span) : zeros();
}

/// Does to a result that has its bias the rest of what the sink asks.
template <class Span>
HWY_INLINE void deliver(Floats x, const Sink& sink, Index row, Index column, Span span) {
  if (sink.addend != nullptr) x = hn::Add(x, load(addend_row(sink, row) + column, span));
  store(activate(x, sink), out_row(sink, row) + column, span);
}

}  // namespace ingot::cpu::INGOT_ISA
INGOT_END_KERNELS;
