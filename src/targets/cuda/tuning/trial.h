#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/cuda/device.h"
#include "runtime/executor.h"
#include "targets/cuda/gpu.h"
#include "targets/cuda/tactic.h"

namespace ingot::cuda {

/// Fills buffers with random operands and compares results, both on the GPU, where the data are.
class Checker {
 public:
  explicit Checker(const Gpu& gpu);

  void* stream() const { return stream_.handle(); }
  void fill(const DeviceMemory& memory, DType dtype, int seed);
  /// What is wrong with the result, or nothing if it is as near as two orders of summation would be.
  std::optional<std::string> compare(const DeviceMemory& found, const DeviceMemory& expected, DType dtype,
                                     bool narrowed);

 private:
  struct Routine {
    std::unique_ptr<LoadedStage> stage;
    std::unique_ptr<Executor> executor;
  };

  Routine load(const std::string& function, int pointers, int architecture) const;
  void run(Routine& routine, const std::vector<void*>& pointers, const DeviceMemory& memory, DType dtype, int seed);

  int blocks_;
  Stream stream_;
  Routine fill_, distance_;
  DeviceMemory sums_;
};

struct TrialResult {
  /// Why the tactic must not be used.
  std::optional<std::string> fault;
  double microseconds = 0;
};

/// Random operands for one layer, and the answer that its tactics must give on them.
class Trial {
 public:
  /// The answer is what `baseline` gives, run in order. `narrowed` allows for operands of fewer than 32 bits.
  /// This and `run` throw kOutOfMemory rather than hold more than `budget_bytes` on the GPU, unless that is zero.
  Trial(Checker& checker, const Lowered& lowered, int architecture, const std::vector<Tactic>& baseline, bool narrowed,
        std::uint64_t budget_bytes = 0);

  /// Checks the tactic, then times a chain of `repeats` runs in a CUDA graph, as it would run among other layers.
  /// With no repeats it only checks. With `cold_weights`, each run has weights of its own, as in a network too large
  /// for L2.
  TrialResult run(const Tactic& tactic, int repeats, bool cold_weights = false);

 private:
  struct Loaded;
  Loaded load(const std::vector<Tactic>& tactics, int repeats, bool cold_weights);
  void require_room(std::uint64_t bytes) const;
  void refill(int buffer) {
    checker_.fill(memory_.at(buffer), lowered_.buffers[buffer].dtype, buffer_seeds_.at(buffer));
  }

  Checker& checker_;
  const Lowered& lowered_;
  int architecture_;
  bool narrowed_;
  std::uint64_t budget_bytes_;
  /// By the stage's buffer numbers.
  std::map<int, DeviceMemory> memory_, expected_;
  std::map<int, int> buffer_seeds_;
};

/// The stage's buffers that the tactic writes.
std::vector<int> written_buffers(const Tactic& tactic);

}  // namespace ingot::cuda
