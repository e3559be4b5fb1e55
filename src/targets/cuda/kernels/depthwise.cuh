// Depthwise convolution in two dimensions. A thread makes a patch of `C::kDown` by `C::kAcross` pixels for one vector
// of channels, so that each input and weight that it loads serves several of them. Coordinates are {batch, channel, y,
// x}.
#pragma once

#include "functions.cuh"

/// Reads each pixel under the patch's windows once.
template <class C, int kRowsRead, int kColumnsRead, class Values, class Read, class Weights>
INGOT_DEVICE void convolve_by_lines(Values (&sums)[C::kDown][C::kAcross], Index top, Index left, const Point<2>& size,
                                    Read read, Weights weights) {
  INGOT_UNROLL
  for (int row = 0; row < kRowsRead; ++row) {
    Values line[kColumnsRead];
    INGOT_UNROLL
    for (int column = 0; column < kColumnsRead; ++column) {
      line[column] = read(top + row, left + column, within(top + row, size[0]) && within(left + column, size[1]));
    }
    INGOT_UNROLL
    for (int i = 0; i < C::kDown; ++i) {
      const int reach = row - i * C::kStrideY;
      if (reach < 0 || reach % C::kDilationY != 0 || reach / C::kDilationY >= C::kHeight) continue;
      INGOT_UNROLL
      for (int tap_x = 0; tap_x < C::kBreadth; ++tap_x) {
        const Values weight = weights(reach / C::kDilationY * C::kBreadth + tap_x);
        INGOT_UNROLL
        for (int j = 0; j < C::kAcross; ++j) {
          INGOT_UNROLL
          for (int lane = 0; lane < C::kWidth; ++lane) {
            sums[i][j].at[lane] += line[j * C::kStrideX + tap_x * C::kDilationX].at[lane] * weight.at[lane];
          }
        }
      }
    }
  }
}

/// Adds to a patch of sums whose first window has its corner at (`top`, `left`) of an image of this `size`.
/// `read(y, x, inside)` gives zeros outside the image, and `weights(tap)` a tap of the filter.
template <class C, class Values, class Read, class Weights>
INGOT_DEVICE void convolve_patch(Values (&sums)[C::kDown][C::kAcross], Index top, Index left, const Point<2>& size,
                                 Read read, Weights weights) {
  constexpr int kRowsRead = (C::kDown - 1) * C::kStrideY + (C::kHeight - 1) * C::kDilationY + 1;
  constexpr int kColumnsRead = (C::kAcross - 1) * C::kStrideX + (C::kBreadth - 1) * C::kDilationX + 1;
  constexpr int kPixels = C::kDown * C::kAcross, kProducts = kPixels * C::kHeight * C::kBreadth;
  if constexpr (i64{kRowsRead} * kColumnsRead <= 2 * kProducts) {
    convolve_by_lines<C, kRowsRead, kColumnsRead>(sums, top, left, size, read, weights);
  } else {
    // Taps this far apart share little, and unrolling all that lies between them would take minutes to compile.
    INGOT_UNROLL
    for (int product = 0; product < kProducts; ++product) {
      const int tap = product / kPixels, i = product % kPixels / C::kAcross, j = product % C::kAcross;
      const Index y = top + i * C::kStrideY + tap / C::kBreadth * C::kDilationY;
      const Index x = left + j * C::kStrideX + tap % C::kBreadth * C::kDilationX;
      const Values pixel = read(y, x, within(y, size[0]) && within(x, size[1])), weight = weights(tap);
      INGOT_UNROLL
      for (int lane = 0; lane < C::kWidth; ++lane) sums[i][j].at[lane] += pixel.at[lane] * weight.at[lane];
    }
  }
}

template <class C, class Body>
INGOT_DEVICE void depthwise(const Args& args) {
  using Values = Vector<float, C::kWidth>;
  const Point<2> input = C::input_extent(args), output = C::output_extent(args), pad = C::pad_before(args);
  const Index vectors = C::channels(args) / C::kWidth;
  const Index down = tiles_over(output[0], C::kDown), across = tiles_over(output[1], C::kAcross);

  const Index item = Index{block_x()} * C::kThreads + thread_index();
  const Index patch = quotient(item, vectors);
  const Index channel = (item - patch * vectors) * C::kWidth;
  const Index x = modulo(patch, across) * C::kAcross, y = modulo(quotient(patch, across), down) * C::kDown;
  const Index image = quotient(patch, across * down);

  // Small filters are fetched while the launch before still runs. Large ones would not fit in registers.
  constexpr bool kHoldsFilter = C::kHeight * C::kBreadth * C::kWidth <= 100;
  const auto weights = [&](int tap) { return C::weights(args, Point<2>{{channel, tap}}); };
  Values filter[kHoldsFilter ? C::kHeight * C::kBreadth : 1];
  if constexpr (kHoldsFilter) {
    INGOT_UNROLL
    for (int tap = 0; tap < C::kHeight * C::kBreadth; ++tap) filter[tap] = weights(tap);
  }
  const auto fixed = Body::load_fixed(args, {{0, channel, 0, 0}});
  wait_for_inputs();
  release_dependents();
  if (image >= C::batches(args)) return;

  Values sums[C::kDown][C::kAcross] = {};
  convolve_patch<C>(
      sums, y * C::kStrideY - pad[0], x * C::kStrideX - pad[1], input,
      [&](Index row, Index column, bool inside) {
        return C::x(args, {{image, channel, row, column}}, inside);
      },
      [&](int tap) { return kHoldsFilter ? filter[kHoldsFilter ? tap : 0] : weights(tap); });

  INGOT_UNROLL
  for (int i = 0; i < C::kDown; ++i) {
    INGOT_UNROLL
    for (int j = 0; j < C::kAcross; ++j) {
      const Point<4> at{{image, channel, y + i, x + j}};
      if (at[2] < output[0] && at[3] < output[1]) Body::store(args, at, fixed, Body::load(args, at), sums[i][j]);
    }
  }
}
