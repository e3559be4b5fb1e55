#include "builder/build_backend.h"

#include <algorithm>

#include "builder/planner.h"
#include "runtime/plan_runner.h"
#include "targets/reference/simulation.h"

namespace ingot {
namespace {

bool rounds_anything(const Graph& graph) {
  return has_narrowed_values(graph) ||
         std::ranges::any_of(graph.nodes(), [](const Node& node) { return !node.narrowed_operands.empty(); });
}

double expected_microseconds(const TargetPlan& plan) {
  double total = 0;
  for (const PlacedStage& stage : plan.stages) {
    for (const LayerRecord& layer : stage.compiled.layers) {
      if (!layer.tactics.empty()) total += layer.tactics.front().microseconds;
    }
  }
  return total;
}

}  // namespace

Runnable make_runnable(const Graph& graph, std::shared_ptr<const TargetPlan> plan, const BuildOptions& options) {
  const auto contents = std::make_shared<EngineContents>();
  contents->graph = std::make_shared<Graph>(graph.clone());
  const double microseconds = expected_microseconds(*plan);
  const ExecutorOptions limits{options.threads, options.device_memory_bytes};
  auto run = [contents, plan = std::move(plan), limits,
              runner = std::make_shared<std::optional<PlanRunner>>()](const std::vector<Tensor>& inputs) {
    if (!*runner) runner->emplace(contents, std::make_shared<const LoadedPlan>(plan), limits);
    return (*runner)->run(inputs);
  };
  return {std::move(run), microseconds};
}

BuildBackend::BuildBackend(const TargetChain& chain, BuildLimits& limits)
    : chain_(chain), limits_(limits), simulated_(!runs_here(*chain.front())) {}

Backend BuildBackend::backend() {
  return {[this](const Graph& graph) { return compile_trial(graph); },
          [this](const Graph& graph) { return compile_finished(graph); }, simulated_, chain_.front()->name() != "cpu"};
}

Runnable BuildBackend::compile_trial(const Graph& graph) {
  BuildOptions options = limits_.options();
  options.optimization_level = 0;
  options.fallback = true;
  options.timing_cache.clear();
  TargetChain chain = chain_;
  if (simulated_ || chain_.front()->name() == "reference") {
    chain = make_target_chains(rounds_anything(graph) ? "reference" : "cpu").front();
  }
  return make_runnable(graph, std::make_shared<const TargetPlan>(plan_graph(graph, chain, options)), options);
}

Runnable BuildBackend::compile_finished(const Graph& graph) {
  if (simulated_) {
    const TargetChain simulation{make_reference_target()};
    auto plan = std::make_shared<const TargetPlan>(plan_graph(graph, simulation, limits_.options()));
    return make_runnable(graph, std::move(plan), limits_.options());
  }
  finished_.reset();
  finished_ = std::make_shared<TargetPlan>(plan_graph(graph, chain_, limits_.options()));
  return make_runnable(graph, finished_, limits_.options());
}

}  // namespace ingot
