#include "targets/cpu/tuner.h"

#include <algorithm>
#include <limits>

#include "base/build_control.h"
#include "base/typical.h"
#include "engine/timing_cache.h"
#include "runtime/cpu/stage.h"

namespace ingot::cpu {
namespace {

/// Other programs disturb a CPU's timings, so the default level trusts the ranking and always gives the same engine.
constexpr int kFirstTimingLevel = 4;
constexpr int kTimedRuns = 5;

/// A plan of this step alone, on zeros, and the typical values of its symbols.
Plan plan_of_step(const Plan& plan, Step step, Bindings& bindings) {
  Plan alone{.layer_count = 1};
  const auto adopt = [&](View& view) {
    Buffer& buffer = alone.buffers.emplace_back(plan.buffers[view.buffer]);
    if (!buffer.constant) buffer.kind = Buffer::Kind::kArena;
    view.buffer = static_cast<int>(alone.buffers.size()) - 1;
    for (const Shape& extents : {view.shape, view.strides, Shape{view.offset, buffer.bytes}})
      bind_typical(extents, bindings);
  };
  std::ranges::for_each(step.inputs, adopt);
  std::ranges::for_each(step.outputs, adopt);
  for (Instruction& instruction : step.program) {
    if (instruction.view) adopt(*instruction.view);
  }
  bind_typical(step.window.pad_before, bindings);
  bind_typical(step.window.pad_after, bindings);
  step.layer = 0;
  alone.steps.push_back(std::move(step));
  return alone;
}

double least_microseconds(const Plan& plan, const Step& step, int threads) {
  Bindings bindings;
  const auto stage = load_stage(to_datum(plan_of_step(plan, step, bindings)));
  const auto executor = stage->make_executor({.threads = threads});
  double least = std::numeric_limits<double>::infinity();
  for (int run = 0; run < kTimedRuns; ++run) least = std::min(least, executor->profile({&bindings})[0]);
  return least;
}

std::string timing_key(const Step& step, int threads, std::size_t timed) {
  return formatted("cpu {} threads {} best {} kind {} {} {} by {} to {} stride {} dilation {} program {}",
                   chosen_kernels().name, threads, timed, static_cast<int>(step.kind), step.inputs[0].dtype,
                   typical_dims(step.inputs[0].shape), typical_dims(step.inputs[1].shape), typical_dims(step.shape),
                   step.window.stride, step.window.dilation, step.program.size());
}

}  // namespace

std::vector<std::vector<TacticRecord>> choose_tactics(Plan& plan, const BuildOptions& options) {
  std::optional<TimingCache> cache;
  if (options.optimization_level >= kFirstTimingLevel) cache.emplace(options);
  const Deadline deadline(options.time_limit_seconds);
  const int threads = plan.items.typical() >= options.threads && options.threads > 0 ? 1 : options.threads;

  const std::vector<std::vector<Candidate>> all_candidates = ranked_tactics(plan);
  std::vector<std::vector<TacticRecord>> all_records;
  for (Step& step : plan.steps) {
    const std::vector<Candidate>& candidates = all_candidates[all_records.size()];
    std::vector<TacticRecord>& records = all_records.emplace_back();
    for (const Candidate& candidate : candidates) records.push_back(candidate.record);

    if (cache && candidates.size() > 1 && !deadline.passed()) {
      report_progress(options, "timing CPU tactics", all_records.size() - 1, plan.steps.size());
      if (options.optimization_level == kFirstTimingLevel) records.resize(std::min<std::size_t>(records.size(), 4));
      const std::string key = timing_key(step, threads, records.size());
      if (auto known = cache->find(key); known && !known->empty()) {
        records = std::move(*known);
      } else {
        for (std::size_t i = 0; i < records.size(); ++i) {
          step.tactic = candidates[i].tactic;
          records[i] = {records[i].name, least_microseconds(plan, step, threads), true};
        }
        std::ranges::stable_sort(records, {}, &TacticRecord::microseconds);
        cache->record(key, records);
      }
    }
    auto chosen =
        std::ranges::find(candidates, records[0].name, [](const Candidate& each) { return each.record.name; });
    if (chosen == candidates.end()) {  // The cache names a tactic that this step lacks.
      chosen = candidates.begin();
      records = {chosen->record};
    }
    step.tactic = chosen->tactic;
  }
  if (cache) cache->save();
  return all_records;
}

}  // namespace ingot::cpu
