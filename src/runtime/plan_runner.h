#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "runtime/input_indices.h"
#include "runtime/loaded_plan.h"
#include "runtime/slot_state.h"

namespace ingot {

/// Microseconds, by stage and then by layer.
using StageTimes = std::vector<std::vector<double>>;

/// Runs a plan's stages in order, with the copies between devices. It knows tensors by position, and allocates
/// nothing while shapes and buffers stay as they are.
class PlanRunner {
 public:
  /// `contents` needs only its graph, and any profiles and fixed inputs to enforce.
  PlanRunner(std::shared_ptr<const EngineContents> contents, std::shared_ptr<const LoadedPlan> plan,
             ExecutorOptions options);
  PlanRunner(const PlanRunner&) = delete;
  PlanRunner& operator=(const PlanRunner&) = delete;

  const Graph& graph() const { return *contents_->graph; }
  bool uses_gpu() const { return plan_->uses_gpu; }

  /// Checks one shape for each input, and sizes everything that does not depend on the data.
  void set_shapes(const std::vector<Dims>& shapes);
  /// Those of the inputs, and after a run those that the data decided.
  const Bindings& bindings() const { return bindings_; }
  const Bindings& input_bindings() const { return input_bindings_; }

  void bind_input(std::size_t index, const BoundBuffer& buffer) { buffers_changed_ |= slots_[index].bind(buffer); }
  void bind_output(std::size_t index, const BoundBuffer& buffer) { bind_input(input_count_ + index, buffer); }
  void unbind_all();
  const SlotState& input(std::size_t index) const { return slots_[index]; }
  const SlotState& output(std::size_t index) const { return slots_[input_count_ + index]; }

  /// With `times`, each layer is timed by itself.
  void enqueue(void* stream, StageTimes* times = nullptr);
  void synchronize();
  /// A copy of a data-dependent output of the last run.
  Tensor late_output(std::size_t index) const;

  /// Sets the shapes of host tensors, after checking their types.
  void set_shapes_of(const std::vector<Tensor>& inputs);
  /// From host tensors to new host tensors. It leaves nothing bound.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs);

  /// A stream of the runner's own, or null if it has no use for the GPU.
  void* own_stream();
  std::uint64_t working_bytes() const;

 private:
  struct StageState {
    const PlacedStage* stage;
    Memory memory;
    std::unique_ptr<Executor> executor;
    std::vector<const void*> inputs;
    std::vector<void*> outputs;
    std::vector<Tensor> late_outputs;
  };

  void check_buffers();
  void check_overlaps();
  void check_fixed_inputs();
  void run_stages(StageTimes* times);
  void run_stage(StageState& state, StageTimes* times);
  void* place_result(SlotState& slot, Memory memory);
  void deliver_outputs();
  void wait_for_gpu();
  /// Weights, arenas and copies of tensors, over all stages.
  std::uint64_t device_bytes_held() const;
  void give_back_device_memory();

  std::shared_ptr<const EngineContents> contents_;
  std::shared_ptr<const LoadedPlan> plan_;
  std::uint64_t device_budget_;
  std::size_t input_count_;
  std::size_t border_count_;  // Inputs and outputs.
  std::vector<SlotState> slots_;
  std::vector<StageState> stages_;
  InputIndexChecks index_checks_;
  std::vector<std::size_t> by_address_;
  std::string range_name_;  // For NVTX, or empty.

  std::optional<std::vector<Dims>> shapes_;
  Bindings input_bindings_;
  Bindings bindings_;
  bool buffers_changed_ = true;
  bool touches_gpu_ = false;  // Through a stage or a caller's buffer.
  bool has_results_ = false;
  void* stream_ = nullptr;
  std::optional<cuda::Stream> own_stream_;
};

/// Unbinds a runner's buffers when it ends, so that none outlives its memory.
class BindingScope {
 public:
  explicit BindingScope(PlanRunner& runner) : runner_(runner) {}
  BindingScope(const BindingScope&) = delete;
  BindingScope& operator=(const BindingScope&) = delete;
  ~BindingScope() { runner_.unbind_all(); }

 private:
  PlanRunner& runner_;
};

}  // namespace ingot
