#include "builder/pipeline.h"

#include <algorithm>
#include <array>

#include "base/host_memory.h"
#include "base/interruption.h"
#include "base/log.h"
#include "builder/border_formats.h"
#include "builder/border_types.h"
#include "builder/build_backend.h"
#include "builder/device_budget.h"
#include "builder/placement.h"
#include "builder/planner.h"
#include "builder/replanner.h"
#include "engine/engine_file.h"
#include "graph/ops/snap_to_grid.h"
#include "passes/simplify.h"
#include "precision/precision.h"
#include "runtime/engine_state.h"
#include "runtime/input_shapes.h"
#include "runtime/reports.h"
#include "targets/dla/board.h"
#include "targets/dla/target.h"

namespace ingot {
namespace {

struct Build {
  const Importer& import;
  BuildLimits& limits;
  std::vector<TargetChain> chains;
  EngineContents contents;
  ModelNames names;
  std::shared_ptr<TargetPlan> verified_plan;

  Graph& graph() const { return *contents.graph; }
  bool is_for_dla() const { return dla::find_chip(chains.front().front()->name()) != nullptr; }
};

void import_model(Build& build) {
  build.contents.graph = std::make_shared<Graph>(build.import(build.contents.fixed_inputs));
  convert_borders(build.graph(), build.contents.fixed_inputs, build.limits.options().io_types);
  build.contents.profiles = complete_profiles(build.graph(), build.limits.options().profiles);
  build.limits.require_room_for(build.graph(), build.chains, false);
}

void simplify_graph(Build& build) {
  const InterruptionScope interruption([&](std::size_t done, std::size_t total) {
    report_progress(build.limits.options(), "folding a loop", done, total);
  });
  build.names = prepare_precision(build.graph(), build.limits.options());
  simplify(build.graph());
  build.chains.front().front()->adapt(build.graph());
  build.limits.require_room_for(build.graph(), build.chains, true);
  check_border_formats(build.graph(), build.names, build.limits.options());
  if (!build.is_for_dla()) return;
  // The calibration cache is for the rewritten model, whose tensors all need a scale.
  for (const Node& node : build.graph().nodes()) {
    for (const Value* result : node.outputs()) build.names.tensors.insert(result->name);
  }
}

// Compiling places the nodes again. This is here to fail before the slow steps.
void place_nodes(Build& build) {
  for (const TargetChain& chain : build.chains) {
    const Placement placement(build.graph(), chain);
    std::vector<MovedNode> moved = placement.moved();
    // The precision step spells these out before any target sees them.
    std::erase_if(moved, [](const MovedNode& node) { return node.op == SnapToGrid::kName; });
    if (!build.limits.options().fallback) refuse_fallback(moved);
  }
}

// All plans share one choice of precision, so it is checked where most is rounded: on a GPU, and best a real one.
const TargetChain& chain_to_verify(const std::vector<TargetChain>& chains) {
  return *std::ranges::max_element(chains, {}, [](const TargetChain& chain) {
    const Target& target = *chain.front();
    return target.name().starts_with("cuda") ? (runs_here(target) ? 3 : 2) : target.name() == "reference" ? 1 : 0;
  });
}

// This compiles one plan and compares it with FP32, again after each repair.
void choose_and_verify_precision(Build& build) {
  const InterruptionScope interruption([&](std::size_t done, std::size_t total) {
    report_progress(build.limits.options(), "running a sample", done, total);
  });
  BuildBackend backend(chain_to_verify(build.chains), build.limits);
  build.contents.precision = choose_precision(build.graph(), build.names, build.limits.options(), backend.backend());
  build.verified_plan = backend.take_finished_plan();
  build.contents.precision.simulated |= build.is_for_dla();
}

// Last, because the check, its samples and an exported model all have the model's own inputs and outputs.
void finish_borders(Build& build) {
  const BuildOptions& options = build.limits.options();
  if (!options.dla.export_path.empty()) {
    dla::export_for_board(build.graph(), *build.verified_plan, build.contents.precision, options);
  }
  if (options.io_formats.empty()) return;
  apply_border_formats(build.graph(), build.contents.profiles, build.names, options);
  build.verified_plan.reset();
}

void compile_plans(Build& build) {
  for (const TargetChain& chain : build.chains) {
    const bool verified = build.verified_plan && build.verified_plan->target == chain.front()->name();
    build.contents.plans.push_back(verified ? std::move(*build.verified_plan)
                                            : plan_graph(build.graph(), chain, build.limits.options()));
    require_device_room(build.contents.plans.back(), build.limits.options().device_memory_bytes);
    warn_of_little_device_room(build.contents.plans.back(), build.limits.options().device_memory_bytes);
    log_moved(build.contents.plans.back().moved);
    if (build.is_for_dla()) dla::log_layers(describe_plan(build.contents.plans.back()));
  }
}

struct BuildStep {
  const char* name;
  void (*run)(Build&);
};

constexpr std::array kBuildSteps{
    BuildStep{"import", import_model},                           //
    BuildStep{"simplify", simplify_graph},                       //
    BuildStep{"place", place_nodes},                             //
    BuildStep{"choose precision", choose_and_verify_precision},  //
    BuildStep{"finish borders", finish_borders},                 //
    BuildStep{"compile", compile_plans},                         //
};

void run_steps(Build& build) {
  for (const BuildStep& step : kBuildSteps) {
    report_progress(build.limits.options(), step.name, 0, 1);
    const double start = now_seconds();
    try {
      step.run(build);
    } catch (const std::bad_alloc&) {
      throw error(ErrorCode::kOutOfMemory, "the host ran out of memory in the build's '{}' step", step.name);
    }
    log_verbose("{}: {:.3f} s, {} nodes, {} resident at most", step.name, now_seconds() - start,
                build.graph().nodes().size(), format_bytes(static_cast<double>(peak_resident_bytes())));
    report_progress(build.limits.options(), step.name, 1, 1);
  }
}

[[maybe_unused]] const Replanner kReplacedReplanner = set_replanner(plan_for_this_machine);

}  // namespace

Engine build_engine(const Importer& import, const std::string& model, const BuildOptions& options,
                    std::vector<TargetChain> chains, std::uint64_t model_bytes) {
  const WarningScope warnings;
  BuildLimits limits(dla::with_dla_precision(options));
  Build build{import, limits,
              chains.empty() ? make_target_chains(options.target, limits.options()) : std::move(chains)};
  limits.require_room({.weight_bytes = model_bytes}, build.chains);
  build.contents.format_version = kEngineFile.version;
  build.contents.built_by = version();
  build.contents.model = model;
  build.contents.options = {options.optimization_level, options.device_memory_bytes, options.workspace_bytes};
  try {
    run_steps(build);
  } catch (const Error&) {
    limits.rethrow_callback_failure();
    throw;
  }
  limits.warn_if_over_budget();
  return make_engine(std::move(build.contents), options.metadata);
}

}  // namespace ingot
