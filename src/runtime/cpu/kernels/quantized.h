#pragma once

#include "runtime/cpu/kernels/multiply.h"

INGOT_BEGIN_KERNELS;
namespace ingot::cpu::INGOT_ISA {

/// Each lane adds four products of an activation and a signed weight, exactly. x86 multiplies the activations as they
/// are held, unsigned, and `kQuantizedOffset` times the sum of a column's weights must come off again.
struct QuantizedArithmetic {
  using Word = std::int32_t;
  using Vector = Ints;

#if defined(INGOT_ISA_EXTENSION)
  static constexpr int kRows = kTileRows;
#else
  static constexpr int kRows = 4;  // Widening takes registers.
#endif

  static HWY_INLINE Vector multiply_add(Vector x, Vector w, Vector sum) {
#if HWY_TARGET == HWY_NEON
    const int8x16_t values = veorq_s8(vreinterpretq_s8_s32(x.raw), vdupq_n_s8(-kQuantizedZero));
    const int8x16_t weights = vreinterpretq_s8_s32(w.raw);
#if defined(INGOT_ISA_EXTENSION)
    return Vector(vdotq_s32(sum.raw, values, weights));
#else
    const int32x4_t low = vpaddlq_s16(vmull_s8(vget_low_s8(values), vget_low_s8(weights)));
    return Vector(vaddq_s32(sum.raw, vpaddq_s32(low, vpaddlq_s16(vmull_high_s8(values, weights)))));
#endif
#elif defined(INGOT_ISA_EXTENSION)
    // GCC 12 copies the sums to and fro around the intrinsic.
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(x.raw), "v"(w.raw));
    return sum;
#else
    // The instruction that multiplies bytes saturates, so even and odd bytes are widened to 16 bits.
    const hn::ScalableTag<std::int16_t> shorts;
    const auto pairs = hn::BitCast(hn::ScalableTag<std::uint16_t>(), x);
    const auto even_x = hn::BitCast(shorts, hn::And(x, hn::Set(kInts, 0x00FF00FF)));
    const auto odd_x = hn::BitCast(shorts, hn::ShiftRight<8>(pairs));
    const auto even_w = hn::ShiftRight<8>(hn::ShiftLeft<8>(hn::BitCast(shorts, w)));
    const auto odd_w = hn::ShiftRight<8>(hn::BitCast(shorts, w));
    return add_pairs(odd_x, odd_w, add_pairs(even_x, even_w, sum));
#endif
  }

  template <class Shorts>
  static HWY_INLINE Vector add_pairs(Shorts a, Shorts b, Vector sum) {
    if constexpr (kIsAvx) {
      Vector unused = sum;
      return hn::ReorderWidenMulAccumulate(kInts, a, b, sum, unused);
    } else {
      const Vector x = hn::BitCast(kInts, a);
      const Vector y = hn::BitCast(kInts, b);
      const Vector low = hn::Mul(hn::ShiftRight<16>(hn::ShiftLeft<16>(x)), hn::ShiftRight<16>(hn::ShiftLeft<16>(y)));
      return hn::Add(sum, hn::Add(low, hn::Mul(hn::ShiftRight<16>(x), hn::ShiftRight<16>(y))));
    }
  }

  template <int kTile, int kVectors>
  static HWY_INLINE void finish(Vector (&sums)[kTile][kVectors], const Sink sink, Index row, Last last) {
    for_tile(sums, last, [&](Ints& x, Index r, Index column, auto) INGOT_TILE_LAMBDA {
      hn::StoreU(x, kInts, reinterpret_cast<Word*>(sink.out + (row + r) * sink.out_stride) + column);
    });
  }
};

inline constexpr int kQuantizedOffset = HWY_TARGET == HWY_NEON ? 0 : kQuantizedZero;

inline void rescale(const std::int32_t* sums, Index stride, const float* scales, Index rows, Index columns,
                    const Sink& destination) {
  const Sink sink = destination;
  const float step = sink.out_scale != 0 ? sink.out_scale : sink.rounding_scale;
  const Floats to_steps = splat(step != 0 ? 1 / step : 1);
  for_vectors(columns, [&](Index i, auto span) INGOT_TILE_LAMBDA {
    const Floats scale = load(scales + i, span);
    const Floats bias = bias_of(sink, i, span);
    for (Index row = 0; row < rows; ++row) {
      Floats x = hn::MulAdd(hn::ConvertTo(kFloats, hn::LoadU(kInts, sums + row * stride + i)), scale, bias);
      if (sink.addend_scale != 0) {
        const auto* addend = reinterpret_cast<const std::uint8_t*>(addend_row(sink, row));
        x = hn::MulAdd(load_quantized(addend + i, span), splat(sink.addend_scale), x);
      } else if (sink.addend != nullptr) {
        x = hn::Add(x, load(addend_row(sink, row) + i, span));
      }
      x = activate(x, sink);
      if (sink.out_scale != 0) {
        store_quantized(hn::Mul(x, to_steps), reinterpret_cast<std::uint8_t*>(out_row(sink, row)) + i, span);
        continue;
      }
      if (step != 0) x = hn::Mul(hn::Round(saturate(hn::Mul(x, to_steps))), splat(step));
      store(x, out_row(sink, row) + i, span);
    }
  });
}

}  // namespace ingot::cpu::INGOT_ISA
INGOT_END_KERNELS;
