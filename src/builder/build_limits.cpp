#include "builder/build_limits.h"

#include <algorithm>
#include <cmath>

#include "base/host_memory.h"
#include "base/parallel.h"
#include "runtime/reports.h"

namespace ingot {
namespace {

void check_options(const BuildOptions& options) {
  const auto require = [](bool holds, const char* option, double value, const char* range) {
    if (!holds) throw error(ErrorCode::kInvalidArgument, "{} is {}, but must be {}", option, value, range);
  };
  require(options.threads >= 0, "the number of threads", options.threads, "positive, or 0 for all");
  require(options.optimization_level >= 0 && options.optimization_level <= 5, "the optimization level",
          options.optimization_level, "from 0 to 5");
  require(options.time_limit_seconds >= 0, "the time limit", options.time_limit_seconds, "positive, or 0 for none");
  const double tolerance = options.tolerance.value_or(1);
  require(tolerance > 0, "the tolerance", tolerance, "positive");
  const std::string& tier = options.gpu_tier;
  if (!tier.empty() && tier != "plain" && tier != "tensor" && tier != "hopper") {
    throw error(ErrorCode::kInvalidArgument, "'{}' is no GPU tier", tier).hint("use plain, tensor or hopper");
  }
}

}  // namespace

BuildLimits::BuildLimits(const BuildOptions& given)
    : options_(given),
      callback_(given.progress),
      budget_given_(given.host_memory_bytes != 0),
      deadline_(given.time_limit_seconds) {
  check_options(given);
  if (options_.threads == 0) options_.threads = available_threads();
  const std::uint64_t possible = resident_bytes() + available_host_bytes();
  budget_given_ = budget_given_ && given.host_memory_bytes <= possible;
  if (!budget_given_) options_.host_memory_bytes = possible;
  options_.progress = [this](const std::string& stage, std::size_t done, std::size_t total) {
    return tell(stage, done, total);
  };
}

const BuildOptions& BuildLimits::options() {
  options_.time_limit_seconds = deadline_.seconds_left();
  return options_;
}

bool BuildLimits::tell(const std::string& stage, std::size_t done, std::size_t total) {
  const std::lock_guard lock(mutex_);
  if (cancelled_ || !callback_) return !cancelled_;
  try {
    cancelled_ = !callback_(stage, done, total);
  } catch (...) {
    cancelled_ = true;
    callback_failure_ = std::current_exception();
  }
  return !cancelled_;
}

void BuildLimits::rethrow_callback_failure() const {
  if (callback_failure_) std::rethrow_exception(callback_failure_);
}

void BuildLimits::require_room_for(const Graph& graph, const std::vector<TargetChain>& chains) const {
  // One run of the kernel compiler, with its code.
  constexpr std::uint64_t kCompilerBytes = 192 << 20;
  const bool compiles =
      std::ranges::any_of(chains, [](const TargetChain& chain) { return chain.front()->name().starts_with("cuda"); });
  const std::uint64_t in_use = resident_bytes();
  const std::uint64_t compiler = compiles ? kCompilerBytes : 0;
  // Weights can stay in their file, unless the machine's limit is on memory that cannot be dropped.
  const std::uint64_t weights = budget_given_ ? weight_bytes(graph) : 0;
  const std::uint64_t needed = in_use + compiler + weights;
  if (needed <= options_.host_memory_bytes) return;

  const auto spell = [](std::uint64_t bytes) { return format_bytes(static_cast<double>(bytes)); };
  std::vector<std::string> shares{spell(in_use) + " in use already"};
  if (weights != 0) shares.push_back(spell(weights) + " for the weights");
  if (compiler != 0) shares.push_back(spell(compiler) + " for the kernel compiler");
  throw error(ErrorCode::kOutOfMemory, "this build needs at least {} of host memory ({}), but {} {}", spell(needed),
              join(shares), budget_given_ ? "its budget is" : "the machine has only", spell(options_.host_memory_bytes))
      .hint(budget_given_ ? formatted("raise the budget to {}M or more", (needed >> 20) + 1)
                          : "free some memory, or build on another machine by naming this one's target");
}

}  // namespace ingot
