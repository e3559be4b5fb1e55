#include "emulation/grid.h"

#include <algorithm>
#include <csignal>
#include <cstring>
#include <utility>

namespace ingot::emulation {

Machine machine;
Grid* running_grid = nullptr;
Thread* running_thread = nullptr;

namespace {

/// While one exists, a stray access or a division by zero in a kernel fails its launch and not the process.
class FaultCatcher {
 public:
  FaultCatcher() {
    static std::array<char, 1 << 17> stack;
    const stack_t own{.ss_sp = stack.data(), .ss_flags = 0, .ss_size = stack.size()};
    sigaltstack(&own, &previous_stack_);
    catching_ = this;
    struct sigaction action {};
    action.sa_sigaction = handle;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;  // The handler leaves by a switch, which restores no mask.
    for (std::size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &action, &previous_[i]);
  }
  FaultCatcher(const FaultCatcher&) = delete;
  FaultCatcher& operator=(const FaultCatcher&) = delete;
  ~FaultCatcher() {
    for (std::size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &previous_[i], nullptr);
    sigaltstack(&previous_stack_, nullptr);
    catching_ = nullptr;
  }

 private:
  static constexpr std::array kSignals{SIGSEGV, SIGBUS, SIGFPE, SIGILL};

  static void handle(int signal, siginfo_t* info, void* /*context*/) {
    if (catching_ == nullptr || running_thread == nullptr) {
      std::signal(signal, SIG_DFL);  // It is not a kernel's, and will come again.
      return;
    }
    if (signal == SIGFPE) fail("an integer division by zero");
    if (signal == SIGILL) fail("an illegal instruction");
    const GuardedMemory& shared = *running_thread->block->shared;
    if (!shared.is_near(info->si_addr)) fail("an access to {}", describe_address(info->si_addr));
    fail("an access to byte {} of {} bytes of shared memory", static_cast<char*>(info->si_addr) - shared.data(),
         shared.bytes());
  }

