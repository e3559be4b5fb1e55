// ONNX's Resize, over any axes. Vectors run along an axis that it leaves alone.
#pragma once

#include "map.cuh"

enum class ResizeMode { kNearest, kLinear, kCubic };
enum class Coordinates {
  kHalfPixel,
  kHalfPixelSymmetric,
  kPytorchHalfPixel,
  kAlignCorners,
  kAsymmetric,
  kTfHalfPixelForNearest,
  kTfCropAndResize
};
enum class Rounding { kRoundPreferFloor, kRoundPreferCeil, kFloor, kCeil };

/// `C::Real` is double unless float is exact, because a tie decides which element is the nearest.
template <class C>
struct Resize {
  using Real = typename C::Real;
  using Number = typename C::Blended;  ///< Double where integers are interpolated.
  using Blend = Vector<Number, C::kWidth>;
  static constexpr int kTaps = C::kMode == ResizeMode::kNearest ? 1 : C::kMode == ResizeMode::kLinear ? 2 : 4;

  /// `length` is the result's extent before it is rounded down. Multiplying before dividing keeps ties exact.
  static INGOT_DEVICE Real source(Real x, Real input, Real output, Real length) {
    constexpr Real kHalf = 0.5;
    const auto shrunk = [&](Real position) {
      return kSame<Real, float> ? position * (input / length) : position * input / length;
    };
    const Real centre = shrunk(x + kHalf);
    switch (C::kCoordinates) {
      case Coordinates::kHalfPixelSymmetric:
        return input / 2 * (1 - output / length) + centre - kHalf;
      case Coordinates::kPytorchHalfPixel:
        return output > 1 ? centre - kHalf : 0;
      case Coordinates::kAlignCorners:
        return output > 1 ? x * (input - 1) / (length - 1) : 0;
      case Coordinates::kAsymmetric:
        return shrunk(x);
      case Coordinates::kTfHalfPixelForNearest:
        return centre;
      default:
        return centre - kHalf;
    }
  }

  static INGOT_DEVICE Index first_tap(Real x) {
    if (C::kMode != ResizeMode::kNearest) return static_cast<Index>(fn::floor(x)) - (kTaps / 2 - 1);
    if (C::kRounding == Rounding::kRoundPreferFloor) return fn::ceil(x - Real{0.5});
    if (C::kRounding == Rounding::kRoundPreferCeil) return fn::floor(x + Real{0.5});
    return C::kRounding == Rounding::kFloor ? fn::floor(x) : fn::ceil(x);
  }

  static INGOT_DEVICE Number weight(Number distance) {
    if (C::kMode == ResizeMode::kLinear) return 1 - distance;
    const Number a = C::cubic_coefficient();
    if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
    return ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a;
  }

  /// The result's extent along an axis, before it is rounded down.
  static INGOT_DEVICE Real length_of(const Args& args, int axis) {
    const Real scale = C::scale(axis);
    return scale > 0 ? scale * C::input_extent(args)[axis] : C::output_extent(args)[axis];
  }

  static INGOT_DEVICE Real source_of(const Args& args, int axis, Index index) {
    const Real input = C::input_extent(args)[axis], output = C::output_extent(args)[axis];
    if constexpr (C::kCoordinates == Coordinates::kTfCropAndResize) {
      const Real start = C::region(axis), end = C::region(C::kRank + axis);
      return (output > 1 ? start + index * (end - start) / (length_of(args, axis) - 1) : (start + end) / 2) *
             (input - 1);
    } else {
      return source(index, input, output, length_of(args, axis));
    }
  }

  /// The weighted mean of what `read` gives around `x`. Antialiasing widens the filter by 1 / `squeeze`.
  template <class Read>
  static INGOT_DEVICE Blend filter(Real x, Index input, Real squeeze, Read read) {
    auto sum = filled<C::kWidth>(Number{0});
    Number total = 0;
    const auto add_tap = [&](Index position) {
      const bool counts = !C::kExcludesOutside || within(position, input);
      const Number share = counts ? weight(fn::abs(static_cast<Number>((x - position) * squeeze))) : 0;
      const Blend values = read(position);
      total += share;
      INGOT_UNROLL
      for (int lane = 0; lane < C::kWidth; ++lane) sum.at[lane] += share * values.at[lane];
    };
    if constexpr (C::kAntialiases) {
      const Real reach = kTaps / 2 / squeeze;
      for (Index position = fn::floor(x - reach) + 1; position < x + reach; ++position) add_tap(position);
    } else {
      INGOT_UNROLL
      for (int tap = 0; tap < kTaps; ++tap) add_tap(first_tap(x) + tap);
    }
    INGOT_UNROLL
    for (int lane = 0; lane < C::kWidth && (C::kExcludesOutside || C::kAntialiases); ++lane) sum.at[lane] /= total;
    return sum;
  }

  /// Blends along `kAxis` what the later axes give.
  template <int kAxis>
  static INGOT_DEVICE Blend blend(const Args& args, Point<C::kRank> at) {
    if constexpr (kAxis == C::kRank) {
      const auto stored = C::x(args, at);
      Blend values;
      INGOT_UNROLL
      for (int lane = 0; lane < C::kWidth; ++lane) values.at[lane] = stored.at[lane];
      return values;
    } else if constexpr ((C::kResizedAxes >> kAxis & 1) == 0) {
      return blend<kAxis + 1>(args, at);
    } else {
      const Index input = C::input_extent(args)[kAxis];
      const Real x = source_of(args, kAxis, at[kAxis]);
      const auto read = [&](Index position) {
        at[kAxis] = greater<Index>(0, lesser(position, input - 1));
        return blend<kAxis + 1>(args, at);
      };
      if constexpr (kTaps == 1) {
        // A scale such as 0.6 is no more exact than a float, and neither is what follows from it.
        return read(first_tap(C::scale(kAxis) > 0 ? static_cast<float>(x) : x));
      } else {
        return filter(x, input, C::kAntialiases ? lesser<Real>(length_of(args, kAxis) / input, 1) : 1, read);
      }
    }
  }

  static INGOT_DEVICE bool is_cropped_away(const Args& args, const Point<C::kRank>& at) {
    bool outside = false;
    INGOT_UNROLL
    for (int axis = 0; axis < C::kRank && C::kCoordinates == Coordinates::kTfCropAndResize; ++axis) {
      if ((C::kResizedAxes >> axis & 1) == 0) continue;
      const Real x = source_of(args, axis, at[axis]);
      outside = outside || x < 0 || x > C::input_extent(args)[axis] - 1;
    }
    return outside;
  }

  static INGOT_DEVICE auto sample(const Args& args, const Point<C::kRank>& at) {
    using Element = typename C::Number;
    const Blend values =
        is_cropped_away(args, at) ? filled<C::kWidth>(fn::cast<Number>(C::extrapolation())) : blend<0>(args, at);
    if constexpr (kSame<Number, Element>) {
      return values;
    } else {
      Vector<Element, C::kWidth> rounded;
      INGOT_UNROLL
      for (int lane = 0; lane < C::kWidth; ++lane) {
        const double whole = fn::round(values.at[lane]);
        rounded.at[lane] = whole <= lowest<Element>()    ? lowest<Element>()
                           : whole >= highest<Element>() ? highest<Element>()
                                                         : static_cast<Element>(whole);
      }
      return rounded;
    }
  }
};
