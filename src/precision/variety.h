#pragma once

#include <vector>

#include "ingot/tensor.h"

namespace ingot {

/// Notices an input that is the same number throughout all samples, or one number for each of a few channels, as a
/// blank image is once it has been normalised.
class Variety {
 public:
  void add(const Tensor& tensor);

  /// Neither holds of a single number.
  bool is_blank() const;
  bool varies() const { return !is_blank() && elements_ > 1; }

 private:
  /// The numbers that every element so far has had, by its index along an axis. Axis -1 has one index.
  struct Pattern {
    int axis;
    std::vector<double> numbers;
  };

  std::vector<Pattern> patterns_;
  std::int64_t elements_ = 0;
};

/// Whether some input is blank, and none varies.
bool are_blank(const std::vector<Variety>& inputs);

}  // namespace ingot
