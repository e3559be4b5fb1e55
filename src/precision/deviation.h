// How far results are from FP32's answers, as docs/precision.md defines it.
#pragma once

#include <vector>

#include "precision/bands.h"

namespace ingot {

/// What FP32's answers to all samples say about one output: which of its channels to judge apart, and their usual size.
class Yardstick {
 public:
  Yardstick() = default;
  /// Also judges apart what the model joins to make this value.
  explicit Yardstick(const Value& output) : joined_(joined_bands(output)) {}

  void learn(const Tensor& answer);
  /// After all samples: FP32's answer to another input, which only tells what in them was small by chance.
  void learn_control(const Tensor& answer);
  /// The whole tensor comes first.
  std::vector<Band> bands() const;

 private:
  struct Channels {
    std::vector<Moments> moments;
    // Over the samples in which a channel is not all zeros: their count, and the logarithms of its signal.
    std::vector<double> live_samples, log_signals;
    std::vector<Moments> control;
  };

  std::vector<Band> joined_;
  /// The whole tensor, and then each axis. Empty for an axis whose extent varies, or is vast.
  std::vector<Channels> axes_;
  double samples_ = 0;
};

/// One output's error over any number of samples, in constant memory. Another shape, or a NaN or an infinity that was
/// not expected, makes it infinite.
class Deviation {
 public:
  explicit Deviation(const Yardstick& yardstick) : bands_(yardstick.bands()), means_(bands_.size()) {}

  /// Returns the error that this sample would have if there were no others.
  double add(const Tensor& actual, const Tensor& expected);
  double error() const;

 private:
  struct Mean {
    double sum = 0;
    double count = 0;
  };

  double add_reals(const Tensor& actual, const Tensor& expected);
  double add_integers(const Tensor& actual, const Tensor& expected);

  std::vector<Band> bands_;
  double worst_ = 0;
  /// By band: the errors of the samples that have too few elements to be judged singly.
  std::vector<Mean> means_;
};

/// The error of a single sample.
double deviation(const Tensor& actual, const Tensor& expected);

}  // namespace ingot
