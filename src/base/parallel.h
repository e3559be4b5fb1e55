#pragma once

#include <cstddef>
#include <functional>
#include <string>

namespace ingot {

/// The cores that this process may use, by its affinity and the quota of each enclosing cgroup. `root` is put before
/// /proc and /sys.
int available_threads(const std::string& root = {});

/// While one lives, `run_jobs` on this thread keeps to this many threads, unless that is zero.
class ThreadLimit {
 public:
  explicit ThreadLimit(int threads);
  ThreadLimit(const ThreadLimit&) = delete;
  ThreadLimit& operator=(const ThreadLimit&) = delete;
  ~ThreadLimit();

 private:
  int outer_;
};

/// Calls `job(0)` to `job(count - 1)` on at most `threads` threads (0: all), for coarse work such as compiling.
/// The first exception stops the rest and is thrown here.
void run_jobs(std::size_t count, int threads, const std::function<void(std::size_t)>& job);

}  // namespace ingot
