#include "builder/build_limits.h"

#include <algorithm>

#include "base/host_memory.h"
#include "base/log.h"
#include "base/parallel.h"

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

BuildOptions with_machine_figures(BuildOptions options) {
  check_options(options);
  if (options.threads == 0) options.threads = available_threads();
  const std::uint64_t possible = resident_bytes() + available_host_bytes();
  if (options.host_memory_bytes == 0 || options.host_memory_bytes > possible) options.host_memory_bytes = possible;
  return options;
}

}  // namespace

BuildLimits::BuildLimits(const BuildOptions& given)
    : options_(with_machine_figures(given)),
      callback_(given.progress),
      budget_given_(given.host_memory_bytes == options_.host_memory_bytes),
      budget_(options_.host_memory_bytes),
      peak_at_start_(peak_resident_bytes()),
      deadline_(given.time_limit_seconds) {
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

void BuildLimits::require_room_for(const Graph& graph, const std::vector<TargetChain>& chains, bool simplified) {
  ModelSize model = measure_model(graph);
  if (!simplified) model = {model.weight_bytes, model.mapped_bytes, model.neighbour_bytes};
  // The user's budget counts mapped weights, but the system can drop them.
  if (budget_given_) {
    budget_.expect_mapped(model.mapped_bytes + model.neighbour_bytes);
  } else {
    model.weight_bytes -= model.mapped_bytes;
    model.neighbour_bytes = 0;
  }
  require_room(model, chains);
}

void BuildLimits::require_room(const ModelSize& model, const std::vector<TargetChain>& chains) {
  // Not before the chains are made, which loads the driver and the compiler.
  if (resident_at_start_ == 0) resident_at_start_ = resident_bytes();
  std::vector<HostShare> shares = least_host_shares(model, chains, options_.precision);
  shares.insert(shares.begin(), {resident_at_start_, "in use already"});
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
