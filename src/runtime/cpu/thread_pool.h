#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

namespace ingot::cpu {

/// Threads that share out short loops. They poll between loops, and sleep once none has come for a while.
class ThreadPool {
 public:
  using Task = void (*)(const void* context, std::int64_t index, int thread);

  struct GiveBack {
    void operator()(ThreadPool* pool) const;
  };
  using Lease = std::unique_ptr<ThreadPool, GiveBack>;

  /// A pool that nobody else is using, of `threads` counting the caller. Stages that take turns thus share threads.
  static Lease lease(int threads);

  /// Runs tasks 0 to `count` - 1, which must not throw. Each thread starts on its own contiguous share, so that data
  /// tends to stay in one core's cache from loop to loop, and then helps the others. The caller is thread 0, and waits
  /// for no thread that has not begun a task.
  void run(std::int64_t count, Task task, const void* context);

 private:
  struct alignas(64) Share {
    std::atomic<std::uint64_t> range{0};  // The first task left in the low half, the end in the high half.
  };

  explicit ThreadPool(int threads);
  void serve(int thread);
  void work(int thread);

  std::vector<Share> shares_;
  Task task_ = nullptr;
  const void* context_ = nullptr;
  alignas(64) std::atomic<std::int64_t> unfinished_{0};
  alignas(64) std::atomic<std::uint32_t> loops_{0};
};

/// While it lives, this thread takes denormal numbers as zero. They can be a hundred times slower than others.
class FlushDenormals {
 public:
  FlushDenormals();
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;
  ~FlushDenormals();

 private:
  std::uint64_t saved_;
};

}  // namespace ingot::cpu
