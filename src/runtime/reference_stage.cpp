#include "runtime/reference_stage.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/build_control.h"
#include "base/host_memory.h"
#include "base/interruption.h"
#include "base/nvtx.h"
#include "engine/symbols.h"
#include "graph/interpreter.h"

namespace ingot::reference {
namespace {

Tensor as_stored(const Value& value, const Tensor& tensor) {
  return value.narrowed ? round_through(tensor, *value.narrowed) : tensor;
}

// The tensors that are alive during one run.
class LiveTensors {
 public:
  explicit LiveTensors(const Graph& graph) : tensors_(graph.value_id_limit()), reads_(graph.value_id_limit()) {}

  void put(const Value& value, Tensor tensor) {
    if (value.uses().empty() && !value.is_graph_output()) return;
    bytes_ += tensor.bytes();
    peak_bytes_ = std::max(peak_bytes_, bytes_);
    tensors_[value.id()] = std::move(tensor);
  }

  Tensor peek(const Value& value) const { return value.constant() ? *value.constant() : tensors_[value.id()]; }

  Tensor read(const Value& value) {
    if (value.constant()) return as_stored(value, *value.constant());
    Tensor tensor = tensors_[value.id()];
    if (++reads_[value.id()] == value.uses().size() && !value.is_graph_output()) {
      bytes_ -= tensor.bytes();
      tensors_[value.id()] = {};
    }
    return tensor;
  }

  std::uint64_t peak_bytes() const { return peak_bytes_; }

 private:
  std::vector<Tensor> tensors_;
  std::vector<std::size_t> reads_;
  std::uint64_t bytes_ = 0;
  std::uint64_t peak_bytes_ = 0;
};

class ReferenceExecutor : public Executor {
 public:
  ReferenceExecutor(const Plan& plan, const ExecutorOptions& options)
      : plan_(plan), layer_names_(options.layer_names) {}

  void run(const Invocation& invocation) override { profile(invocation); }
  std::uint64_t arena_bytes() const override { return peak_bytes_; }

  std::vector<double> profile(const Invocation& invocation) override {
    const Graph& graph = *plan_.graph;
    Bindings& bindings = *invocation.bindings;
    LiveTensors live(graph);
    for (std::size_t i = 0; i < graph.inputs().size(); ++i) {
      const Value& input = *graph.inputs()[i];
      live.put(input, Tensor::borrow(input.dtype(), evaluate(input.shape(), bindings), invocation.inputs[i]));
    }

    std::vector<double> microseconds;
    auto layer = plan_.layer_of_node.begin();
    for (const Node& node : graph.nodes()) {
      allow_interruption(layer - plan_.layer_of_node.begin(), plan_.layer_of_node.size());
      const NvtxRange range(layer_names_, *layer);
      const double start = now_seconds();
      run_node(node, live, bindings);
      microseconds.resize(std::max<std::size_t>(microseconds.size(), *layer + 1));
      microseconds[*layer++] += (now_seconds() - start) * 1e6;
    }

    for (std::size_t i = 0; i < graph.outputs().size(); ++i) {
      const Tensor result = live.peek(*graph.outputs()[i]);
      if (invocation.outputs[i] == nullptr) {
        invocation.late_outputs[i] = result.clone();  // It may share the elements of an input.
      } else if (result.bytes() > 0) {
        std::memcpy(invocation.outputs[i], result.data(), result.bytes());
      }
    }
    peak_bytes_ = live.peak_bytes();
    return microseconds;
  }

 private:
  void run_node(const Node& node, LiveTensors& live, Bindings& bindings) const {
    for (const Value* output : node.outputs()) {
      if (!is_bound(output->shape(), bindings)) continue;
      require_host_room(output->name, output->dtype(), evaluate(output->shape(), bindings));
    }
    std::vector<Tensor> operands;
    for (const Value* input : node.inputs()) operands.push_back(live.read(*input));
    const std::size_t known_symbols = bindings.size();
    const std::vector<Tensor> results = evaluate(node, operands, bindings);
    if (bindings.size() != known_symbols) check_requirements(plan_.graph->requirements, bindings);
    for (std::size_t i = 0; i < results.size(); ++i) {
      live.put(*node.outputs()[i], as_stored(*node.outputs()[i], results[i]));
    }
  }

  const Plan& plan_;
  std::vector<std::string> layer_names_;
  std::uint64_t peak_bytes_ = 0;
};

class ReferenceStage : public LoadedStage {
 public:
  explicit ReferenceStage(Plan plan) : plan_(std::move(plan)) {}
  std::unique_ptr<Executor> make_executor(const ExecutorOptions& options) const override {
    return std::make_unique<ReferenceExecutor>(plan_, options);
  }

 private:
  Plan plan_;
};

}  // namespace

std::unique_ptr<LoadedStage> load_stage(Plan plan) {
  const auto in_range = [&](int layer) { return layer >= 0 && layer < std::ssize(plan.layer_of_node); };
  if (!plan.graph || plan.graph->nodes().size() != plan.layer_of_node.size() ||
      !std::ranges::all_of(plan.layer_of_node, in_range)) {
    throw Error(ErrorCode::kInvalidEngine, "a reference stage contradicts itself");
  }
  return std::make_unique<ReferenceStage>(std::move(plan));
}

}  // namespace ingot::reference
