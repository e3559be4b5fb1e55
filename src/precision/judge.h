#pragma once

#include <optional>
#include <vector>

#include "precision/backend.h"
#include "precision/deviation.h"
#include "precision/samples.h"

namespace ingot {

struct Judgement {
  /// For each output, its deviation over the samples.
  std::vector<double> errors;
  double worst = 0;
  /// The mean over samples and outputs.
  double typical = 0;
  /// The index of the sample that fared worst.
  std::size_t worst_sample = 0;
  std::size_t worst_output = 0;
};

/// Where too few samples leave it in doubt whether some channels are small by chance, runs `truth` once more, on a
/// control input. Even FP32 could not hold what cancels by chance to a relative tolerance. Returns a warning for each
/// output that is judged less strictly on real data as a result.
std::vector<std::string> rule_out_chance(const Graph& graph, std::vector<Yardstick>& yardsticks, const Runnable& truth,
                                         const Samples& samples);

/// Holds runs against FP32's answers. For trials it keeps a few samples, spread evenly over all of them, and those that
/// a finished engine got wrong.
class Judge {
 public:
  explicit Judge(const Graph& graph);

  /// Called for each sample in turn.
  void offer(std::size_t index, const std::vector<Tensor>& inputs, const std::vector<Tensor>& answers);
  /// Called after the last sample. `truth` may give further results after the answers. Returns warnings.
  std::vector<std::string> close_offers(const Graph& graph, const Runnable& truth, const Samples& samples) {
    return rule_out_chance(graph, yardsticks_, truth, samples);
  }

  std::size_t offered() const { return offered_; }
  std::size_t kept() const { return cases_.size(); }
  /// Whether FP32 gave this output a finite number other than zero. If not, nothing can be learnt from it.
  bool is_informative(std::size_t output) const { return informative_[output]; }

  /// On the samples that it keeps, or on one of them.
  Judgement judge(const Runnable& runnable, std::optional<std::size_t> only_sample = {}) const;
  /// On every sample, one at a time, with answers from `truth`. If that misses the tolerance, it keeps the worst few.
  Judgement judge_all(const Runnable& runnable, const Runnable& truth, const Samples& samples, double tolerance);

 private:
  struct Case {
    std::size_t index = 0;
    std::vector<Tensor> inputs;
    std::vector<Tensor> answers;
    std::size_t bytes = 0;
  };

  static Case copied_case(std::size_t index, const std::vector<Tensor>& inputs, const std::vector<Tensor>& answers);

  std::vector<Yardstick> yardsticks_;
  std::vector<bool> informative_;
  std::vector<Case> cases_;
  std::size_t offered_ = 0;
  std::size_t stride_ = 1;
};

/// Adds up a Judgement, sample by sample.
class Tally {
 public:
  explicit Tally(const std::vector<Yardstick>& yardsticks);

  /// Returns the error of the sample's worst output.
  double add(std::size_t index, const std::vector<Tensor>& results, const std::vector<Tensor>& answers);
  Judgement judgement() const;

 private:
  std::vector<Deviation> outputs_;
  double sum_ = 0;
  double count_ = 0;
  double worst_error_ = -1;
  std::size_t worst_sample_ = 0;
};

}  // namespace ingot
