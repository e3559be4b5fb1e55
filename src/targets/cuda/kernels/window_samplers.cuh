// Samplers that slide a window of any rank over [batch, channel, spatial...], and the matrix product as a sampler.
// They are the tactics of last resort, and the baseline against which the tuner checks the fast ones.
#pragma once

#include "map.cuh"

/// Calls `visit(tap, position, inside)` for each tap of the window that makes the result at `at`.
template <class C, class Visit>
INGOT_DEVICE void for_each_tap(const Args& args, const Point<C::kRank>& at, Visit visit) {
  constexpr int kSpatial = C::kRank - 2;
  const Point<kSpatial> size = C::size(args), stride = C::stride(args), dilation = C::dilation(args);
  const Point<kSpatial> pad = C::pad_before(args), extent = C::input_extent(args);
  const auto visit_tap = [&](int tap) {
    Point<C::kRank> position = at;
    bool inside = true;
    Index rest = tap;
    INGOT_UNROLL
    for (int axis = kSpatial - 1; axis >= 0; --axis) {
      position[axis + 2] = at[axis + 2] * stride[axis] - pad[axis] + modulo(rest, size[axis]) * dilation[axis];
      rest = quotient(rest, size[axis]);
      inside = inside && within(position[axis + 2], extent[axis]);
    }
    visit(tap, position, inside);
  };
  if constexpr (C::kUnrolled) {
    INGOT_UNROLL
    for (int tap = 0; tap < C::kTaps; ++tap) visit_tap(tap);
  } else {
    INGOT_NO_UNROLL
    for (int tap = 0; tap < C::kTaps; ++tap) visit_tap(tap);
  }
}

/// Padding alone can fill a window.
template <class C>
INGOT_DEVICE bool has_pixels(const Args& args) {
  bool any = true;
  INGOT_UNROLL
  for (int axis = 0; axis < C::kRank - 2; ++axis) any = any && C::input_extent(args)[axis] > 0;
  return any;
}

template <class C>
struct MaxPool {
  static INGOT_DEVICE auto sample(const Args& args, const Point<C::kRank>& at) {
    auto best = filled<C::kWidth>(lowest<typename C::Number>());
    for_each_tap<C>(args, at, [&](int /*tap*/, Point<C::kRank> position, bool inside) {
      // Reading somewhere harmless, rather than branching, lets all the loads be in flight at once.
      INGOT_UNROLL
      for (int axis = 2; axis < C::kRank; ++axis) position[axis] = inside ? position[axis] : 0;
      const auto x = C::x(args, position, has_pixels<C>(args));
      INGOT_UNROLL
      for (int lane = 0; lane < C::kWidth; ++lane)
        best.at[lane] = inside ? fn::max(best.at[lane], x.at[lane]) : best.at[lane];
    });
    return best;
  }
};

template <class C>
struct AveragePool {
  static INGOT_DEVICE auto sample(const Args& args, const Point<C::kRank>& at) {
    using Number = typename C::Number;
    auto sum = filled<C::kWidth>(Number{0});
    int count = 0;
    for_each_tap<C>(args, at, [&](int /*tap*/, Point<C::kRank> position, bool inside) {
      bool in_padding = true;  // With ceil_mode, a window can reach even beyond it.
      INGOT_UNROLL
      for (int axis = 2; axis < C::kRank; ++axis) {
        in_padding = in_padding && position[axis] < C::input_extent(args)[axis - 2] + C::pad_after(args)[axis - 2];
        position[axis] = inside ? position[axis] : 0;
      }
      count += (C::kCountsPadding ? in_padding : inside) ? 1 : 0;
      const auto x = C::x(args, position, has_pixels<C>(args));
      INGOT_UNROLL
      for (int lane = 0; lane < C::kWidth; ++lane) sum.at[lane] += inside ? x.at[lane] : 0;
    });
    count = count > 0 ? count : 1;  // A dilated window can miss the image altogether.
    INGOT_UNROLL
    for (int lane = 0; lane < C::kWidth; ++lane) sum.at[lane] = fn::div(sum.at[lane], static_cast<Number>(count));
    return sum;
  }
};

/// A vector's output channels all lie in one group. `weights` takes {output channel, input channel, tap}.
template <class C>
struct DirectConv {
  static INGOT_DEVICE auto sample(const Args& args, const Point<C::kRank>& at) {
    auto sum = filled<C::kWidth>(typename C::Number{0});
    const Index depth = C::group_inputs(args);
    const Index first_channel = quotient(at[1], C::group_outputs(args)) * depth;
    for_each_tap<C>(args, at, [&](int tap, Point<C::kRank> position, bool inside) {
      if (!inside) return;
      for (Index channel = 0; channel < depth; ++channel) {
        position[1] = first_channel + channel;
        const auto x = C::x(args, position).at[0];
        const auto weights = C::weights(args, Point<3>{{at[1], channel, tap}});
        INGOT_UNROLL
        for (int lane = 0; lane < C::kWidth; ++lane) sum.at[lane] = fn::add(sum.at[lane], fn::mul(x, weights.at[lane]));
      }
    });
    return sum;
  }
};

/// Coordinates are {batch, row, column}, and the operands take {batch, row or column, depth}.
template <class C>
struct DirectProduct {
  static INGOT_DEVICE auto sample(const Args& args, const Point<3>& at) {
    auto sum = filled<C::kWidth>(typename C::Number{0});
    for (Index k = 0; k < C::depth(args); ++k) {
      const auto a = C::a(args, Point<3>{{at[0], at[1], k}}).at[0];
      const auto b = C::b(args, Point<3>{{at[0], at[2], k}});
      INGOT_UNROLL
      for (int lane = 0; lane < C::kWidth; ++lane) sum.at[lane] = fn::add(sum.at[lane], fn::mul(a, b.at[lane]));
    }
    return sum;
  }
};
