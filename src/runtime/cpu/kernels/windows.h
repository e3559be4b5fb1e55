#pragma once

#include "runtime/cpu/kernels/vectors.h"

INGOT_BEGIN_KERNELS;
namespace ingot::cpu::INGOT_ISA {

HWY_INLINE Index tap_stride(Index channels) { return (channels + kMaxLanes - 1) / kMaxLanes * kMaxLanes; }

/// Slides one vector of channels along the line. Each input column is loaded once, and added to every window over it.
template <int kStride, class Span>
HWY_INLINE void slide3x3(const DepthwiseLine& line, const Sink& sink, Index channel, Span span) {
  Floats w[3][3];
  INGOT_UNROLLED for (int y = 0; y < 3; ++y) {
    INGOT_UNROLLED for (int x = 0; x < 3; ++x) {
      w[y][x] = load(line.weights + (y * 3 + x) * tap_stride(line.channels) + channel);
    }
  }
  Floats column[3];
  const auto fetch = [&](Index x) HWY_ATTR __attribute__((always_inline)) {
    if (HWY_LIKELY(static_cast<std::uint64_t>(x) < static_cast<std::uint64_t>(line.width))) {
      INGOT_UNROLLED for (int y = 0; y < 3; ++y) {
        column[y] = load(line.lines[y] + x * line.pixel_strides[y] + channel, span);
      }
    } else {
      column[0] = column[1] = column[2] = zeros();
    }
  };
  const auto add = [&](int x, Floats sum) HWY_ATTR __attribute__((always_inline)) {
    return hn::MulAdd(column[2], w[2][x], hn::MulAdd(column[1], w[1][x], hn::MulAdd(column[0], w[0][x], sum)));
  };

  const Floats bias = bias_of(sink, channel, span);
  Index x = -line.pad;
  fetch(x++);
  Floats begun = add(0, bias);
  Floats halfway = begun;
  if constexpr (kStride == 1) {
    fetch(x++);
    halfway = add(1, begun);
    begun = add(0, bias);
  }
  for (Index out = 0; out < line.out_width; ++out) {
    if constexpr (kStride == 2) {
      fetch(x++);
      halfway = add(1, begun);
    }
    fetch(x++);
    deliver(add(2, halfway), sink, out, channel, span);
    if constexpr (kStride == 1) halfway = add(1, begun);
    begun = add(0, bias);
  }
}

inline void depthwise3x3(const DepthwiseLine& source, const Sink& destination) {
  // Copies, so that the compiler need not read them again after each store.
  const DepthwiseLine line = source;
  const Sink sink = destination;
  for_vectors(
      line.channels, [&](Index channel, auto span) HWY_ATTR __attribute__((always_inline)) {
        if (line.stride == 1) return slide3x3<1>(line, sink, channel, span);
        slide3x3<2>(line, sink, channel, span);
      });
}

template <int kVectors, class Span>
HWY_INLINE void window_vectors(const WindowBlock& block, const Sink& sink, Index pixel, Index channel, Span span) {
  Floats sums[kVectors];
  INGOT_UNROLLED for (int v = 0; v < kVectors; ++v) sums[v] = splat(block.largest ? -kInfinity : 0);
  for (Index tap = 0; tap < block.taps; ++tap) {
    const float* from = reinterpret_cast<const float*>(block.table[tap * block.pixels + pixel]) + channel;
    if (block.largest) {
      INGOT_UNROLLED for (int v = 0; v < kVectors; ++v) sums[v] = maximum(sums[v], load(from + v * kLanes, span));
    } else if (block.weights == nullptr) {
      INGOT_UNROLLED for (int v = 0; v < kVectors; ++v) sums[v] = hn::Add(sums[v], load(from + v * kLanes, span));
    } else {
      const float* weights = block.weights + tap * tap_stride(block.channels) + channel;
      INGOT_UNROLLED for (int v = 0; v < kVectors; ++v) {
        sums[v] = hn::MulAdd(load(from + v * kLanes, span), load(weights + v * kLanes), sums[v]);
      }
    }
  }
  const Floats scale = splat(block.scales != nullptr ? block.scales[pixel] : 1);
  INGOT_UNROLLED for (int v = 0; v < kVectors; ++v) {
    const Index column = channel + v * kLanes;
    deliver(hn::MulAdd(sums[v], scale, bias_of(sink, column, span)), sink, pixel, column, span);
  }
}

inline void window(const WindowBlock& source, const Sink& destination) {
  const WindowBlock block = source;
  const Sink sink = destination;
  for (Index pixel = 0; pixel < block.pixels; ++pixel) {
    Index done = 0;
    for (; done + 4 * kLanes <= block.channels; done += 4 * kLanes)
      window_vectors<4>(block, sink, pixel, done, Whole{});
    for_vectors(block.channels - done,
                [&](Index i, auto span) HWY_ATTR { window_vectors<1>(block, sink, pixel, done + i, span); });
  }
}

}  // namespace ingot::cpu::INGOT_ISA
INGOT_END_KERNELS;
