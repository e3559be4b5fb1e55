#include "runtime/plan_runner.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/host_memory.h"
#include "base/nvtx.h"
#include "engine/symbols.h"
#include "graph/interpreter.h"
#include "runtime/input_shapes.h"
#include "runtime/reports.h"

namespace ingot {
namespace {

ExecutorOptions options_for_stage(ExecutorOptions options, const CompiledStage& stage) {
  if (!options.nvtx_ranges) return options;
  for (const LayerReport& layer : describe_stage(stage).layers) options.layer_names.push_back(layer.name);
  return options;
}

}  // namespace

PlanRunner::PlanRunner(std::shared_ptr<const EngineContents> contents, std::shared_ptr<const LoadedPlan> plan,
                       ExecutorOptions options)
    : contents_(std::move(contents)),
      plan_(std::move(plan)),
      device_budget_(options.device_memory_bytes),
      input_count_(graph().inputs().size()),
      border_count_(input_count_ + graph().outputs().size()) {
  if (options.nvtx_ranges) range_name_ = contents_->model.empty() ? "inference" : contents_->model;
  if (device_budget_ != 0 && plan_->device_weight_bytes > device_budget_) {
    throw error(ErrorCode::kOutOfMemory, "the engine's weights take {} of GPU memory, but the budget is {}",
                format_bytes(static_cast<double>(plan_->device_weight_bytes)),
                format_bytes(static_cast<double>(device_budget_)))
        .hint("raise the budget of GPU memory");
  }
  if (uses_gpu()) index_checks_ = InputIndexChecks(graph());
  const SymbolNames given = input_symbols(graph());
  const auto device_room = [this] {
    return device_budget_ == 0 ? UINT64_MAX : device_budget_ - std::min(device_budget_, device_bytes_held());
  };
  options.device_bytes_held = [this] { return device_bytes_held(); };
  options.shares_budget = device_budget_ != 0 && plan_->stages.size() > 1;
  for (const Slot& slot : plan_->plan->slots) {
    const char* role = slots_.size() < input_count_ ? "input" : slots_.size() < border_count_ ? "output" : "tensor";
    slots_.emplace_back(slot, role, !uses_only(slot.type.shape, given), device_room);
  }
  for (const PlacedStage& stage : plan_->plan->stages) {
    stages_.push_back({&stage, runs_on_gpu(stage.compiled) ? Memory::kDevice : Memory::kHost,
                       plan_->stages[stages_.size()]->make_executor(options_for_stage(options, stage.compiled)),
                       std::vector<const void*>(stage.inputs.size()), std::vector<void*>(stage.outputs.size()),
                       std::vector<Tensor>(stage.outputs.size())});
  }
}

void PlanRunner::set_shapes(const std::vector<Dims>& shapes) {
  if (shapes_ == shapes) return;
  shapes_.reset();
  has_results_ = false;
  buffers_changed_ = true;
  bindings_ = input_bindings_ = bind_input_shapes(graph(), shapes, contents_->profiles);
  for (SlotState& slot : slots_) {
    if (!slot.data_dependent()) slot.set_dims(evaluate(slot.slot().type.shape, bindings_));
  }
  shapes_ = shapes;
}

void PlanRunner::unbind_all() {
  for (std::size_t i = 0; i < border_count_; ++i) bind_input(i, {});
}

void PlanRunner::check_buffers() {
  touches_gpu_ = uses_gpu();
  for (std::size_t i = 0; i < border_count_; ++i) {
    if (!slots_[i].data_dependent()) slots_[i].check_bound(uses_gpu());
    touches_gpu_ |= slots_[i].bound().memory == Memory::kDevice;
  }
  check_overlaps();
  buffers_changed_ = false;
}

// Kernels write an output while they still read the inputs, so sharing memory would give garbage.
void PlanRunner::check_overlaps() {
  const auto start = [&](std::size_t i) { return reinterpret_cast<std::uintptr_t>(slots_[i].bound().data); };
  by_address_.clear();
  for (std::size_t i = 0; i < border_count_; ++i) {
    if (!slots_[i].data_dependent() && slots_[i].bytes() > 0) by_address_.push_back(i);
  }
  std::sort(by_address_.begin(), by_address_.end(), [&](std::size_t a, std::size_t b) { return start(a) < start(b); });
  for (auto first = by_address_.begin(); first != by_address_.end(); ++first) {
    const std::uintptr_t end = start(*first) + slots_[*first].bytes();
    for (auto second = first + 1; second != by_address_.end() && start(*second) < end; ++second) {
      if (std::max(*first, *second) < input_count_) continue;
      throw error(ErrorCode::kInvalidArgument, "the buffers of {} and {} overlap", slots_[*first].describe(),
                  slots_[*second].describe())
          .hint("give each output a buffer of its own, large enough for its shape");
    }
  }
}

void PlanRunner::check_fixed_inputs() {
  for (std::size_t i = 0; i < input_count_; ++i) {
    const auto fixed = contents_->fixed_inputs.find(slots_[i].slot().name);
    if (fixed == contents_->fixed_inputs.end()) continue;
    const void* given = slots_[i].fetch(Memory::kHost, stream_);
    wait_for_gpu();
    const Tensor& expected = fixed->second;
    if (expected.dims() == slots_[i].dims() && expected.bytes() == slots_[i].bytes() &&
        (expected.bytes() == 0 || std::memcmp(given, expected.data(), expected.bytes()) == 0)) {
      continue;
    }
    throw error(ErrorCode::kInvalidArgument,
                "{} decides the model's structure, and the engine was built for other values", slots_[i].describe())
        .hint("build an engine for these values");
  }
}

void PlanRunner::wait_for_gpu() {
  if (!touches_gpu_ && stream_ == nullptr) return;
  if (stream_ != nullptr && cuda::is_capturing(stream_)) {
    throw Error(ErrorCode::kUnsupported, "this run needs the host, so it cannot be captured into a CUDA graph")
        .hint("bind only GPU memory, and build without fallback to see which nodes do not run on the GPU");
  }
  cuda::synchronize(stream_);
}

void PlanRunner::enqueue(void* stream, StageTimes* times) {
  ensure(shapes_.has_value(), "shapes are set before a run");
  const NvtxRange range(range_name_.empty() ? nullptr : range_name_.c_str());
  if (buffers_changed_) check_buffers();
  stream_ = stream;
  const bool may_hold_too_much = device_budget_ != 0 && device_bytes_held() > plan_->device_weight_bytes;
  try {
    run_stages(times);
  } catch (const Error& fault) {
    // What is still held for earlier shapes may be all that is in the way.
    if (fault.code() != ErrorCode::kOutOfMemory || !may_hold_too_much) throw;
    if (stream != nullptr && cuda::is_capturing(stream)) throw;
    give_back_device_memory();
    run_stages(times);
  }
}

void PlanRunner::run_stages(StageTimes* times) {
  if (times != nullptr) times->clear();
  // Forgets what the data of the last run decided.
  if (bindings_.size() != input_bindings_.size()) bindings_ = input_bindings_;
  has_results_ = false;
  for (std::size_t i = 0; i < input_count_; ++i) slots_[i].take_input(stream_);
  if (!contents_->fixed_inputs.empty()) check_fixed_inputs();
  try {
    index_checks_.run(slots_, bindings_);
  } catch (const Error&) {
    // Earlier work on the stream may yet fill a pinned buffer, and what a captured run will find is not known.
    if (stream_ == nullptr || !cuda::is_capturing(stream_)) {
      wait_for_gpu();
      index_checks_.run(slots_, bindings_);
    }
  }
  for (StageState& state : stages_) run_stage(state, times);
  deliver_outputs();
  has_results_ = true;
}

void* PlanRunner::place_result(SlotState& slot, Memory memory) {
  if (slot.data_dependent()) {
    if (!is_bound(slot.slot().type.shape, bindings_)) return nullptr;
    slot.set_dims(evaluate(slot.slot().type.shape, bindings_));
    if (slot.bound().data != nullptr) slot.check_bound(uses_gpu());
  }
  return slot.place_output(memory);
}

void PlanRunner::run_stage(StageState& state, StageTimes* times) {
  const PlacedStage& stage = *state.stage;
  for (std::size_t i = 0; i < stage.inputs.size(); ++i) {
    state.inputs[i] = slots_[stage.inputs[i]].fetch(state.memory, stream_);
  }
  if (state.memory == Memory::kHost) wait_for_gpu();
  for (std::size_t i = 0; i < stage.outputs.size(); ++i) {
    state.outputs[i] = place_result(slots_[stage.outputs[i]], state.memory);
  }

  const std::size_t known_symbols = bindings_.size();
  const Invocation invocation{&bindings_, state.inputs, state.outputs, state.late_outputs, stream_};
  if (times != nullptr) {
    times->push_back(state.executor->profile(invocation));
  } else {
    state.executor->run(invocation);
  }

  for (std::size_t i = 0; i < stage.outputs.size(); ++i) {
    if (state.outputs[i] != nullptr) continue;
    SlotState& slot = slots_[stage.outputs[i]];
    slot.take_late(std::exchange(state.late_outputs[i], {}));
    bind_symbols(slot.slot().type.shape, slot.dims(), bindings_);
    if (slot.bound().data != nullptr) slot.check_bound(uses_gpu());
  }
  if (bindings_.size() != known_symbols) check_requirements(graph().requirements, bindings_);
}

void PlanRunner::deliver_outputs() {
  bool ends_on_host = false;
  for (std::size_t i = input_count_; i < border_count_; ++i) {
    SlotState& slot = slots_[i];
    if (slot.data_dependent()) slot.fetch(Memory::kHost, stream_);
    if (slot.bound().data != nullptr) slot.deliver(stream_);
    ends_on_host |= slot.data_dependent() || (slot.bound().memory == Memory::kHost && slot.bytes() > 0);
  }
  if (ends_on_host) wait_for_gpu();
}

void PlanRunner::synchronize() {
  if (touches_gpu_) cuda::synchronize(stream_);
}

Tensor PlanRunner::late_output(std::size_t index) const {
  const SlotState& slot = output(index);
  if (!slot.data_dependent()) {
    throw error(ErrorCode::kInvalidArgument, "the shape of {} does not depend on the data", slot.describe())
        .hint("read it from the buffer that is bound to it");
  }
  if (!has_results_ || !slot.on_host()) {
    throw error(ErrorCode::kInvalidArgument, "no run has made {} since its shapes or its buffer were set",
                slot.describe());
  }
  return slot.host_view().clone();
}

void PlanRunner::set_shapes_of(const std::vector<Tensor>& inputs) {
  ensure(inputs.size() == input_count_, "a run has one tensor for each input");
  std::vector<Dims> shapes;
  for (std::size_t i = 0; i < input_count_; ++i) {
    const DType expected = slots_[i].slot().type.dtype;
    if (inputs[i].dtype() != expected) {
      throw error(ErrorCode::kInvalidArgument, "{} is {}, but the model takes {}", slots_[i].describe(),
                  inputs[i].dtype(), expected)
          .hint(formatted("convert it to {}", expected));
    }
    shapes.push_back(inputs[i].dims());
  }
  set_shapes(shapes);
}

std::vector<Tensor> PlanRunner::run(const std::vector<Tensor>& inputs) {
  unbind_all();
  set_shapes_of(inputs);
  std::vector<Tensor> outputs(graph().outputs().size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const SlotState& slot = output(i);
    if (slot.data_dependent()) continue;
    require_host_room(slot.slot().name, slot.slot().type.dtype, slot.dims());
    outputs[i] = Tensor(slot.slot().type.dtype, slot.dims());
  }

  const BindingScope scope(*this);
  for (std::size_t i = 0; i < input_count_; ++i) bind_input(i, {const_cast<void*>(inputs[i].data())});
  for (std::size_t i = 0; i < outputs.size(); ++i) bind_output(i, {outputs[i].data()});
  enqueue(own_stream());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (output(i).data_dependent()) outputs[i] = late_output(i);
  }
  return outputs;
}

void* PlanRunner::own_stream() {
  if (!uses_gpu()) return nullptr;
  if (!own_stream_) own_stream_.emplace();
  return own_stream_->handle();
}

std::uint64_t PlanRunner::device_bytes_held() const {
  std::uint64_t bytes = plan_->device_weight_bytes;
  for (const StageState& state : stages_) bytes += state.memory == Memory::kDevice ? state.executor->arena_bytes() : 0;
  for (const SlotState& slot : slots_) bytes += slot.own_device_bytes();
  return bytes;
}

void PlanRunner::give_back_device_memory() {
  wait_for_gpu();
  for (const StageState& state : stages_) state.executor->give_back_device_memory();
  for (SlotState& slot : slots_) slot.give_back_device_memory();
}

std::uint64_t PlanRunner::working_bytes() const {
  std::uint64_t bytes = 0;
  for (const StageState& state : stages_) bytes += state.executor->arena_bytes();
  for (const SlotState& slot : slots_) bytes += slot.own_bytes();
  return bytes;
}

}  // namespace ingot
