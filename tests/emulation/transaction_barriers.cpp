// Hopper's mbarrier. Its state is kept beside shared memory, which holds only a mark.
#include <cstring>

#include "emulation/grid.h"

namespace ingot::emulation {
namespace {

constexpr std::uint64_t kBarrierMark = 0xffffba77ffffba77;
/// The counts of arrivals and of bytes each have twenty bits.
constexpr int kLargestCount = (1 << 20) - 1;

TransactionBarrier& barrier_in(Block& block, const void* own_barrier, const char* function) {
  const unsigned address = checked_shared_address(own_barrier, 8, 8, function);
  const auto found = block.transaction_barriers.find(address);
  const bool initialized = found != block.transaction_barriers.end();
  if (!initialized || std::memcmp(shared_pointer(block, address, 8, function), &kBarrierMark, 8) != 0) {
    fail("{} uses the barrier at byte {} of rank {}, which {}", function, address - kFirstSharedAddress,
         block.position.rank, initialized ? "has been overwritten" : "is not initialised yet");
  }
  return found->second;
}

void land(TransactionBarrier& barrier) {
  for (const Chunk& chunk : barrier.in_flight) std::memcpy(chunk.target, chunk.bytes.data(), 16);
  barrier.missing_bytes -= 16 * std::ssize(barrier.in_flight);
  barrier.in_flight.clear();
}

/// Bytes land only once they are all that a waiting thread lacks.
void advance(TransactionBarrier& barrier, bool awaited) {
  if (barrier.missing_arrivals > 0) return;
  const std::int64_t coming = 16 * std::ssize(barrier.in_flight);
  if (coming > barrier.missing_bytes) {
    fail("{} bytes are sent to a barrier whose phase expects {}", coming, barrier.missing_bytes);
  }
  if (awaited || !barrier.waiting.empty()) land(barrier);
  if (barrier.missing_bytes != 0) return;
  ++barrier.phase;
  barrier.missing_arrivals = barrier.arrivals;
  running_grid->wake(barrier.waiting);
}

void init_barrier(void* pointer, int arrivals) {
  if (arrivals < 1 || arrivals > kLargestCount) fail("a barrier cannot count {} arrivals", arrivals);
  const unsigned address = checked_shared_address(pointer, 8, 8, "init_barrier");
  TransactionBarrier& barrier = running_thread->block->transaction_barriers[address];
  if (!barrier.waiting.empty() || !barrier.in_flight.empty()) fail("init_barrier is given a barrier in use");
  barrier = {arrivals, arrivals};
  std::memcpy(pointer, &kBarrierMark, 8);
}

void arrive(void* pointer, int rank, int expected_bytes) {
  TransactionBarrier& barrier = barrier_in(running_grid->peer(rank), pointer, "arrive");
  if (barrier.missing_arrivals == 0) {
    fail("it arrives at a barrier whose phase has all {} arrivals, and may still lack {} bytes", barrier.arrivals,
         barrier.missing_bytes);
  }
  barrier.missing_bytes += expected_bytes;
  if (expected_bytes < 0 || barrier.missing_bytes > kLargestCount) {
    fail("a barrier cannot expect {} bytes", barrier.missing_bytes);
  }
  --barrier.missing_arrivals;
  advance(barrier, false);
}

void wait_phase(void* pointer, int parity) {
  if (parity != 0 && parity != 1) fail("wait_phase is given parity {}", parity);
  TransactionBarrier& barrier = barrier_in(*running_thread->block, pointer, "wait_phase");
  if (barrier.phase % 2 == parity) advance(barrier, true);
  // A thread that sleeps through two phases waits on, as on hardware.
  while (barrier.phase % 2 == parity) {
    barrier.waiting.push_back(running_thread);
    running_grid->suspend("wait_phase", static_cast<int>(checked_shared_address(pointer, 8, 8, "wait_phase")));
    if (barrier.phase % 2 == parity) advance(barrier, true);
  }
}

void send_to_peer(void* shared, void* barrier, int rank, const unsigned* words) {
  Block& peer = running_grid->peer(rank);
  Chunk chunk{shared_pointer(peer, checked_shared_address(shared, 16, 16, "send_to_peer"), 16, "send_to_peer")};
  std::memcpy(chunk.bytes.data(), words, 16);
  send_chunks(peer, barrier, {chunk}, "send_to_peer");
}

}  // namespace

void send_chunks(Block& block, const void* own_barrier, const std::vector<Chunk>& chunks, const char* function) {
  for (const Chunk& chunk : chunks) std::memset(chunk.target, kPoison, 16);
  TransactionBarrier& barrier = barrier_in(block, own_barrier, function);
  barrier.in_flight.insert(barrier.in_flight.end(), chunks.begin(), chunks.end());
  advance(barrier, false);
}

void install_transaction_barriers() {
  machine.init_barrier = init_barrier;
  machine.arrive = arrive;
  machine.wait_phase = wait_phase;
  machine.send_to_peer = send_to_peer;
}

}  // namespace ingot::emulation
