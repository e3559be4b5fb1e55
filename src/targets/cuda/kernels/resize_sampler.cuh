// ONNX's Resize without antialiasing, over any axes. Vectors run along an axis that it leaves alone.
#pragma once

#include "map.cuh"

enum class ResizeMode { kNearest, kLinear, kCubic };
enum class Coordinates {
  kHalfPixel,
  kHalfPixelSymmetric,
  kPytorchHalfPixel,
  kAlignCorners,
  kAsymmetric,
  kTfHalfPixelForNearest
};
enum class Rounding { kRoundPreferFloor, kRoundPreferCeil, kFloor, kCeil };

/// `C::Real` is double unless float is exact, because a tie decides which element is the nearest.
template <class C>
struct Resize {
  using Real = typename C::Real;
  using Number = typename C::Number;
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

  /// Blends along `kAxis` what the later axes give.
  template <int kAxis>
  static INGOT_DEVICE Vector<Number, C::kWidth> blend(const Args& args, Point<C::kRank> at) {
    if constexpr (kAxis == C::kRank) {
      return C::x(args, at);
    } else if constexpr ((C::kResizedAxes >> kAxis & 1) == 0) {
      return blend<kAxis + 1>(args, at);
    } else {
      const Index input = C::input_extent(args)[kAxis], output = C::output_extent(args)[kAxis];
      const Real scale = C::scale(kAxis);
      const Real x = source(at[kAxis], input, output, scale > 0 ? scale * input : output);
      // A scale such as 0.6 is no more exact than a float, and neither is what follows from it.
      const Index first = first_tap(kTaps == 1 && scale > 0 ? static_cast<float>(x) : x);
      const auto read = [&](Index position) {
        at[kAxis] = greater<Index>(0, lesser(position, input - 1));
        return blend<kAxis + 1>(args, at);
      };
      if constexpr (kTaps == 1) {
        return read(first);
      } else {
        auto sum = filled<C::kWidth>(Number{0});
        Number total = 0;
        INGOT_UNROLL
        for (int tap = 0; tap < kTaps; ++tap) {
          const bool counts = !C::kExcludesOutside || within(first + tap, input);
          const Number share = counts ? weight(fn::abs(static_cast<Number>(x - (first + tap)))) : 0;
          const auto values = read(first + tap);
          total += share;
          INGOT_UNROLL
          for (int lane = 0; lane < C::kWidth; ++lane) sum.at[lane] += share * values.at[lane];
        }
        INGOT_UNROLL
        for (int lane = 0; lane < C::kWidth && C::kExcludesOutside; ++lane) sum.at[lane] /= total;
        return sum;
      }
    }
  }

  static INGOT_DEVICE auto sample(const Args& args, const Point<C::kRank>& at) { return blend<0>(args, at); }
};
