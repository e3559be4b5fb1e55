#pragma once

#include <optional>
#include <vector>

#include "precision/backend.h"

namespace ingot {

struct Judgement {
  /// For each output, its worst deviation in any case.
  std::vector<double> errors;
  double worst = 0;
  /// The mean over cases and outputs.
  double typical = 0;
  std::size_t worst_case = 0;
  std::size_t worst_output = 0;
};

/// Keeps a few samples, spread evenly over all of them, with FP32's answers, and holds other runs against those.
class Judge {
 public:
  /// Called for each sample in turn.
  void offer(std::size_t index, const std::vector<Tensor>& inputs, std::vector<Tensor> answers);

  std::size_t cases() const { return cases_.size(); }
  /// The first output of which FP32 gave no finite number at all, so that nothing can be learnt from it.
  std::optional<std::size_t> void_output() const;
  Judgement judge(const Runnable& runnable, std::optional<std::size_t> only_case = {}) const;

 private:
  struct Case {
    std::size_t index;
    std::vector<Tensor> inputs;
    std::vector<Tensor> answers;
  };

  std::vector<Case> cases_;
  std::size_t stride_ = 1;
};

}  // namespace ingot
