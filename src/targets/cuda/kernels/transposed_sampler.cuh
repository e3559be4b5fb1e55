// A transposed convolution of any rank as a sampler, for those that do not become ordinary convolutions.
#pragma once

#include "map.cuh"

/// A vector's channels all lie in one group. `weights` takes {input channel, channel of the group, tap}.
template <class C>
struct DirectTransposedConv {
  static INGOT_DEVICE auto sample(const Args& args, const Point<C::kRank>& at) {
    constexpr int kSpatial = C::kRank - 2;
    const Point<kSpatial> size = C::size(args), stride = C::stride(args), dilation = C::dilation(args);
    const Point<kSpatial> pad = C::pad_before(args), extent = C::input_extent(args), tries = C::tries(args);
    const Index depth = C::group_inputs(args), group = quotient(at[1], C::group_outputs(args));
    const Index column = at[1] - group * C::group_outputs(args);
    auto sum = filled<C::kWidth>(typename C::Number{0});
    INGOT_NO_UNROLL
    for (int attempt = 0; attempt < C::kTries; ++attempt) {
      Point<C::kRank> position = at;
      Index rest = attempt, tap = 0, inner_taps = 1;
      bool inside = true;
      INGOT_UNROLL
      for (int axis = kSpatial - 1; axis >= 0; --axis) {
        // Without dilation, only every stride'th tap can reach this position.
        const Index uncropped = at[axis + 2] + pad[axis], step = modulo(rest, tries[axis]);
        const Index k =
            dilation[axis] == 1 ? modulo(greater<Index>(uncropped, 0), stride[axis]) + step * stride[axis] : step;
        const Index source = uncropped - k * dilation[axis];
        position[axis + 2] = quotient(greater<Index>(source, 0), stride[axis]);
        inside = inside && k < size[axis] && position[axis + 2] * stride[axis] == source &&
                 position[axis + 2] < extent[axis];
        tap += k * inner_taps;
        inner_taps *= size[axis];
        rest = quotient(rest, tries[axis]);
      }
      if (!inside) continue;
      for (Index channel = group * depth; channel < (group + 1) * depth; ++channel) {
        position[1] = channel;
        const auto x = C::x(args, position).at[0];
        const auto weights = C::weights(args, Point<3>{{channel, column, tap}});
        INGOT_UNROLL
        for (int lane = 0; lane < C::kWidth; ++lane) sum.at[lane] = fn::add(sum.at[lane], fn::mul(x, weights.at[lane]));
      }
    }
    return sum;
  }
};
