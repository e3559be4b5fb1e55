#include "builder/build_backend.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "builder/device_budget.h"
#include "builder/planner.h"
#include "builder/rounding.h"
#include "runtime/plan_runner.h"

namespace ingot {
namespace {

double expected_microseconds(const TargetPlan& plan) {
  double total = 0;
  for (const PlacedStage& stage : plan.stages) {
    for (const LayerRecord& layer : stage.compiled.layers) {
      if (!layer.tactics.empty()) total += layer.tactics.front().microseconds;
    }
  }
  return total;
}

// Runs on the first chain that has the memory. Each later one is slower and needs less, or needs it elsewhere.
Runnable first_that_fits(const Graph& graph, std::vector<TargetChain> chains, const BuildOptions& options) {
  struct State {
    Graph graph;
    std::vector<TargetChain> chains;
    BuildOptions options;
    Runnable runnable;

    void plan() {
      runnable = {};
      runnable =
          make_runnable(graph, std::make_shared<const TargetPlan>(plan_graph(graph, chains.front(), options)), options);
    }
  };
  const auto state = std::make_shared<State>(State{graph.clone(), std::move(chains), options});
  state->plan();
  const auto run = [state](const std::vector<Tensor>& inputs) {
    for (;; state->plan()) {
      try {
        return state->runnable.run(inputs);
      } catch (const Error& fault) {
        if (fault.code() != ErrorCode::kOutOfMemory || state->chains.size() == 1) throw;
        state->chains.erase(state->chains.begin());
        log_verbose("a trial moves to {}, since {}", state->chains.front().front()->name(), fault.message());
      }
    }
  };
  return {run, state->runnable.microseconds};
}

}  // namespace

Runnable make_runnable(const Graph& graph, std::shared_ptr<const TargetPlan> plan, const BuildOptions& options) {
  const auto contents = std::make_shared<EngineContents>();
  contents->graph = std::make_shared<Graph>(graph.clone());
  const double microseconds = expected_microseconds(*plan);
  const ExecutorOptions limits{options.threads, options.device_memory_bytes};
  auto run = [contents, plan = std::move(plan), limits,
              runner = std::make_shared<std::optional<PlanRunner>>()](const std::vector<Tensor>& inputs) {
    if (!*runner) {
      require_device_room(*plan, limits.device_memory_bytes);
      runner->emplace(contents, std::make_shared<const LoadedPlan>(plan), limits);
    }
    return (*runner)->run(inputs);
  };
  return {std::move(run), microseconds};
}

BuildBackend::BuildBackend(const TargetChain& chain, BuildLimits& limits)
    : chain_(chain), limits_(limits), runs_here_(runs_here(*chain.front())) {}

Backend BuildBackend::backend() {
  return {[this](const Graph& graph) { return compile_trial(graph); },
          [this](const Graph& graph) { return compile_finished(graph); }, [this] { return simulated_; },
          chain_.front()->name() != "cpu"};
}

Runnable BuildBackend::compile_trial(const Graph& graph) {
  BuildOptions options = limits_.options();
  options.optimization_level = 0;
  options.fallback = true;
  options.timing_cache.clear();
  const std::string target = chain_.front()->name();
  std::vector<TargetChain> chains;
  if (runs_here_ && target != "reference") chains.push_back(chain_);
  if (target != "cpu" && !rounds_anything(graph)) chains.push_back(make_target_chains("cpu").front());
  // The reference packs no weights, but it rounds as a GPU does.
  if (chains.empty() || target.starts_with("cuda") || !rounds_anything(graph))
    chains.push_back({make_reference_target()});
  return first_that_fits(graph, std::move(chains), options);
}

Runnable BuildBackend::compile_finished(const Graph& graph) {
  if (!runs_here_) return simulate(graph);
  simulated_ = false;
  finished_.reset();
  finished_ = std::make_shared<TargetPlan>(plan_graph(graph, chain_, limits_.options()));
  Runnable real = make_runnable(graph, finished_, limits_.options());
  return gpu_architecture(*finished_) == 0 ? real : simulated_if_out_of_room(std::move(real), graph);
}

Runnable BuildBackend::simulate(const Graph& graph) {
  simulated_ = true;
  const TargetChain simulation{make_reference_target()};
  auto plan = std::make_shared<const TargetPlan>(plan_graph(graph, simulation, limits_.options()));
  return make_runnable(graph, std::move(plan), limits_.options());
}

// An engine with no room for the samples still serves smaller shapes, or buffers that are on the GPU already.
Runnable BuildBackend::simulated_if_out_of_room(Runnable real, const Graph& graph) {
  struct State {
    Graph graph;
    Runnable runnable;
    std::shared_ptr<const TargetPlan> gpu_plan;
  };
  const auto state = std::make_shared<State>(State{graph.clone(), std::move(real), finished_});
  const auto run = [this, state](const std::vector<Tensor>& inputs) {
    if (!state->gpu_plan) return state->runnable.run(inputs);
    try {
      return state->runnable.run(inputs);
    } catch (const OverHostBudget&) {
      throw;
    } catch (const Error& fault) {
      if (fault.code() != ErrorCode::kOutOfMemory) throw;
      require_device_room(*std::exchange(state->gpu_plan, nullptr), limits_.options().device_memory_bytes);
      log_warning("the engine is checked in a simulation of its rounding, since {}", fault.message());
    }
    state->runnable = {};
    state->runnable = simulate(state->graph);
    return state->runnable.run(inputs);
  };
  return {run, state->runnable.microseconds};
}

}  // namespace ingot
