#include "precision/sensitivity.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ingot {
namespace {

// Each split takes two trials.
constexpr int kMostSplits = 16;
// Stands in for an infinite error, so that sums and differences stay meaningful.
constexpr double kHugeError = 1e3;

// Neighbouring layers. Independent rounding errors add as squares, so `harm` is a squared error.
struct Block {
  std::size_t first, last;
  double cost;
  double harm;
  bool needed = false;
};

// Marks the blocks to widen and puts them first: greedily by harm for cost, and then without those that can be spared.
void choose_blocks(std::vector<Block>& blocks, double allowed) {
  std::stable_sort(blocks.begin(), blocks.end(),
                   [](const Block& a, const Block& b) { return a.harm / a.cost > b.harm / b.cost; });
  double left = 0;
  for (auto block = blocks.rbegin(); block != blocks.rend(); ++block) {
    block->needed = left + block->harm > allowed;
    if (!block->needed) left += block->harm;
  }
  std::stable_partition(blocks.begin(), blocks.end(), [](const Block& block) { return block.needed; });
}

std::vector<Block> measure_blocks(const WideningProblem& problem) {
  const auto cost_of = [&](std::size_t first, std::size_t last) {
    return std::accumulate(problem.costs.data() + first, problem.costs.data() + last,
                           static_cast<double>(last - first));
  };
  const double floor = problem.least_error * problem.least_error;
  const auto measure = [&](std::size_t first, std::size_t last) {
    const double error = std::min(problem.error_of_only(first, last), kHugeError);
    return Block{first, last, cost_of(first, last), std::max(error * error - floor, 0.0)};
  };

  std::vector<Block> blocks{{0, problem.costs.size(), cost_of(0, problem.costs.size()), kHugeError * kHugeError, true}};
  for (int split = 0; split < kMostSplits; ++split) {
    const auto worth = [](const Block& block) { return block.needed && block.last - block.first > 1 ? block.cost : 0; };
    const auto chosen = std::max_element(blocks.begin(), blocks.end(),
                                         [&](const Block& a, const Block& b) { return worth(a) < worth(b); });
    if (worth(*chosen) == 0) break;
    const Block whole = *chosen;
    const std::size_t middle = (whole.first + whole.last) / 2;
    *chosen = measure(whole.first, middle);
    blocks.push_back(measure(middle, whole.last));
    choose_blocks(blocks, problem.target * problem.target - floor);
    // Together they miss the target, whatever the sum of their parts says.
    blocks.front().needed = true;
  }
  return blocks;
}

}  // namespace

std::vector<Widening> find_widening(const WideningProblem& problem) {
  std::vector<Widening> order;
  std::size_t guess = 0;
  for (const Block& block : measure_blocks(problem)) {
    const double error = block.harm >= kHugeError * kHugeError / 2
                             ? INFINITY
                             : std::sqrt(block.harm / static_cast<double>(block.last - block.first));
    for (std::size_t layer = block.first; layer < block.last; ++layer) order.push_back({layer, error});
    if (block.needed) guess = order.size();
  }

  // The sum of squares is only a model, so real trials settle how many of them it takes.
  std::size_t too_few = 0;
  std::size_t enough = order.size();
  for (std::size_t count = std::min(guess, enough - 1); enough - too_few > 1; count = (too_few + enough) / 2) {
    std::vector<std::size_t> layers(count);
    std::transform(order.data(), order.data() + count, layers.begin(), [](const Widening& w) { return w.layer; });
    (problem.error_with(layers) <= problem.target ? enough : too_few) = count;
  }
  order.resize(enough);
  return order;
}

}  // namespace ingot
