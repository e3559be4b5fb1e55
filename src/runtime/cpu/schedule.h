#pragma once

#include <memory>
#include <vector>

#include "runtime/arena.h"
#include "runtime/cpu/operation.h"

namespace ingot::cpu {

/// A plan with its weights packed for one instruction set.
struct PackedPlan {
  Plan plan;
  const Kernels* kernels = nullptr;
  std::vector<const std::byte*> weights;  ///< For each step, or null.
};

ArenaLayout lay_out_buffers(const Plan& plan, const Bindings& bindings, int threads);

/// A plan's operations and memory, for known extents and a known number of threads.
class Schedule {
 public:
  Schedule(const PackedPlan& packed, const Bindings& bindings, int threads);

  Index arena_bytes() const { return arena_bytes_; }
  /// For each thread.
  Index scratch_bytes() const { return scratch_bytes_; }
  /// The buffer to blame for the arena's size, or -1.
  int largest_buffer() const { return arena_.largest; }

  /// Points the frame's arena buffers into this memory.
  void place(std::byte* arena, std::span<std::byte*> frame) const;
  /// Adds each layer's time to `microseconds`, if that is not null, and marks it if there are `layer_names`.
  void run(Frame frame, const Team& team, double* microseconds, std::span<const std::string> layer_names) const;

 private:
  struct Entry {
    std::unique_ptr<Operation> operation;
    int layer = 0;
  };

  const Plan& plan_;
  std::vector<Entry> entries_;
  ArenaLayout arena_;
  Index arena_bytes_ = 0;
  Index scratch_bytes_ = 0;
};

}  // namespace ingot::cpu
