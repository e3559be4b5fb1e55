#include "base/parallel.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

#include "base/host_budget.h"

namespace ingot {
namespace {

std::string first_line_of(const char* path) {
  std::string line(64, '\0');
  if (std::FILE* file = std::fopen(path, "re")) {
    line.resize(std::fread(line.data(), 1, line.size(), file));
    std::fclose(file);
  }
  return line;
}

// Zero if there is no quota.
int cgroup_cores() {
  const std::string unified = first_line_of("/sys/fs/cgroup/cpu.max");
  char* rest = nullptr;
  long quota = std::strtol(unified.c_str(), &rest, 10);
  long period = std::strtol(rest, nullptr, 10);
  if (quota <= 0) {
    quota = std::strtol(first_line_of("/sys/fs/cgroup/cpu/cpu.cfs_quota_us").c_str(), nullptr, 10);
    period = std::strtol(first_line_of("/sys/fs/cgroup/cpu/cpu.cfs_period_us").c_str(), nullptr, 10);
  }
  return quota > 0 && period > 0 ? static_cast<int>((quota + period - 1) / period) : 0;
}

}  // namespace

int available_threads() {
  cpu_set_t allowed;
  const int cores = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : static_cast<int>(std::thread::hardware_concurrency());
  static const int quota = cgroup_cores();
  return std::max(quota > 0 ? std::min(cores, quota) : cores, 1);
}

void run_jobs(std::size_t count, int threads, const std::function<void(std::size_t)>& job) {
  std::atomic<std::size_t> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
  const auto work = [&, budget = HostBudget::current()] {
    const HostBudgetScope scope(budget);
    for (std::size_t index = next++; index < count && !failed; index = next++) {
      try {
        job(index);
      } catch (...) {
        if (!failed.exchange(true)) failure = std::current_exception();
      }
    }
  };

  const std::size_t workers = std::min<std::size_t>(count, threads > 0 ? threads : available_threads());
  std::vector<std::thread> others;
  others.reserve(workers);
  try {
    while (others.size() + 1 < workers) others.emplace_back(work);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the threads that did start do all the work.
  }
  work();
  for (std::thread& other : others) other.join();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace ingot
