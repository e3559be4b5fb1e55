#include "precision/judge.h"

#include <algorithm>
#include <cmath>

#include "precision/deviation.h"

namespace ingot {
namespace {

constexpr std::size_t kMostCases = 8;
constexpr std::size_t kMostCaseBytes = std::size_t{128} << 20;

bool is_void(const Tensor& tensor) {
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    if (!std::isnan(tensor.number_at(i))) return false;
  }
  return tensor.size() > 0;
}

}  // namespace

void Judge::offer(std::size_t index, const std::vector<Tensor>& inputs, std::vector<Tensor> answers) {
  if (index % stride_ != 0) return;
  Case& added = cases_.emplace_back(Case{index, {}, std::move(answers)});
  std::size_t bytes = 0;
  // A source may reuse its buffers for the next sample.
  for (const Tensor& input : inputs) bytes += added.inputs.emplace_back(input.clone()).bytes();
  for (Tensor& answer : added.answers) {
    answer = answer.clone();
    bytes += answer.bytes();
  }
  if (cases_.size() > kMostCases || (cases_.size() > 1 && cases_.size() * bytes > kMostCaseBytes)) {
    stride_ *= 2;
    std::erase_if(cases_, [&](const Case& kept) { return kept.index % stride_ != 0; });
  }
}

std::optional<std::size_t> Judge::void_output() const {
  for (std::size_t output = 0; output < cases_.front().answers.size(); ++output) {
    if (std::all_of(cases_.begin(), cases_.end(), [&](const Case& kept) { return is_void(kept.answers[output]); }))
      return output;
  }
  return std::nullopt;
}

Judgement Judge::judge(const Runnable& runnable, std::optional<std::size_t> only_case) const {
  Judgement judgement{std::vector<double>(cases_.front().answers.size())};
  for (std::size_t i = 0; i < cases_.size(); ++i) {
    if (only_case && i != *only_case) continue;
    const std::vector<Tensor> results = runnable.run(cases_[i].inputs);
    for (std::size_t output = 0; output < judgement.errors.size(); ++output) {
      const double found = deviation(results.at(output), cases_[i].answers[output]);
      judgement.errors[output] = std::max(judgement.errors[output], found);
      judgement.typical += found / static_cast<double>(judgement.errors.size() * (only_case ? 1 : cases_.size()));
      if (found <= judgement.worst) continue;
      judgement.worst = found;
      judgement.worst_case = i;
      judgement.worst_output = output;
    }
  }
  return judgement;
}

}  // namespace ingot
