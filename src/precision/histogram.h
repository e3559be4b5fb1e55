#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "ingot/options.h"

namespace ingot {

/// Counts of finite magnitudes, in 256 bins to the octave. It needs no range beforehand, so one pass over the samples
/// is enough, and its size does not depend on their number or its contents on their order.
class Histogram {
 public:
  struct Bin {
    double low, high, count;
  };

  void add(const Tensor& tensor);

  float peak() const { return peak_; }
  double zeros() const { return static_cast<double>(zeros_); }
  /// Those that are not empty, in ascending order, without the zeros.
  std::vector<Bin> bins() const;
  /// Of the magnitudes that are not zero, the share from `low` up to `high`.
  double share_between(double low, double high) const;

 private:
  std::array<std::vector<std::uint64_t>, 255> octaves_;
  std::uint64_t zeros_ = 0;
  float peak_ = 0;
};

/// The magnitude that INT8's 127 should stand for. Zero if the histogram holds nothing else. Not for kAuto.
float clipping_threshold(const Histogram& histogram, Calibrator calibrator, double percentile);

}  // namespace ingot
