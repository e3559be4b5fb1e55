#include "targets/cpu/tactics.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "runtime/cpu/kernels.h"

namespace ingot::cpu {
namespace {

// A nominal core. Only the ratios matter, and they vary little between processors.
constexpr double kCyclesPerMicrosecond = 3000;
constexpr double kMultiplyAddsPerCycle = 16;
constexpr double kMemoryBytesPerCycle = 4;
constexpr double kSharedCacheBytesPerCycle = 12;
constexpr double kOwnCacheBytes = 512 << 10;

double typical_count(const Shape& shape) { return static_cast<double>(element_count(shape).typical()); }

bool multiplies(const Step& step) {
  return step.kind == Step::Kind::kConv || step.kind == Step::Kind::kConvTranspose || step.kind == Step::Kind::kMatMul;
}

bool suits_winograd(const Step& step) {
  if (step.kind != Step::Kind::kConv || !step.outputs.empty() || step.weight_scales) return false;
  const Window& window = step.window;
  if (window.size != Dims{3, 3} || window.stride != Dims{1, 1} || window.dilation != Dims{1, 1}) return false;
  const Dims weights = evaluate(step.inputs[1].shape);
  const auto fills_vectors = [](std::int64_t channels) { return channels > 0 && channels % kMaxLanes == 0; };
  return weights[0] == 1 && fills_vectors(weights[1]) && fills_vectors(weights.back());
}

/// Weights come from memory once, and then from the shared cache for each further block of rows. Prefetching hides
/// most of whichever is less, that or the arithmetic.
double with_weights(double cycles, double weight_bytes, double blocks) {
  const double again = weight_bytes > kOwnCacheBytes / 2 ? (blocks - 1) / kSharedCacheBytesPerCycle : 0;
  const double fetching = weight_bytes * (1 / kMemoryBytesPerCycle + again);
  return std::max(cycles, fetching) + 0.3 * std::min(cycles, fetching);
}

/// A block of rows that outgrows the core's own cache is fetched again for each panel of weights.
double crowding(double block_bytes) { return 1 + 0.04 * std::clamp(block_bytes / kOwnCacheBytes - 1, 0.0, 4.0); }

Candidate direct_candidate(const Step& step, std::int64_t block_rows) {
  const double element_bytes = step.weight_scales ? 1 : 4;
  const double rows = typical_count({step.shape.begin(), step.shape.end() - 1});
  const double block = std::min(rows, static_cast<double>(block_rows));
  const double depth = static_cast<double>(step.inputs[0].shape.back().typical());
  const double multiply_adds = static_cast<double>(operations_of(step).typical()) / 2;
  // Small blocks pay more often for tables and calls, and large ones push their own results out of the cache.
  const double overhead = 1 + 1 / std::max(block, 1.0) + block / 12000;
  const double integer_cost = chosen_kernels().has_byte_dot_product ? 0.25 : 1.25;
  const double cycles = multiply_adds / kMultiplyAddsPerCycle * (step.weight_scales ? integer_cost : 1) * overhead;
  const double total = with_weights(cycles * crowding(block * depth * element_bytes),
                                    typical_count(step.inputs[1].shape) * element_bytes, std::ceil(rows / block_rows));
  const char* name = step.kind == Step::Kind::kMatMul ? "matmul" : "conv";
  return {{0, block_rows},
          {formatted("{}_{}_rows{}", name, step.weight_scales ? "int8" : "f32", block_rows),
           total / kCyclesPerMicrosecond}};
}

Candidate winograd_candidate(const Step& step, const Tactic& tactic) {
  const auto [size, block_tiles, compact] = tactic;
  const Shape& shape = step.shape;
  const double tiles = typical_count({shape[0], ceil_div(shape[1], size), ceil_div(shape[2], size)});
  const double positions = (size + 2) * (size + 2);
  const auto in = static_cast<double>(step.inputs[0].shape.back().typical());
  const auto out = static_cast<double>(shape.back().typical());
  const double block = std::min(tiles, static_cast<double>(block_tiles));
  const double products = tiles * positions * in * out / kMultiplyAddsPerCycle * (1 + 1 / std::max(block, 1.0));
  const double blocks = std::ceil(tiles / static_cast<double>(block_tiles));
  const double transforms = tiles * positions * (in + out) * 0.35;
  const double cycles = (products + transforms) * crowding(block * positions * (in + 64) * 4);
  const double weight_bytes = positions * in * out * 4;
  // Transformed weights are larger, so they must earn their memory.
  double total = with_weights(cycles, weight_bytes, blocks) + 0.1 * weight_bytes;
  // Compact weights are transformed for each block, and multiplied in short slices.
  if (compact) total += 0.25 * blocks * positions * in * out + 0.1 * products;
  const std::string name = formatted("winograd{0}x{0}_{1}tiles{2}", size, compact ? "compact_" : "", block_tiles);
  return {tactic, {name, total / kCyclesPerMicrosecond}};
}

std::string name_of(const Step& step) {
  const auto reduces = [](const Instruction& each) { return each.combine != Combine::kReplace; };
  // clang-format off
  switch (step.kind) {
    case Step::Kind::kCopy: return "copy";
    case Step::Kind::kGather: return "gather";
    case Step::Kind::kResize: return "resize";
    case Step::Kind::kDepthwise: return "depthwise";
    case Step::Kind::kPool: return "pool";
    case Step::Kind::kAttention: return "attention";
    case Step::Kind::kReference: return "reference";
    default: return std::ranges::any_of(step.program, reduces) ? "reduction" : "pointwise";
  }
  // clang-format on
}

const View* sole_result(const Step& step) {
  const auto stores = [](const Instruction& each) { return each.kind == Instruction::Kind::kStore; };
  return std::ranges::count_if(step.program, stores) == 1 ? &*std::ranges::find_if(step.program, stores)->view
                                                          : nullptr;
}

bool can_work_in_bands(const Step& step) {
  if (step.window.rank() != 2 || step.tactic.winograd != 0 || !step.outputs.empty()) return false;
  // Each band passes over all the weights.
  if (step.kind == Step::Kind::kConv) return typical_count(step.inputs[1].shape) * 4 <= kOwnCacheBytes / 2;
  return step.kind == Step::Kind::kDepthwise || step.kind == Step::Kind::kPool;
}

std::vector<Candidate> ranked_candidates(const Step& step) {
  if (!multiplies(step)) {
    const double elements = typical_count(step.outputs.empty() ? step.shape : step.outputs[0].shape);
    const double cycles = static_cast<double>(operations_of(step).typical()) / kMultiplyAddsPerCycle +
                          8 * elements / kSharedCacheBytesPerCycle;
    return {{{}, {name_of(step), cycles / kCyclesPerMicrosecond}}};
  }
  std::vector<Candidate> candidates;
  for (const std::int64_t rows : {48, 96, 210}) candidates.push_back(direct_candidate(step, rows));
  if (suits_winograd(step)) {
    for (const int size : {4, 2}) {
      for (const std::int64_t tiles : {18, 36, 66}) candidates.push_back(winograd_candidate(step, {size, tiles}));
    }
    if (typical_count(step.inputs[1].shape) * 4 > kOwnCacheBytes) {
      for (const std::int64_t tiles : {18, 36, 66}) candidates.push_back(winograd_candidate(step, {4, tiles, true}));
    }
  }
  std::ranges::stable_sort(candidates, {}, [](const Candidate& each) { return each.record.microseconds; });
  return candidates;
}

}  // namespace

Extent operations_of(const Step& step) {
  if (step.kind == Step::Kind::kAttention) {
    const Shape& queries = step.inputs[0].shape;
    return 2 * element_count(Shape{queries[0], queries[1], queries[2], step.inputs[1].shape[2]}) *
           (queries[3] + step.inputs[2].shape[3]);
  }
  const Extent results = element_count(step.shape);
  if (multiplies(step)) {
    const Shape& weights = step.inputs[1].shape;
    const int first_depth = step.kind == Step::Kind::kMatMul ? step.axis + 1 : 2;
    return 2 * results * element_count(Shape{weights.begin() + first_depth, weights.end()});
  }
  if (step.kind == Step::Kind::kDepthwise) return 2 * results * element_count(step.window.size);
  if (step.kind == Step::Kind::kPool) return results * element_count(step.window.size);
  const auto computes = [](const Instruction& each) {
    return each.kind == Instruction::Kind::kApply || each.combine != Combine::kReplace;
  };
  return results * std::ranges::count_if(step.program, computes);
}

std::vector<std::vector<Candidate>> ranked_tactics(const Plan& plan) {
  constexpr double kGrowthAlwaysAllowed = 32 << 20;
  constexpr double kMostSlowdown = 1.3;
  const auto is_compact = [](const Candidate& each) { return each.tactic.compact_weights; };
  struct Weights {
    double growth = 0;
    bool may_be_compact = true;
    std::vector<std::size_t> steps;
  };
  std::vector<std::vector<Candidate>> all;
  std::map<int, Weights> by_buffer;
  for (const Step& step : plan.steps) {
    const std::vector<Candidate>& candidates = all.emplace_back(ranked_candidates(step));
    const int size = candidates.front().tactic.winograd;
    if (size == 0) continue;
    Weights& weights = by_buffer[step.inputs[1].buffer];
    weights.growth =
        std::max(weights.growth, typical_count(step.inputs[1].shape) / 9 * ((size + 2) * (size + 2) - 9) * 4);
    weights.steps.push_back(all.size() - 1);
    const auto compact = std::ranges::find_if(candidates, is_compact);
    weights.may_be_compact &= compact != candidates.end() &&
                              compact->record.microseconds <= kMostSlowdown * candidates.front().record.microseconds;
  }

  double constant_bytes = 0;
  for (const Buffer& buffer : plan.buffers)
    constant_bytes += buffer.constant ? static_cast<double>(buffer.constant->bytes()) : 0;
  double excess = -std::max(constant_bytes, kGrowthAlwaysAllowed);
  std::vector<Weights> largest_first;
  for (const auto& [buffer, weights] : by_buffer) {
    excess += weights.growth;
    if (weights.may_be_compact) largest_first.push_back(weights);
  }
  std::ranges::stable_sort(largest_first, std::greater{}, &Weights::growth);
  for (const Weights& weights : largest_first) {
    if (excess <= 0) break;
    excess -= weights.growth;
    for (const std::size_t step : weights.steps) std::erase_if(all[step], std::not_fn(is_compact));
  }
  return all;
}

void chain_steps(Plan& plan) {
  constexpr int kLongestChain = 8;
  std::vector<int> views_of_buffer(plan.buffers.size());
  for (const Step& step : plan.steps) for_views(step, [&](const View& view) { ++views_of_buffer[view.buffer]; });

  for (int i = 0, length = 1; i + 1 < std::ssize(plan.steps); length = plan.steps[i++].chained ? length + 1 : 1) {
    Step& step = plan.steps[i];
    const Step& next = plan.steps[i + 1];
    if (!can_work_in_bands(step) || !can_work_in_bands(next) || length == kLongestChain) continue;
    if (step.kind == Step::Kind::kConv && next.kind == Step::Kind::kConv) continue;
    const View* result = sole_result(step);
    const View& image = next.inputs[0];
    if (result == nullptr || result->buffer != image.buffer || views_of_buffer[image.buffer] != 2) continue;
    const Buffer& buffer = plan.buffers[image.buffer];
    step.chained = buffer.kind == Buffer::Kind::kArena && result->shape == image.shape &&
                   result->strides == image.strides && result->offset == image.offset && image.shape[1] != 1 &&
                   static_cast<double>(buffer.bytes.typical()) >= kOwnCacheBytes / 2;
  }
}

}  // namespace ingot::cpu
