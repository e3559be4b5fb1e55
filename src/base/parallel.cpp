#include "base/parallel.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

#include "base/host_budget.h"
#include "base/system_files.h"

namespace ingot {
namespace {

thread_local int thread_limit = 0;

// A quota is so many microseconds of processor time in each period. "max" and -1 stand for none.
int within_quota(int cores, std::optional<std::uint64_t> quota, std::optional<std::uint64_t> period) {
  if (!quota || period.value_or(0) == 0) return cores;
  return static_cast<int>(std::min<std::uint64_t>(cores, (*quota + *period - 1) / *period));
}

}  // namespace

int available_threads(const std::string& root) {
  cpu_set_t allowed;
  int cores = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                  ? CPU_COUNT(&allowed)
                  : static_cast<int>(std::thread::hardware_concurrency());
  for (const std::string& folder : cgroup_folders(root, "")) {
    const std::string limit = read_system_file(folder + "cpu.max");
    const std::optional<std::uint64_t> quota = number_after(limit);
    if (quota) cores = within_quota(cores, quota, number_after(limit, std::to_string(*quota)));
  }
  for (const std::string& folder : cgroup_folders(root, "cpu")) {
    cores = within_quota(cores, number_after(read_system_file(folder + "cpu.cfs_quota_us")),
                         number_after(read_system_file(folder + "cpu.cfs_period_us")));
  }
  return std::max(cores, 1);
}

ThreadLimit::ThreadLimit(int threads) : outer_(thread_limit) {
  if (threads > 0) thread_limit = threads;
}

ThreadLimit::~ThreadLimit() { thread_limit = outer_; }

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

  std::size_t workers = std::min<std::size_t>(count, threads > 0 ? threads : available_threads());
  if (thread_limit > 0) workers = std::min<std::size_t>(workers, thread_limit);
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
