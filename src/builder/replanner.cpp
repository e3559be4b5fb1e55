#include "builder/replanner.h"

#include <algorithm>

#include "builder/build_backend.h"
#include "builder/planner.h"
#include "builder/rounding.h"
#include "precision/judge.h"

namespace ingot {
namespace {

double worst_deviation(const Graph& graph, const Runnable& tested, const Runnable& trusted,
                       const BuildOptions& options) {
  const Samples samples(graph, options);
  Judge judge(graph);
  samples.each("check", [&](std::size_t index, const std::vector<Tensor>& inputs) {
    judge.offer(index, inputs, trusted.run(inputs));
  });
  judge.close_offers(graph, trusted, samples);
  return judge.judge(tested).worst;
}

BuildOptions kept_options(const EngineContents& contents) {
  BuildOptions options;
  options.optimization_level = contents.options.optimization_level;
  options.device_memory_bytes = contents.options.device_memory_bytes;
  options.workspace_bytes = contents.options.workspace_bytes;
  options.precision = contents.precision.requested;
  options.profiles = contents.profiles;
  return options;
}

}  // namespace

Replanned plan_for_this_machine(const EngineContents& contents) {
  const Graph& graph = *contents.graph;
  BuildLimits limits(kept_options(contents));
  const TargetChain chain = make_target_chains(choose_automatic_target().name).front();
  const auto plan_of = [&](const Graph& planned, const TargetChain& targets) {
    return std::make_shared<const TargetPlan>(plan_graph(planned, targets, limits.options()));
  };
  const auto plan = plan_of(graph, chain);

  // Made-up inputs are not what INT8's scales were made for, so they would prove nothing.
  if (rounds_to_int8(graph)) {
    return {plan, "with its INT8 scales but NOT checked against FP32 again, since an engine holds no samples"};
  }
  if (plan->target == "cpu" || !rounds_anything(graph)) return {plan, "in FP32"};

  const Graph wide = without_rounding(graph);
  double worst = 0;
  try {
    const Runnable trusted = make_runnable(wide, plan_of(wide, make_target_chains("cpu").front()), limits.options());
    worst = worst_deviation(graph, make_runnable(graph, plan, limits.options()), trusted, limits.options());
  } catch (const Error& fault) {
    if (fault.code() != ErrorCode::kOutOfMemory && fault.code() != ErrorCode::kInvalidArgument) throw;
    return {plan, formatted("but NOT checked against FP32 again ({})", fault.message())};
  }
  if (worst <= contents.precision.tolerance) return {plan, formatted("within {:.1e} of FP32 on made-up inputs", worst)};
  return {plan_of(wide, chain),
          formatted("in FP32, because its own precision was off by {:.1e} on made-up inputs", worst)};
}

}  // namespace ingot