  static inline thread_local const FaultCatcher* catching_ = nullptr;
  std::array<struct sigaction, kSignals.size()> previous_{};
  stack_t previous_stack_{};
};

std::string describe_block(const Block& block) {
  const int* index = block.position.index;
  return formatted("block ({}, {}, {})", index[0], index[1], index[2]);
}

std::string describe_wait(const Thread& thread) {
  std::string text = formatted("wait in {}", thread.waits_at);
  const std::string_view function = thread.waits_at;
  if (function != "wait_phase") return text;
  const TransactionBarrier& barrier = thread.block->transaction_barriers.at(thread.wait_detail);
  return text + formatted(" on the barrier at byte {}, whose phase {} lacks {} of {} arrivals and {} bytes",
                          thread.wait_detail - kFirstSharedAddress, barrier.phase, barrier.missing_arrivals,
                          barrier.arrivals, barrier.missing_bytes);
}

std::uint64_t cluster_count(const KernelLaunch& launch) {
  return std::uint64_t{launch.grid[0]} / launch.cluster * launch.grid[1] * launch.grid[2];
}

}  // namespace

Grid::Grid(const KernelLaunch& launch, bool backwards)
    : launch_(launch), backwards_(backwards), blocks_(launch.cluster) {
  for (int rank = 0; rank < launch.cluster; ++rank) {
    Block& block = blocks_[rank];
    block.shared = std::make_unique<GuardedMemory>(launch.shared_bytes, 1024);
    block.position = {{}, static_cast<int>(launch.grid[0]), rank, block.shared->data()};
    block.threads.resize(launch.threads);
    block.warps.resize((launch.threads + 31) / 32);
    block.warpgroups.resize((launch.threads + 127) / 128);
    for (int index = 0; index < launch.threads; ++index) {
      block.threads[index].block = &block;
      block.threads[index].index = index;
    }
  }
}

Grid::~Grid() {
  for (const Block& block : blocks_) {
    for (const Thread& thread : block.threads) {
      if (thread.stack != nullptr) give_back_stack(thread.stack);
    }
  }
}

void Grid::start_early() {
  const FaultCatcher catcher;
  start_cluster();
  run_until_idle();
}

void Grid::finish() {
  const FaultCatcher catcher;
  inputs_ready_ = true;
  wake(waiting_for_inputs_);
  while (true) {
    run_until_idle();
    if (live_threads_ > 0) throw KernelFault{describe_deadlock()};
    if (clusters_started_ == cluster_count(launch_)) break;
    start_cluster();
  }
  for (const auto& [address, allocation] : allocations()) {
    if (!allocation->memory.was_overrun()) continue;
    throw KernelFault{formatted("kernel '{}' wrote just outside an allocation of {} bytes", launch_.name,
                                allocation->memory.bytes())};
  }
}

void Grid::start_cluster() {
  const std::uint64_t cluster = backwards_ ? cluster_count(launch_) - 1 - clusters_started_ : clusters_started_;
  // Threads take turns in the opposite order in every other cluster, so that a race shows whichever way it goes.
  const bool reversed = (clusters_started_++ % 2 == 1) != backwards_;
  for (Block& block : blocks_) {
    const std::uint64_t linear = cluster * launch_.cluster + block.position.rank;
    block.position.index[0] = static_cast<int>(linear % launch_.grid[0]);
    block.position.index[1] = static_cast<int>(linear / launch_.grid[0] % launch_.grid[1]);
    block.position.index[2] = static_cast<int>(linear / launch_.grid[0] / launch_.grid[1]);
    std::memset(block.shared->data(), kPoison, block.shared->bytes());
    block.live_threads = launch_.threads;
    block.waited_for_inputs = false;
    block.transaction_barriers.clear();
    block.barrier.arrived = 0;
    for (int i = 0; i < std::ssize(block.warps); ++i) block.warps[i].expected = std::min(32, launch_.threads - 32 * i);
    for (int i = 0; i < std::ssize(block.warpgroups); ++i) {
      block.warpgroups[i].expected = std::min(128, launch_.threads - 128 * i);
    }
    for (Thread& thread : block.threads) {
      thread.exited = thread.began_products = false;
      thread.cluster_arrivals = thread.cluster_waits = 0;
      if (reversed) {
        ready_.push_front(&thread);
      } else {
        ready_.push_back(&thread);
      }
    }
  }
  live_threads_ = launch_.cluster * launch_.threads;
  cluster_barrier_.arrived = cluster_phase_ = 0;
}

void Grid::run_until_idle() {
  running_grid = this;
  if (!ready_.empty()) switch_to_next(scheduler_);
  running_thread = nullptr;
  if (!fault_.empty()) throw KernelFault{fault_};
}

void Grid::switch_to_next(Fiber& from) {
  if (ready_.empty()) {
    switch_fiber(from, scheduler_);
    return;
  }
  Thread& next = *ready_.front();
  ready_.pop_front();
  if (next.stack == nullptr) {
    next.stack = take_stack();
    prepare_fiber(next.fiber, next.stack, run_thread);
  }
  running_thread = &next;
  machine.thread = next.index;
  machine.block = &next.block->position;
  switch_fiber(from, next.fiber);
}

void Grid::run_thread() {
  Grid& grid = *running_grid;
  while (true) {
    grid.launch_.entry(grid.launch_.arguments.data());
    grid.exit_thread();
    char* const stack = std::exchange(running_thread->stack, nullptr);
    if (grid.ready_.empty() || grid.ready_.front()->stack != nullptr) {
      give_back_stack(stack);
      grid.switch_to_next(running_thread->fiber);
    }
    // A thread that has not started takes over this stack, so a kernel without barriers never switches.
    running_thread = grid.ready_.front();
    grid.ready_.pop_front();
    running_thread->stack = stack;
    machine.thread = running_thread->index;
    machine.block = &running_thread->block->position;
  }
}

void Grid::exit_thread() {
  Thread& thread = *running_thread;
  if (!thread.products.operations.empty()) fail("it exited without committing and waiting for its multiply_async");
  thread.copies.clear();
  thread.products.clear();
  thread.exited = true;
  --live_threads_;
  --thread.block->live_threads;
  excuse(thread);
  if (thread.cluster_arrivals > cluster_phase_) --cluster_barrier_.arrived;
  complete_cluster_barrier();
  if (thread.block->live_threads == 0) check_block_at_exit(*thread.block);
}

void Grid::check_block_at_exit(Block& block) {
  if (!block.waited_for_inputs) fail("its block exited without calling wait_for_inputs");
  if (block.shared->was_overrun()) fail("its block wrote outside its {} bytes of shared memory", block.shared->bytes());
  for (const auto& [address, barrier] : block.transaction_barriers) {
    if (barrier.in_flight.empty()) continue;
    fail("its block exited while {} bytes were on their way to the barrier at byte {}", 16 * barrier.in_flight.size(),
         address - kFirstSharedAddress);
  }
}

Block& Grid::peer(int rank) {
  if (rank < 0 || rank >= launch_.cluster) fail("there is no rank {} in a cluster of {}", rank, launch_.cluster);
  if (blocks_[rank].live_threads == 0) fail("it reached into the block of rank {}, which has exited", rank);
  return blocks_[rank];
}

void Grid::suspend(const char* function, int detail) {
  running_thread->waits_at = function;
  running_thread->wait_detail = detail;
  switch_to_next(running_thread->fiber);
}

void Grid::wake(std::vector<Thread*>& threads, bool first) {
  if (first) {
    for (auto thread = threads.rbegin(); thread != threads.rend(); ++thread) ready_.push_front(*thread);
  } else {
    for (Thread* thread : threads) ready_.push_back(thread);
  }
  threads.clear();
}

void Grid::abandon(const std::string& what) {
  fault_ = formatted("kernel '{}', {}, thread {}: {}", launch_.name, describe_block(*running_thread->block),
                     running_thread->index, what);
  switch_fiber(running_thread->fiber, scheduler_);
  __builtin_unreachable();
}

void Grid::wait_for_inputs() {
  running_thread->block->waited_for_inputs = true;
  if (inputs_ready_) return;
  waiting_for_inputs_.push_back(running_thread);
  suspend("wait_for_inputs");
}

void Grid::complete_cluster_barrier() {
  if (cluster_barrier_.arrived == 0 || cluster_barrier_.arrived < live_threads_) return;
  cluster_barrier_.arrived = 0;
  ++cluster_phase_;
  wake(cluster_barrier_.waiting);
}

void Grid::arrive_cluster() {
  Thread& thread = *running_thread;
  if (thread.cluster_arrivals++ != thread.cluster_waits) fail("arrive_cluster came twice without wait_cluster");
  ++cluster_barrier_.arrived;
  complete_cluster_barrier();
}

void Grid::wait_cluster() {
  Thread& thread = *running_thread;
  if (++thread.cluster_waits != thread.cluster_arrivals) fail("wait_cluster came without arrive_cluster");
  if (cluster_phase_ >= thread.cluster_waits) return;
  cluster_barrier_.waiting.push_back(&thread);
  suspend("wait_cluster");
}

std::string Grid::describe_deadlock() const {
  std::string text = formatted("kernel '{}' is deadlocked:", launch_.name);
  const auto state = [](const Thread& thread) { return thread.exited ? "have exited" : describe_wait(thread); };
  for (const Block& block : blocks_) {
    for (auto first = block.threads.begin(); first != block.threads.end();) {
      const auto end =
          std::find_if(first, block.threads.end(), [&](const Thread& t) { return state(t) != state(*first); });
      text += formatted("\n  {}, threads {} to {} {}", describe_block(block), first->index, (end - 1)->index,
                        state(*first));
      first = end;
    }
  }
  return text;
}

}  // namespace ingot::emulation
