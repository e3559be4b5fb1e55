#include "builder/build_limits.h"

#include <algorithm>
#include <array>

#include "base/host_memory.h"
#include "base/log.h"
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
      resident_at_start_(resident_bytes()),
      peak_at_start_(peak_resident_bytes()),
      deadline_(given.time_limit_seconds) {
  check_options(given);
  if (options_.threads == 0) options_.threads = available_threads();
  const std::uint64_t possible = resident_at_start_ + available_host_bytes();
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
  // Weights in other files stay mapped. The user's budget counts them, but the system can drop them.
  if (budget_given_) require_room(weight_bytes(graph), chains);
}

void BuildLimits::require_room(std::uint64_t weights, const std::vector<TargetChain>& chains) const {
  constexpr std::uint64_t kCompilerBytes = 160 << 20;  // One run of NVRTC, with its code.
  const bool compiles =
      std::ranges::any_of(chains, [](const TargetChain& chain) { return chain.front()->name().starts_with("cuda"); });
  const bool checks = options_.precision != Precision::kFp32;
  // The check and the compiler take turns, and what rewriting took is free by then.
  using Share = std::pair<std::uint64_t, const char*>;
  const Share check{checks ? weights / 2 : 0, "to check against FP32"};
  const Share compiler{compiles ? kCompilerBytes : 0, "for the kernel compiler"};
  const std::array<Share, 3> shares{{
      {resident_at_start_, "in use already"},
      {weights + weights / 4, "for the weights and their rewriting"},
      check.first > compiler.first ? check : compiler,
  }};
  const auto spell = [](std::uint64_t bytes) { return format_bytes(static_cast<double>(bytes)); };
  std::uint64_t needed = 0;
  std::vector<std::string> reasons;
  for (const auto& [bytes, purpose] : shares) {
    needed += bytes;
    if (bytes > 0) reasons.push_back(formatted("{} {}", spell(bytes), purpose));
  }
  if (needed <= options_.host_memory_bytes) return;
  throw error(ErrorCode::kOutOfMemory, "this build needs at least {} of host memory ({}), but {} {}", spell(needed),
              join(reasons), budget_given_ ? "its budget is" : "the machine has only",
              spell(options_.host_memory_bytes))
      .hint(budget_given_ ? formatted("raise the budget to {}M or more", (needed >> 20) + 2)
                          : "free some memory, or build on another machine by naming this one's target");
}

void BuildLimits::warn_if_over_budget() const {
  const std::uint64_t peak = peak_resident_bytes();
  if (!budget_given_ || peak <= std::max(options_.host_memory_bytes, peak_at_start_)) return;
  log_warning("the build took {} of host memory, which is over its budget of {}",
              format_bytes(static_cast<double>(peak)), format_bytes(static_cast<double>(options_.host_memory_bytes)));
}

}  // namespace ingot
