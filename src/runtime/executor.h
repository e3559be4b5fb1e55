#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/datum.h"

namespace ingot {

/// One call of a stage. Inputs and outputs are dense, in the stage graph's order and types, and lie in the memory of
/// the stage's device.
struct Invocation {
  /// Holds every symbol known so far. A stage with data-dependent results adds theirs.
  Bindings* bindings = nullptr;
  std::span<const void* const> inputs;
  /// Null where the shape is data-dependent: the stage then leaves a host tensor at that index of `late_outputs`.
  std::span<void* const> outputs;
  std::span<Tensor> late_outputs;
  /// The CUDA stream to enqueue on. Host stages finish before they return.
  void* stream = nullptr;
};

/// The state of one stage in one context, used by one thread at a time.
class Executor {
 public:
  virtual ~Executor() = default;
  virtual void run(const Invocation& invocation) = 0;
  /// Runs and times each layer, in microseconds, in the order of the stage's layers.
  virtual std::vector<double> profile(const Invocation& invocation) = 0;
  /// Working memory held for the shapes last run.
  virtual std::uint64_t arena_bytes() const = 0;
  /// Frees what it can of its GPU memory. The next run takes what it needs.
  virtual void give_back_device_memory() {}
};

struct ExecutorOptions {
  int threads = 0;
  std::uint64_t device_memory_bytes = 0;
  /// Overlap each GPU kernel's start with its predecessor's end, where the GPU can. Results do not depend on it.
  bool dependent_launch = true;
  /// If set, each layer runs inside an NVTX range of its name.
  bool nvtx_ranges = false;
  std::vector<std::string> layer_names;  ///< The runner fills them in for each stage.
  /// All the GPU memory that counts against the budget now, this stage's included. Unset, the stage is all there is.
  std::function<std::uint64_t()> device_bytes_held;
  /// Other stages need some of the budget too, so take no more than the shapes in use need.
  bool shares_budget = false;
};

/// A stage made ready on this machine: kernels loaded and weights packed. Contexts share it.
class LoadedStage {
 public:
  virtual ~LoadedStage() = default;
  /// The executor must not outlive this.
  virtual std::unique_ptr<Executor> make_executor(const ExecutorOptions& options) const = 0;
  virtual std::uint64_t device_weight_bytes() const { return 0; }
};

}  // namespace ingot
