// The barrier of a block, and meetings of warps and warpgroups.
#include <cstring>

#include "emulation/grid.h"

namespace ingot::emulation {
namespace {

Meeting& meeting_of(const Thread& thread, int width) {
  return width == 32 ? thread.block->warps[thread.index / 32] : thread.block->warpgroups[thread.index / 128];
}

void dismiss(Meeting& meeting, bool first) {
  meeting.arrived = 0;
  running_grid->wake(meeting.waiting, first);
}

void sync_block() {
  Block& block = *running_thread->block;
  Meeting& barrier = block.barrier;
  if (++barrier.arrived == block.live_threads) return dismiss(barrier, false);
  barrier.waiting.push_back(running_thread);
  running_grid->suspend("sync_block");
}

struct ShuffleOperands {
  unsigned long long given, taken;
  int lane;
};

constexpr const char* kShuffle = "shuffle";
constexpr const char* kSyncWarp = "sync_warp";

void exchange_among(Thread* lanes, int count) {
  for (int lane = 0; lane < count; ++lane) {
    if (lanes[lane].exited) continue;
    auto& own = *static_cast<ShuffleOperands*>(lanes[lane].operands);
    const bool present = own.lane < count && !lanes[own.lane].exited;
    own.taken = present ? static_cast<ShuffleOperands*>(lanes[own.lane].operands)->given : ~0ULL;
  }
}

int lanes_from(const Thread& first) { return std::min(32, running_grid->launch().threads - first.index); }

unsigned long long shuffle(unsigned long long bits, int lane) {
  ShuffleOperands operands{bits, 0, lane};
  if (Thread* lanes = meet(32, kShuffle, &operands)) {
    exchange_among(lanes, lanes_from(*lanes));
    part(32);
  }
  return operands.taken;
}

}  // namespace

Thread* meet(int width, const char* operation, void* operands) {
  Thread& thread = *running_thread;
  Meeting& meeting = meeting_of(thread, width);
  if (meeting.arrived > 0 && meeting.operation != operation && std::strcmp(meeting.operation, operation) != 0) {
    fail("it calls {} while thread {} is in {}", operation, meeting.waiting.front()->index, meeting.operation);
  }
  if (meeting.expected != width && operation != kShuffle && operation != kSyncWarp) {
    fail("{} needs all of {} threads, but only {} are left", operation, width, meeting.expected);
  }
  meeting.operation = operation;
  thread.operands = operands;
  if (++meeting.arrived == meeting.expected) return &thread - thread.index % width;
  meeting.waiting.push_back(&thread);
  running_grid->suspend(operation);
  return nullptr;
}

void part(int width) { dismiss(meeting_of(*running_thread, width), true); }

void excuse(Thread& thread) {
  Block& block = *thread.block;
  if (block.barrier.arrived > 0 && block.barrier.arrived == block.live_threads) dismiss(block.barrier, false);
  for (const int width : {32, 128}) {
    Meeting& meeting = meeting_of(thread, width);
    --meeting.expected;
    if (meeting.arrived == 0) continue;
    if (meeting.operation != kShuffle && meeting.operation != kSyncWarp) {
      fail("it exited while thread {} needs it in {}", meeting.waiting.front()->index, meeting.operation);
    }
    if (meeting.arrived < meeting.expected) continue;
    Thread* lanes = &thread - thread.index % 32;
    if (meeting.operation == kShuffle) exchange_among(lanes, lanes_from(*lanes));
    dismiss(meeting, true);
  }
}

unsigned checked_shared_address(const void* pointer, int bytes, int alignment, const char* function) {
  const GuardedMemory& shared = *running_thread->block->shared;
  const std::intptr_t offset =
      reinterpret_cast<std::intptr_t>(pointer) - reinterpret_cast<std::intptr_t>(shared.data());
  if (offset < 0 || offset + bytes > static_cast<std::intptr_t>(shared.bytes())) {
    fail("{} is given byte {} of {} bytes of shared memory", function, offset, shared.bytes());
  }
  if ((offset & (alignment - 1)) != 0) {
    fail("{} is given byte {} of shared memory, which is not aligned to {}", function, offset, alignment);
  }
  return static_cast<unsigned>(offset) + kFirstSharedAddress;
}

char* shared_pointer(const Block& block, unsigned address, int bytes, const char* function) {
  const std::int64_t offset = std::int64_t{address} - kFirstSharedAddress;
  if (offset < 0 || offset + bytes > running_grid->launch().shared_bytes) {
    fail("{} reaches byte {} of {} bytes of shared memory", function, offset, block.shared->bytes());
  }
  return block.position.shared + offset;
}

void install_synchronization() {
  machine.fail_at = [](const char* what, const char* file, int line) { fail("{} at {}:{}", what, file, line); };
  machine.shared_address = [](const void* pointer) { return checked_shared_address(pointer, 0, 1, "shared_address"); };
  machine.sync_block = sync_block;
  machine.sync_warp = [] {
    if (meet(32, kSyncWarp, nullptr) != nullptr) part(32);
  };
  machine.sync_warpgroup = [] {
    if (meet(128, "grow_registers or shrink_registers", nullptr) != nullptr) part(128);
  };
  machine.shuffle = shuffle;
  machine.wait_for_inputs = [] { running_grid->wait_for_inputs(); };
  machine.arrive_cluster = [] { running_grid->arrive_cluster(); };
  machine.wait_cluster = [] { running_grid->wait_cluster(); };
}

}  // namespace ingot::emulation
