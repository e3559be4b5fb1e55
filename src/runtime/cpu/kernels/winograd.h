#pragma once

#include "runtime/cpu/kernels/vectors.h"

INGOT_BEGIN_KERNELS;
namespace ingot::cpu::INGOT_ISA {

// One dimension of F(2, 3), and of F(4, 3) at the points 0, a, -a, b, -b and infinity.

HWY_INLINE void sample(Floats g0, Floats g1, Floats g2, Floats (&w)[4]) {
  const Floats even = hn::Mul(splat(0.5F), hn::Add(g0, g2));
  w[0] = g0;
  w[1] = hn::MulAdd(splat(0.5F), g1, even);
  w[2] = hn::NegMulAdd(splat(0.5F), g1, even);
  w[3] = g2;
}

HWY_INLINE void spread(const Floats (&d)[4], Floats (&r)[4]) {
  r[0] = hn::Sub(d[0], d[2]);
  r[1] = hn::Add(d[1], d[2]);
  r[2] = hn::Sub(d[2], d[1]);
  r[3] = hn::Sub(d[3], d[1]);
}

HWY_INLINE void collect(const Floats (&m)[4], Floats (&y)[2]) {
  y[0] = hn::Add(m[0], hn::Add(m[1], m[2]));
  y[1] = hn::Add(hn::Sub(m[1], m[2]), m[3]);
}

// The filter's value at each point, over the product of that point's distances to the others.
HWY_INLINE void sample(Floats g0, Floats g1, Floats g2, Floats (&w)[6]) {
  constexpr float a = kWinogradInner;
  constexpr float b = kWinogradOuter;
  constexpr float at_a = 2 * a * a * (a * a - b * b);
  constexpr float at_b = 2 * b * b * (b * b - a * a);
  const Floats even_a = hn::MulAdd(splat(a * a / at_a), g2, hn::Mul(splat(1 / at_a), g0));
  const Floats even_b = hn::MulAdd(splat(b * b / at_b), g2, hn::Mul(splat(1 / at_b), g0));
  w[0] = hn::Mul(splat(1 / (a * a * b * b)), g0);
  w[1] = hn::MulAdd(splat(a / at_a), g1, even_a);
  w[2] = hn::NegMulAdd(splat(a / at_a), g1, even_a);
  w[3] = hn::MulAdd(splat(b / at_b), g1, even_b);
  w[4] = hn::NegMulAdd(splat(b / at_b), g1, even_b);
  w[5] = g2;
}

HWY_INLINE void spread(const Floats (&d)[6], Floats (&r)[6]) {
  constexpr float a = kWinogradInner;
  constexpr float b = kWinogradOuter;
  const Floats even_a = hn::NegMulAdd(splat(b * b), d[2], d[4]);
  const Floats odd_a = hn::NegMulAdd(splat(b * b), d[1], d[3]);
  const Floats even_b = hn::NegMulAdd(splat(a * a), d[2], d[4]);
  const Floats odd_b = hn::NegMulAdd(splat(a * a), d[1], d[3]);
  r[0] = hn::NegMulAdd(splat(a * a), hn::NegMulAdd(splat(b * b), d[0], d[2]), even_a);
  r[1] = hn::MulAdd(splat(a), odd_a, even_a);
  r[2] = hn::NegMulAdd(splat(a), odd_a, even_a);
  r[3] = hn::MulAdd(splat(b), odd_b, even_b);
  r[4] = hn::NegMulAdd(splat(b), odd_b, even_b);
  r[5] = hn::NegMulAdd(splat(a * a), odd_a, hn::NegMulAdd(splat(b * b), d[3], d[5]));
}

HWY_INLINE void collect(const Floats (&m)[6], Floats (&y)[4]) {
  constexpr float a = kWinogradInner;
  constexpr float b = kWinogradOuter;
  const Floats even_a = hn::Add(m[1], m[2]);
  const Floats odd_a = hn::Sub(m[1], m[2]);
  const Floats even_b = hn::Add(m[3], m[4]);
  const Floats odd_b = hn::Sub(m[3], m[4]);
  y[0] = hn::Add(m[0], hn::Add(even_a, even_b));
  y[1] = hn::MulAdd(splat(a), odd_a, hn::Mul(splat(b), odd_b));
  y[2] = hn::MulAdd(splat(a * a), even_a, hn::Mul(splat(b * b), even_b));
  y[3] = hn::MulAdd(splat(a * a * a), odd_a, hn::MulAdd(splat(b * b * b), odd_b, m[5]));
}

template <int kSize>
void transform_weights(const float* filters, Index depth, Index width, float* out, Index position_stride) {
  constexpr int kSpan = kSize + 2;
  for (Index k = 0; k < depth; ++k, filters += 9 * width, out += width) {
    for (Index column = 0; column < width; column += kLanes) {
      Floats half[3][kSpan];
      INGOT_UNROLLED for (int x = 0; x < 3; ++x) {
        const float* top = filters + x * width + column;
        sample(load(top), load(top + 3 * width), load(top + 6 * width), half[x]);
      }
      float* to = out + column;
      INGOT_UNROLLED for (int y = 0; y < kSpan; ++y) {
        Floats done[kSpan];
        sample(half[0][y], half[1][y], half[2][y], done);
        INGOT_UNROLLED for (int x = 0; x < kSpan; ++x, to += position_stride) store(done[x], to);
      }
    }
  }
}

template <int kSize>
void transform_input(const std::byte* const* table, Index table_stride, Index channels, float* out,
                     Index position_stride) {
  constexpr int kSpan = kSize + 2;
  for (Index channel = 0; channel < channels; channel += kLanes) {
    Floats half[kSpan][kSpan];
    Floats in[kSpan];
    for (int y = 0; y < kSpan; ++y) {
      INGOT_UNROLLED for (int x = 0; x < kSpan; ++x) {
        in[x] = load(reinterpret_cast<const float*>(table[(y * kSpan + x) * table_stride]) + channel);
      }
      spread(in, half[y]);
    }
    for (int x = 0; x < kSpan; ++x) {
      Floats done[kSpan];
      INGOT_UNROLLED for (int y = 0; y < kSpan; ++y) in[y] = half[y][x];
      spread(in, done);
      INGOT_UNROLLED for (int y = 0; y < kSpan; ++y) store(done[y], out + (y * kSpan + x) * position_stride + channel);
    }
  }
}

template <int kSize>
void transform_output(const float* products, Index position_stride, Index channels, Index height, Index width,
                      Index line, const Sink& destination) {
  constexpr int kSpan = kSize + 2;
  const Sink sink = destination;
  for (Index channel = 0; channel < channels; channel += kLanes) {
    Floats half[kSpan][kSize];
    Floats in[kSpan];
    for (int x = 0; x < kSpan; ++x) {
      INGOT_UNROLLED for (int y = 0; y < kSpan; ++y) {
        in[y] = load(products + (y * kSpan + x) * position_stride + channel);
      }
      collect(in, half[x]);
    }
    const Floats bias = bias_of(sink, channel, Whole{});
    for (Index y = 0; y < height; ++y) {
      Floats done[kSize];
      INGOT_UNROLLED for (int x = 0; x < kSpan; ++x) in[x] = half[x][y];
      collect(in, done);
      INGOT_UNROLLED for (int x = 0; x < kSize; ++x) {
        if (x < width) deliver(hn::Add(done[x], bias), sink, y * line + x, channel, Whole{});
      }
    }
  }
}

}  // namespace ingot::cpu::INGOT_ISA
INGOT_END_KERNELS;
