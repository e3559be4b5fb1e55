#include "builder/device_budget.h"

#include <algorithm>
#include <set>

#include "base/log.h"
#include "runtime/cuda/schedule.h"
#include "runtime/loaded_plan.h"

namespace ingot {
namespace {

using SymbolValue = std::int64_t Symbol::*;

/// What one context holds on the GPU, beside the caller's inputs and outputs.
class DeviceNeed {
 public:
  DeviceNeed(const TargetPlan& plan, SymbolValue value) : value_(value) {
    std::set<int> written, read, on_gpu;
    for (const PlacedStage& stage : plan.stages) {
      written.insert(stage.outputs.begin(), stage.outputs.end());
      read.insert(stage.inputs.begin(), stage.inputs.end());
      if (!runs_on_gpu(stage.compiled)) continue;
      on_gpu.insert(stage.inputs.begin(), stage.inputs.end());
      on_gpu.insert(stage.outputs.begin(), stage.outputs.end());
      add_stage(from_datum<cuda::Plan>(stage.compiled.plan));
    }
    for (const int index : on_gpu) {
      const auto& [name, type] = plan.slots[index];
      const Extent size = element_count(type.shape) * size_of(type.dtype);
      if (written.contains(index) && read.contains(index)) {
        working_bytes_ += note_tensor(name, type.shape, size);
      } else {
        border_sizes_.push_back(size);
      }
    }
  }

  std::uint64_t bytes() const { return weight_bytes_ + working_bytes_; }
  /// With GPU copies of the inputs and outputs.
  std::uint64_t bytes_with_host_buffers() {
    std::uint64_t total = bytes();
    for (const Extent& size : border_sizes_) total += bytes_of(size);
    return total;
  }

  std::string describe() const {
    const auto spell = [](std::uint64_t bytes) { return format_bytes(static_cast<double>(bytes)); };
    const std::string blame =
        largest_bytes_ == 0 ? "" : formatted(", of which {} for {}", spell(largest_bytes_), largest_);
    return formatted("{} ({} for its weights and {} to work in{})", spell(bytes()), spell(weight_bytes_),
                     spell(working_bytes_), blame);
  }

 private:
  void bind(const Extent& extent) {
    for (const Symbol& symbol : extent.symbols()) bindings_.try_emplace(symbol.name, symbol.*value_);
  }

  std::uint64_t bytes_of(const Extent& size) {
    bind(size);
    return std::max<std::int64_t>(size.evaluate(bindings_), 0);
  }

  std::uint64_t note_tensor(const std::string& name, const Shape& shape, const Extent& size) {
    const std::uint64_t bytes = bytes_of(size);
    if (bytes > largest_bytes_) {
      largest_bytes_ = bytes;
      largest_ = formatted("tensor '{}' of shape {}", name, shape);
    }
    return bytes;
  }

  void add_stage(const cuda::Plan& plan) {
    weight_bytes_ += cuda::weight_bytes(plan);
    for (const cuda::Launch& launch : plan.launches) {
      for (const Extent& extent : launch.grid) bind(extent);
    }
    for (const cuda::Buffer& buffer : plan.buffers) bind(buffer.bytes);
    try {
      for (const cuda::Buffer& buffer : plan.buffers) {
        if (buffer.kind == cuda::Buffer::Kind::kArena) note_tensor(buffer.name, buffer.shape, buffer.bytes);
      }
      working_bytes_ += cuda::least_working_bytes(plan, bindings_);
    } catch (const Error& fault) {
      // Each symbol's least value need not make a shape that the model accepts. What is counted is still a floor.
      if (fault.code() == ErrorCode::kOutOfMemory) throw;
    }
  }

  SymbolValue value_;
  Bindings bindings_;
  std::uint64_t weight_bytes_ = 0;
  std::uint64_t working_bytes_ = 0;
  std::vector<Extent> border_sizes_;
  std::uint64_t largest_bytes_ = 0;
  std::string largest_;
};

}  // namespace

void require_device_room(const TargetPlan& plan, std::uint64_t budget_bytes) {
  if (budget_bytes == 0) return;
  const DeviceNeed need(plan, &Symbol::min);
  if (need.bytes() <= budget_bytes) return;
  throw error(ErrorCode::kOutOfMemory, "on {} this engine needs at least {}, but the budget is {}", plan.target,
              need.describe(), format_bytes(static_cast<double>(budget_bytes)))
      .hint("raise the budget of GPU memory, or use a narrower precision or smaller shapes");
}

void warn_of_little_device_room(const TargetPlan& plan, std::uint64_t budget_bytes) {
  if (budget_bytes == 0) return;
  DeviceNeed need(plan, &Symbol::typical);
  const std::string budget = format_bytes(static_cast<double>(budget_bytes));
  if (need.bytes() > budget_bytes) {
    log_warning("on {} this engine's typical shapes need {}, so only smaller ones will run in its budget of {}",
                plan.target, need.describe(), budget);
  } else if (need.bytes_with_host_buffers() > budget_bytes) {
    log_warning(
        "on {} this engine's typical shapes fit its budget of {} only if the inputs and outputs are on the GPU: "
        "with copies of host buffers they need {}",
        plan.target, budget, format_bytes(static_cast<double>(need.bytes_with_host_buffers())));
  }
}

}  // namespace ingot
