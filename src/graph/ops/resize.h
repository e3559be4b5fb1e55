#pragma once

#include "graph/op.h"

namespace ingot {

/// A position along an axis of the operand, and its share in an element of the result.
struct ResizeTap {
  std::int64_t position;
  double weight;
};

/// Resamples to `shape`, with the meaning of ONNX's Resize.
struct Resize {
  static constexpr std::string_view kName = "resize";
  enum class Mode { kNearest, kLinear, kCubic };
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
  Mode mode = Mode::kNearest;
  Coordinates coordinates = Coordinates::kHalfPixel;
  Rounding rounding = Rounding::kRoundPreferFloor;
  Shape shape;
  std::vector<float> scales;  ///< One for each axis. Empty means the ratio of the extents.
  std::vector<float> region;  ///< For kTfCropAndResize: every axis's start, then every end.
  float cubic_coefficient = -0.75F;
  float extrapolation = 0;
  bool exclude_outside = false;
  bool antialias = false;

  static constexpr auto fields() {
    return std::tuple{Field{"mode", &Resize::mode},
                      Field{"coordinates", &Resize::coordinates},
                      Field{"rounding", &Resize::rounding},
                      Field{"shape", &Resize::shape},
                      Field{"scales", &Resize::scales},
                      Field{"region", &Resize::region},
                      Field{"cubic_coefficient", &Resize::cubic_coefficient},
                      Field{"extrapolation", &Resize::extrapolation},
                      Field{"exclude_outside", &Resize::exclude_outside},
                      Field{"antialias", &Resize::antialias}};
  }
  TensorTypes infer(Inference& inference) const;
  void evaluate(Evaluation& evaluation) const;
  /// What element `index` is made of, along an axis that goes from extent `from` to `to`. Cropping is left aside.
  std::vector<ResizeTap> taps(int axis, std::int64_t from, std::int64_t to, std::int64_t index) const;
};

}  // namespace ingot
