#include "runtime/cpu/thread_pool.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <mutex>

#include "base/build_control.h"

namespace ingot::cpu {
namespace {

// Long enough to bridge the gap between two layers, since waking a sleeper takes some 50 microseconds.
constexpr double kPollSeconds = 1e-3;
constexpr int kPollsBetweenYields = 256;

// The modes below also round to nearest and trap nothing, whatever the caller has chosen.
#if defined(__x86_64__)
constexpr std::uint64_t kFlushingMode = 0x9FC0;
std::uint64_t float_mode() { return __builtin_ia32_stmxcsr(); }
void set_float_mode(std::uint64_t mode) { __builtin_ia32_ldmxcsr(static_cast<unsigned>(mode)); }
void relax() { __builtin_ia32_pause(); }
#elif defined(__aarch64__)
constexpr std::uint64_t kFlushingMode = 1 << 24;
std::uint64_t float_mode() {
  std::uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void set_float_mode(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
void relax() { asm volatile("yield"); }
#else
constexpr std::uint64_t kFlushingMode = 0;
std::uint64_t float_mode() { return 0; }
void set_float_mode(std::uint64_t /*mode*/) {}
void relax() {}
#endif

/// False if `done` has not come true in a few microseconds, after which any thread that wants this core has had it.
template <class Done>
bool poll(const Done& done) {
  for (int i = 0; i < kPollsBetweenYields; ++i) {
    if (done()) return true;
    relax();
  }
  sched_yield();
  return false;
}

struct IdlePools {
  std::mutex mutex;
  std::vector<ThreadPool*> pools;
};

// Never destroyed, since its threads outlive static objects. A forked child has none of them, and starts afresh.
IdlePools& idle_pools() {
  static IdlePools* idle = [] {
    pthread_atfork(nullptr, nullptr, [] { new (&idle_pools()) IdlePools; });
    return new IdlePools;
  }();
  return *idle;
}

}  // namespace

FlushDenormals::FlushDenormals() : saved_(float_mode()) { set_float_mode(kFlushingMode); }
FlushDenormals::~FlushDenormals() { set_float_mode(saved_); }

ThreadPool::Lease ThreadPool::lease(int threads) {
  IdlePools& idle = idle_pools();
  const std::lock_guard lock(idle.mutex);
  const auto found = std::find_if(idle.pools.rbegin(), idle.pools.rend(),
                                  [&](const ThreadPool* pool) { return std::ssize(pool->shares_) == threads; });
  if (found == idle.pools.rend()) return Lease(new ThreadPool(threads));
  Lease pool(*found);
  idle.pools.erase(std::next(found).base());
  return pool;
}

void ThreadPool::GiveBack::operator()(ThreadPool* pool) const {
  IdlePools& idle = idle_pools();
  const std::lock_guard lock(idle.mutex);
  idle.pools.push_back(pool);
}

ThreadPool::ThreadPool(int threads) : shares_(threads) {
  using Start = std::pair<ThreadPool*, int>;
  const auto begin = [](void* argument) -> void* {
    const auto [pool, thread] = *std::unique_ptr<Start>(static_cast<Start*>(argument));
    pool->serve(thread);
    return nullptr;
  };
  for (int thread = 1; thread < threads; ++thread) {
    auto* start = new Start(this, thread);
    pthread_t handle;
    if (pthread_create(&handle, nullptr, begin, start) == 0) {
      pthread_detach(handle);
    } else {
      delete start;  // The other threads take its share.
    }
  }
}

void ThreadPool::serve(int thread) {
  const FlushDenormals flush;
  while (true) {
    const std::uint32_t seen = loops_.load();
    work(thread);
    const double bedtime = now_seconds() + kPollSeconds;
    while (!poll([&] { return loops_.load(std::memory_order_relaxed) != seen; })) {
      if (now_seconds() > bedtime) loops_.wait(seen);
    }
  }
}

void ThreadPool::work(int thread) {
  const int threads = static_cast<int>(shares_.size());
  std::int64_t finished = 0;
  for (int distance = 0; distance < threads; ++distance) {
    std::atomic<std::uint64_t>& range = shares_[(thread + distance) % threads].range;
    for (std::uint64_t left = range.load(); (left & 0xFFFFFFFF) < left >> 32;) {
      // The owner takes from the front and helpers from the back. A claim keeps the loop, and so `task_`, alive.
      const std::uint64_t rest = distance == 0 ? left + 1 : left - (std::uint64_t{1} << 32);
      if (!range.compare_exchange_weak(left, rest)) continue;
      task_(context_, static_cast<std::int64_t>(distance == 0 ? left & 0xFFFFFFFF : rest >> 32), thread);
      ++finished;
      left = rest;
    }
  }
  if (finished > 0) unfinished_.fetch_sub(finished);
}

void ThreadPool::run(std::int64_t count, Task task, const void* context) {
  task_ = task;
  context_ = context;
  unfinished_.store(count);
  const std::uint64_t threads = shares_.size();
  const auto border = [&](std::uint64_t thread) { return (count * thread + threads - 1) / threads; };
  for (std::uint64_t thread = 0; thread < threads; ++thread) {
    shares_[thread].range.store(border(thread) | border(thread + 1) << 32, std::memory_order_release);
  }
  loops_.fetch_add(1);
  loops_.notify_all();
  work(0);
  while (!poll([&] { return unfinished_.load() == 0; })) {
  }
}

}  // namespace ingot::cpu
