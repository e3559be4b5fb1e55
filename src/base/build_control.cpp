#include "base/build_control.h"

#include <algorithm>
#include <ctime>

#include "base/error.h"
#include "base/host_budget.h"
#include "base/host_memory.h"
#include "base/parallel.h"

namespace ingot {

double now_seconds() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

double Deadline::seconds_left() const { return end_ == 0 ? 0 : std::max(end_ - now_seconds(), 1e-9); }

void report_progress(const BuildOptions& options, const std::string& stage, std::size_t done, std::size_t total) {
  if (options.progress && !options.progress(stage, done, total)) {
    throw Error(ErrorCode::kCancelled, "the build was cancelled");
  }
}

std::uint64_t spare_host_bytes(const BuildOptions& options) {
  if (HostBudget* budget = HostBudget::current()) return budget->spare_bytes();
  if (options.host_memory_bytes == 0) return available_host_bytes();
  release_free_memory();
  return options.host_memory_bytes - std::min(options.host_memory_bytes, resident_bytes());
}

int jobs_within_budget(const BuildOptions& options, std::uint64_t bytes_per_job) {
  const int threads = options.threads > 0 ? options.threads : available_threads();
  const std::uint64_t fitting = spare_host_bytes(options) / std::max<std::uint64_t>(bytes_per_job, 1);
  return static_cast<int>(std::clamp<std::uint64_t>(fitting, 1, threads));
}

}  // namespace ingot
