// Runs one launch, a cluster at a time, with a fiber for each thread. A warp runs as far ahead as its barriers allow
// and asynchronous work lands as late as its waits allow, so that a missing barrier or wait gives a wrong result.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/format.h"
#include "emulation/fiber.h"
#include "emulation/headers/machine.h"
#include "emulation/memory.h"

namespace ingot::emulation {

struct Block;
struct Thread;

/// Asynchronous operations, committed in groups that finish in order.
template <class Operation>
struct CommitQueue {
  std::vector<Operation> operations;
  std::vector<std::size_t> group_ends;

  void commit() { group_ends.push_back(operations.size()); }
  /// How many operations must finish for at most `pending` groups to remain.
  std::size_t due(std::size_t pending) const {
    return group_ends.size() > pending ? group_ends[group_ends.size() - pending - 1] : 0;
  }
  void retire(std::size_t pending) {
    if (group_ends.size() <= pending) return;
    const std::size_t count = due(pending);
    operations.erase(operations.begin(), operations.begin() + count);
    group_ends.erase(group_ends.begin(), group_ends.end() - pending);
    for (std::size_t& end : group_ends) end -= count;
  }
  void clear() {
    operations.clear();
    group_ends.clear();
  }
};

/// Sixteen bytes on their way to shared memory.
struct Chunk {
  char* target;
  std::array<char, 16> bytes;
};

struct Product {
  Operand operand;
  int columns;
  void* sum;
  std::uint64_t a, b;
  bool accumulate;
};

struct Thread {
  Fiber fiber;
  char* stack = nullptr;  ///< Null before it starts and after it ends.
  Block* block = nullptr;
  int index = 0;
  bool exited = false;
  const char* waits_at = nullptr;  ///< The function, for the report of a deadlock.
  int wait_detail = 0;             ///< The shared address of the barrier.
  void* operands = nullptr;        ///< Of the collective operation that it is in.
  int cluster_arrivals = 0, cluster_waits = 0;
  bool began_products = false;
  CommitQueue<Chunk> copies;
  CommitQueue<Product> products;
};

/// Threads that wait for each other: a warp, a warpgroup, or a block.
struct Meeting {
  std::vector<Thread*> waiting;
  int arrived = 0;
  int expected = 0;
  const char* operation = nullptr;
};

struct TransactionBarrier {
  int arrivals = 0;  ///< Of each phase.
  int missing_arrivals = 0;
  std::int64_t missing_bytes = 0;
  int phase = 0;
  std::vector<Chunk> in_flight;
  std::vector<Thread*> waiting;
};

struct Block {
  BlockPosition position{};
  std::unique_ptr<GuardedMemory> shared;
  std::vector<Thread> threads;
  int live_threads = 0;
  bool waited_for_inputs = false;
  std::vector<Meeting> warps, warpgroups;
  Meeting barrier;
  std::map<unsigned, TransactionBarrier> transaction_barriers;  ///< By shared address.
};

struct KernelLaunch {
  std::string name;
  void (*entry)(const void* arguments) = nullptr;
  std::array<unsigned, 3> grid{};
  int threads = 0;
  int shared_bytes = 0;
  int cluster = 1;
  struct alignas(64) ArgumentLine {
    char bytes[64];
  };
  std::vector<ArgumentLine> arguments;
};

/// Thrown by `Grid::start_early` and `Grid::finish`.
struct KernelFault {
  std::string message;
};

class Grid {
 public:
  /// `backwards` reverses the order of clusters.
  Grid(const KernelLaunch& launch, bool backwards);
  Grid(const Grid&) = delete;
  Grid& operator=(const Grid&) = delete;
  ~Grid();

  /// Runs the first cluster as far as `wait_for_inputs`, as a dependent launch may before its predecessors run.
  void start_early();
  void finish();

  // The rest is for the running thread.

  const KernelLaunch& launch() const { return launch_; }
  /// Fails if there is no such block, or if it has exited.
  Block& peer(int rank);
  void suspend(const char* function, int detail = 0);
  /// Empties the list. `first` runs them before every other thread that is ready.
  void wake(std::vector<Thread*>& threads, bool first = false);
  [[noreturn]] void abandon(const std::string& what);

  void wait_for_inputs();
  void arrive_cluster();
  void wait_cluster();

 private:
  static void run_thread();
  void start_cluster();
  void run_until_idle();
  void switch_to_next(Fiber& from);
  void exit_thread();
  void check_block_at_exit(Block& block);
  void complete_cluster_barrier();
  std::string describe_deadlock() const;

  const KernelLaunch& launch_;
  bool backwards_;
  std::uint64_t clusters_started_ = 0;
  std::vector<Block> blocks_;
  int live_threads_ = 0;
  std::deque<Thread*> ready_;
  Fiber scheduler_;
  std::string fault_;
  bool inputs_ready_ = false;
  std::vector<Thread*> waiting_for_inputs_;
  Meeting cluster_barrier_;
  int cluster_phase_ = 0;
};

// One grid runs at a time, on one system thread.
extern Machine machine;
extern Grid* running_grid;
extern Thread* running_thread;

template <class... Args>
[[noreturn]] void fail(std::string_view pattern, const Args&... args) {
  running_grid->abandon(formatted(pattern, args...));
}

/// The shared address of an access, which must be aligned and inside the running block's shared memory.
unsigned checked_shared_address(const void* pointer, int bytes, int alignment, const char* function);
/// Where a shared address of `block` lies.
char* shared_pointer(const Block& block, unsigned address, int bytes, const char* function);

/// Waits for every live thread of the warp (32) or warpgroup (128). The last to come gets the first of them, and must
/// call `part` once it has done the operation for all. The others get null, afterwards.
Thread* meet(int width, const char* operation, void* operands);
void part(int width);
/// Lets meetings go on without a thread that has exited.
void excuse(Thread& thread);

/// The bytes land when a thread of `block` waits for them. Until then their targets hold poison.
void send_chunks(Block& block, const void* own_barrier, const std::vector<Chunk>& chunks, const char* function);

// Each fills its part of `machine`.
void install_synchronization();
void install_transaction_barriers();
void install_tensor_cores();
void install_copies();

}  // namespace ingot::emulation
