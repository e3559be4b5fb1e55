#include <algorithm>

#include "base/nvtx.h"
#include "base/parallel.h"
#include "runtime/context_state.h"
#include "runtime/engine_state.h"
#include "runtime/input_shapes.h"

namespace ingot {
namespace {

PlanRunner make_runner(const Engine& engine, const ContextOptions& options) {
  if (options.threads < 0) throw error(ErrorCode::kInvalidArgument, "{} is no number of threads", options.threads);
  const ThreadLimit limit(options.threads);
  engine.prepare();
  const Engine::State& state = engine.state();
  const std::uint64_t budget =
      options.device_memory_bytes != 0 ? options.device_memory_bytes : state.contents->options.device_memory_bytes;
  if (options.nvtx_ranges && !has_nvtx()) {
    throw Error(ErrorCode::kUnsupported, "this Ingot was compiled without NVTX, so it cannot mark ranges")
        .hint("compile it where the CUDA toolkit is, or set NVTX_INCLUDE_DIR in CMake");
  }
  return {state.contents,
          state.preparation->plan,
          {options.threads, budget, options.dependent_launch, options.nvtx_ranges}};
}

bool is_open(const Dims& dims) { return std::find(dims.begin(), dims.end(), -1) != dims.end(); }

}  // namespace

Context::State::State(Engine shared, const ContextOptions& options)
    : engine(std::move(shared)), runner(make_runner(engine, options)) {
  for (const TensorInfo& input : engine.inputs()) input_shapes.push_back(input.dims);
}

void Context::State::settle_shapes() {
  if (shapes_settled) return;
  for (std::size_t i = 0; i < input_shapes.size(); ++i) {
    if (!is_open(input_shapes[i])) continue;
    const TensorInfo& input = engine.inputs()[i];
    throw error(ErrorCode::kInvalidArgument, "input '{}' has the open shape {}", input.name, input.shape)
        .hint("set its shape first");
  }
  runner.set_shapes(input_shapes);
  shapes_settled = true;
}

std::vector<Tensor> Context::State::take_inputs(const NamedTensors& inputs) {
  std::vector<Tensor> ordered(input_shapes.size());
  for (const auto& [name, tensor] : inputs) ordered[engine.state().inputs.index_of(name)] = tensor;
  std::vector<std::string> missing;
  for (std::size_t i = 0; i < ordered.size(); ++i) {
    const TensorInfo& input = engine.inputs()[i];
    if (!ordered[i].defined()) missing.push_back(formatted("'{}' ({}{})", input.name, input.dtype, input.shape));
  }
  if (!missing.empty()) throw error(ErrorCode::kInvalidArgument, "no tensor was given for input {}", join(missing));

  shapes_settled = false;
  runner.set_shapes_of(ordered);
  for (std::size_t i = 0; i < ordered.size(); ++i) input_shapes[i] = ordered[i].dims();
  shapes_settled = true;
  return ordered;
}

Context::Context(Engine engine, const ContextOptions& options)
    : state_(std::make_unique<State>(std::move(engine), options)) {}
Context::Context(Context&&) noexcept = default;
Context& Context::operator=(Context&&) noexcept = default;
Context::~Context() = default;

const Engine& Context::engine() const { return state_->engine; }
Memory Context::preferred_memory() const { return state_->runner.uses_gpu() ? Memory::kDevice : Memory::kHost; }

NamedTensors Context::run(const NamedTensors& inputs) {
  std::vector<Tensor> results = state_->runner.run(state_->take_inputs(inputs));
  NamedTensors outputs;
  for (std::size_t i = 0; i < results.size(); ++i) outputs[engine().outputs()[i].name] = std::move(results[i]);
  return outputs;
}

void Context::set_input_shape(std::string_view name, const Dims& dims) {
  const std::size_t index = engine().state().inputs.index_of(name);
  if (state_->input_shapes[index] == dims && !is_open(dims)) return;
  check_input_shape(state_->runner.graph(), index, dims);
  state_->input_shapes[index] = dims;
  state_->shapes_settled = false;
}

Dims Context::input_shape(std::string_view name) const {
  return state_->input_shapes[engine().state().inputs.index_of(name)];
}

bool Context::all_shapes_set() const { return std::ranges::none_of(state_->input_shapes, is_open); }

Dims Context::output_shape(std::string_view name) {
  const std::size_t index = engine().state().outputs.index_of(name);
  state_->settle_shapes();
  const SlotState& slot = state_->runner.output(index);
  return slot.data_dependent() ? known_dims(slot.slot().type.shape, state_->runner.bindings()) : slot.dims();
}

Dims Context::max_output_shape(std::string_view name) {
  const std::size_t index = engine().state().outputs.index_of(name);
  state_->settle_shapes();
  const Bindings& given = state_->runner.input_bindings();
  const std::map<std::string, Extent> known(given.begin(), given.end());
  Dims dims;
  for (const Extent& extent : state_->runner.output(index).slot().type.shape) {
    dims.push_back(extent.substitute(known).bounds().max);
  }
  return dims;
}

void Context::bind_input(std::string_view name, const void* data, Memory memory, std::size_t bytes) {
  state_->runner.bind_input(engine().state().inputs.index_of(name), {const_cast<void*>(data), memory, bytes});
}

void Context::bind_output(std::string_view name, void* data, Memory memory, std::size_t bytes) {
  state_->runner.bind_output(engine().state().outputs.index_of(name), {data, memory, bytes});
}

void Context::enqueue(void* stream) {
  state_->settle_shapes();
  state_->runner.enqueue(stream);
}

void Context::synchronize() { state_->runner.synchronize(); }

Tensor Context::late_output(std::string_view name) const {
  return state_->runner.late_output(engine().state().outputs.index_of(name));
}

std::uint64_t Context::working_bytes() const { return state_->runner.working_bytes(); }

}  // namespace ingot
