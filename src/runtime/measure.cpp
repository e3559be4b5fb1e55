// The parts of Context that time things.
#include <algorithm>

#include "base/build_control.h"
#include "runtime/context_state.h"

namespace ingot {
namespace {

double median_of(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

// Inputs and outputs in the memory that the engine runs in, bound for as long as this lives.
class ResidentTensors {
 public:
  ResidentTensors(PlanRunner& runner, const std::vector<Tensor>& inputs) : scope_(runner) {
    runner.unbind_all();
    const Memory memory = runner.uses_gpu() ? Memory::kDevice : Memory::kHost;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      SlotState& slot = slots_.emplace_back(runner.input(i).spare());
      slot.bind({const_cast<void*>(inputs[i].data())});
      slot.take_input(runner.own_stream());
      runner.bind_input(i, {const_cast<void*>(slot.fetch(memory, runner.own_stream())), memory});
    }
    for (std::size_t i = 0; i < runner.graph().outputs().size(); ++i) {
      if (runner.output(i).data_dependent()) continue;
      runner.bind_output(i, {slots_.emplace_back(runner.output(i).spare()).place_output(memory), memory});
    }
  }

 private:
  std::vector<SlotState> slots_;
  BindingScope scope_;
};

// Times groups of back-to-back runs: between two events on a GPU, and by the clock on the host.
class GroupTimer {
 public:
  GroupTimer(PlanRunner& runner, int size) : runner_(runner), size_(size), stream_(runner.own_stream()) {
    if (runner.uses_gpu()) events_.resize(2);
  }

  /// Milliseconds for one run. Adds the host's time for each enqueue to `enqueue_ms`.
  double time_group(std::vector<double>& enqueue_ms) {
    const double start = now_seconds();
    if (!events_.empty()) events_[0].record(stream_);
    for (int i = 0; i < size_; ++i) {
      const double before = now_seconds();
      runner_.enqueue(stream_);
      enqueue_ms.push_back((now_seconds() - before) * 1e3);
    }
    if (events_.empty()) return (now_seconds() - start) * 1e3 / size_;
    events_[1].record(stream_);
    return events_[1].microseconds_since(events_[0]) / 1e3 / size_;
  }

 private:
  PlanRunner& runner_;
  int size_;
  void* stream_;
  std::vector<cuda::Event> events_;
};

}  // namespace

std::vector<LayerTime> Context::profile(void* stream) {
  state_->settle_shapes();
  StageTimes times;
  state_->runner.enqueue(stream, &times);
  state_->runner.synchronize();
  const PlanReport& plan = engine().prepare();
  std::vector<LayerTime> layers;
  for (std::size_t stage = 0; stage < times.size(); ++stage) {
    const std::vector<LayerReport>& reports = plan.stages[stage].layers;
    ensure(times[stage].size() == reports.size(), "a stage times each of its layers");
    for (std::size_t layer = 0; layer < reports.size(); ++layer) {
      layers.push_back({stage, layer, reports[layer].name, times[stage][layer]});
    }
  }
  return layers;
}

std::vector<LayerTime> Context::profile(const NamedTensors& inputs, int runs) {
  if (runs < 1) throw error(ErrorCode::kInvalidArgument, "a profile needs at least one run, not {}", runs);
  const ResidentTensors resident(state_->runner, state_->take_inputs(inputs));
  std::vector<LayerTime> layers = profile(state_->runner.own_stream());  // This run only warms up.
  std::vector<std::vector<double>> samples(layers.size());
  for (int run = 0; run < runs; ++run) {
    layers = profile(state_->runner.own_stream());
    for (std::size_t i = 0; i < layers.size(); ++i) samples[i].push_back(layers[i].microseconds);
  }
  for (std::size_t i = 0; i < layers.size(); ++i) layers[i].microseconds = median_of(std::move(samples[i]));
  return layers;
}

BenchmarkResult Context::benchmark(const NamedTensors& inputs, const BenchmarkOptions& options) {
  if (options.groups < 1 || options.group_size < 0) {
    throw error(ErrorCode::kInvalidArgument, "cannot time {} groups of {} runs", options.groups, options.group_size);
  }
  PlanRunner& runner = state_->runner;
  const ResidentTensors resident(runner, state_->take_inputs(inputs));
  BenchmarkResult result;
  result.group_size = options.group_size > 0 ? options.group_size : runner.uses_gpu() ? 10 : 1;
  GroupTimer timer(runner, result.group_size);

  std::vector<double> enqueue_ms;
  timer.time_group(enqueue_ms);  // It lays out memory and records the CUDA graph, so it is no warm-up either.
  for (const double end = now_seconds() + options.warm_up_seconds; now_seconds() < end;) timer.time_group(enqueue_ms);
  enqueue_ms.clear();
  const double end = now_seconds() + options.seconds;
  while (std::ssize(result.samples_ms) < options.groups || now_seconds() < end) {
    result.samples_ms.push_back(timer.time_group(enqueue_ms));
  }
  result.median_ms = median_of(result.samples_ms);
  result.min_ms = std::ranges::min(result.samples_ms);
  result.max_ms = std::ranges::max(result.samples_ms);
  result.enqueue_ms = median_of(std::move(enqueue_ms));
  return result;
}

}  // namespace ingot
