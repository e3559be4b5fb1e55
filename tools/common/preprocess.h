#pragma once

#include <string>
#include <vector>

#include "ingot/report.h"

namespace ingot::tools {

/// How image files become a model's input.
struct Preprocessing {
  /// One extent scales the shorter side, two give height and width. Where the model's size is smaller, the centre is
  /// then cut out. With none, the image is stretched to the model's size.
  Dims resize;
  /// A floating-point input gets (pixel * scale - mean) / deviation, with one value for all channels or one for each.
  double scale = 1.0 / 255;
  std::vector<double> mean{0.0};
  std::vector<double> deviation{1.0};
  bool bgr = false;
};

/// The images as one batch for `input`, whose shape says whether channels come first or last. Where its height or
/// width is open, the image keeps its own.
Tensor load_images(const std::vector<std::string>& paths, const TensorInfo& input, const Preprocessing& preprocessing);

}  // namespace ingot::tools
