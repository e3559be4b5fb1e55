#include "precision/judge.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/log.h"

namespace ingot {
namespace {

constexpr std::size_t kMostCases = 8;
constexpr std::size_t kMostCaseBytes = std::size_t{128} << 20;
// For each engine that fails.
constexpr std::size_t kMostFailures = 4;
constexpr std::size_t kMostFailureBytes = std::size_t{32} << 20;

bool holds_information(const Tensor& tensor) {
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    const double number = tensor.number_at(i);
    if (std::isfinite(number) && number != 0) return true;
  }
  return false;
}

}  // namespace

std::vector<std::string> rule_out_chance(const Graph& graph, std::vector<Yardstick>& yardsticks, const Runnable& truth,
                                         const Samples& samples) {
  const auto doubts_in = [](const Yardstick& each) { return std::ranges::count_if(each.bands(), &Band::doubtful); };
  if (std::ranges::none_of(yardsticks, doubts_in)) return {};
  std::vector<Tensor> answers;
  try {
    answers = truth.run(samples.control());
  } catch (const Error& fault) {
    if (fault.code() == ErrorCode::kCancelled) throw;
    log_verbose("all small channels are judged on their own, since the control input fails: {}", fault.message());
    return {};
  }
  std::vector<std::string> warnings;
  for (std::size_t i = 0; i < yardsticks.size(); ++i) {
    const auto doubts = doubts_in(yardsticks[i]);
    yardsticks[i].learn_control(answers.at(i));
    if (samples.synthetic() || doubts_in(yardsticks[i]) >= doubts) continue;
    warnings.push_back(formatted(
        "'{}' has elements that may be small by chance in this sample, so they are judged only beside the larger ones; "
        "if they are always small, and matter, give more samples",
        graph.output_names()[i]));
  }
  return warnings;
}

Judge::Judge(const Graph& graph) : informative_(graph.outputs().size()) {
  for (const Value* output : graph.outputs()) yardsticks_.emplace_back(*output);
}

// A source may reuse its buffers for the next sample.
Judge::Case Judge::copied_case(std::size_t index, const std::vector<Tensor>& inputs,
                               const std::vector<Tensor>& answers) {
  Case copy{index};
  for (const Tensor& input : inputs) copy.bytes += copy.inputs.emplace_back(input.clone()).bytes();
  for (const Tensor& answer : answers) copy.bytes += copy.answers.emplace_back(answer.clone()).bytes();
  return copy;
}

void Judge::offer(std::size_t index, const std::vector<Tensor>& inputs, const std::vector<Tensor>& answers) {
  ++offered_;
  for (std::size_t output = 0; output < answers.size(); ++output) {
    yardsticks_[output].learn(answers[output]);
    informative_[output] = informative_[output] || holds_information(answers[output]);
  }
  if (index % stride_ != 0) return;
  const std::size_t bytes = cases_.emplace_back(copied_case(index, inputs, answers)).bytes;
  if (cases_.size() > kMostCases || (cases_.size() > 1 && cases_.size() * bytes > kMostCaseBytes)) {
    stride_ *= 2;
    std::erase_if(cases_, [&](const Case& kept) { return kept.index % stride_ != 0; });
  }
}

Judgement Judge::judge(const Runnable& runnable, std::optional<std::size_t> only_sample) const {
  Tally tally(yardsticks_);
  for (const Case& kept : cases_) {
    if (!only_sample || kept.index == *only_sample) tally.add(kept.index, runnable.run(kept.inputs), kept.answers);
  }
  return tally.judgement();
}

Judgement Judge::judge_all(const Runnable& runnable, const Runnable& truth, const Samples& samples, double tolerance) {
  Tally tally(yardsticks_);
  std::multimap<double, Case> failures;
  samples.each("check", [&](std::size_t index, const std::vector<Tensor>& inputs) {
    const std::vector<Tensor> answers = truth.run(inputs);
    const double error = tally.add(index, runnable.run(inputs), answers);
    const auto is_this = [&](const Case& kept) { return kept.index == index; };
    if (error <= tolerance || std::any_of(cases_.begin(), cases_.end(), is_this)) return;
    const std::size_t bytes = failures.emplace(error, copied_case(index, inputs, answers))->second.bytes;
    if (failures.size() > kMostFailures || (failures.size() > 1 && failures.size() * bytes > kMostFailureBytes))
      failures.erase(failures.begin());
  });
  Judgement judgement = tally.judgement();
  if (judgement.worst > tolerance) {
    for (auto& [error, failure] : failures) cases_.push_back(std::move(failure));
  }
  return judgement;
}

Tally::Tally(const std::vector<Yardstick>& yardsticks) : outputs_(yardsticks.begin(), yardsticks.end()) {}

double Tally::add(std::size_t index, const std::vector<Tensor>& results, const std::vector<Tensor>& answers) {
  double worst = 0;
  for (std::size_t output = 0; output < outputs_.size(); ++output) {
    const double found = outputs_[output].add(results.at(output), answers.at(output));
    worst = std::max(worst, found);
    sum_ += found;
    count_ += 1;
  }
  if (worst > worst_error_) {
    worst_error_ = worst;
    worst_sample_ = index;
  }
  return worst;
}

Judgement Tally::judgement() const {
  Judgement judgement{.typical = count_ > 0 ? sum_ / count_ : 0, .worst_sample = worst_sample_};
  for (const Deviation& output : outputs_) {
    const double error = judgement.errors.emplace_back(output.error());
    if (error <= judgement.worst) continue;
    judgement.worst = error;
    judgement.worst_output = judgement.errors.size() - 1;
  }
  return judgement;
}

}  // namespace ingot
