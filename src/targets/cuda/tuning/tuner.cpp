#include "targets/cuda/tuning/tuner.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <limits>
#include <map>

#include "base/build_control.h"
#include "base/checksum.h"
#include "base/log.h"
#include "base/parallel.h"
#include "engine/timing_cache.h"
#include "targets/cuda/compiler.h"
#include "targets/cuda/tuning/trial.h"
#include "targets/target.h"

namespace ingot::cuda {
namespace {

/// How many candidates of a layer are timed, by optimisation level.
constexpr std::array<std::size_t, 6> kTimedByLevel{1, 2, 4, 8, 20, 64};
/// A candidate estimated at this many times the best one's time is not worth compiling.
constexpr double kHopeless = 2;
/// Nor is a shortcut estimated at this many times the layers that it would replace.
constexpr double kHopelessShortcut = 1.4;
/// A few spilled registers cost little, and timing shows how little.
constexpr int kMostSpillBytes = 96;
/// A timed chain lasts about this long: enough to dwarf the launch of its graph.
constexpr double kChainMicroseconds = 200;

/// Builds in several processes take turns to time their tactics, or they would time each other.
class TimingTurn {
 public:
  TimingTurn() : descriptor_(open((cache_folder() + "/timing.lock").c_str(), O_CREAT | O_RDWR | O_CLOEXEC, 0600)) {
    if (descriptor_ >= 0) flock(descriptor_, LOCK_EX);
  }
  TimingTurn(const TimingTurn&) = delete;
  TimingTurn& operator=(const TimingTurn&) = delete;
  ~TimingTurn() {
    if (descriptor_ >= 0) close(descriptor_);
  }

 private:
  int descriptor_;
};

/// All the layers that are the same but for their tensors.
struct Problem {
  const Layer* layer = nullptr;
  /// For a shortcut, the layers that it replaces.
  std::vector<const Layer*> replaced;
  std::string key;
  std::vector<const Candidate*> ranked;
  /// Those of `ranked` that compiled well, and will be timed.
  std::vector<const Candidate*> contenders;
  /// The chosen one first. Empty until one is.
  std::vector<TacticRecord> records;
  std::string last_fault;
};

class Tuner {
 public:
  Tuner(const Lowered& lowered, const Gpu& gpu, const BuildOptions& options)
      : lowered_(lowered),
        gpu_(gpu),
        options_(options),
        deadline_(options.time_limit_seconds),
        cache_(options),
        timed_(gpu.present ? kTimedByLevel.at(std::clamp(options.optimization_level, 0, 5)) : 1) {}

  std::vector<TunedLayer> run() {
    for (const Layer& layer : lowered_.layers) stage_bytes_ += static_cast<double>(layer.record.bytes.typical());
    for (const Layer& layer : lowered_.layers) add_problem(layer, {});
    for (const Shortcut& shortcut : lowered_.shortcuts) {
      std::vector<const Layer*> replaced;
      for (int i = 0; i < shortcut.count; ++i) replaced.push_back(&lowered_.layers[shortcut.first + i]);
      add_problem(shortcut.layer, replaced);
    }
    compile_contenders();
    if (timed_ > 1) time_contenders();
    settle_the_rest();
    cache_.save();
    if (skipped_for_memory_ > 0)
      log_info("{} tactics were skipped because they need more memory than is allowed or free",
               skipped_for_memory_.load());
    return choose_path();
  }

 private:
  /// The kernel and the sizes of a layer's simplest tactic say all there is to say of it.
  std::string describe(const Layer& layer) const {
    const Tactic tactic = layer.candidates.front().tactic();
    std::string text = layer.candidates.size() > 1 ? layer.candidates.back().tactic().kernels.back().text : "";
    for (const Launch& launch : tactic.launches) {
      text += tactic.kernels[launch.kernel].text;
      text += formatted("{} {}", evaluate(launch.grid, lowered_.typical), evaluate(launch.extents, lowered_.typical));
    }
    for (const Candidate& candidate : layer.candidates) text += candidate.name;
    return text;
  }

  void add_problem(const Layer& layer, std::vector<const Layer*> replaced) {
    const std::string key =
        formatted("{} {} {} {} {} {} {}", has_cold_weights(layer), gpu_.name, gpu_.multiprocessors,
                  compiler_identity(gpu_.architecture), timed_, workspace_limit(), digest(describe(layer)));
    const auto [entry, is_new] = problem_of_key_.emplace(key, problems_.size());
    problem_of_layer_[&layer] = entry->second;
    if (!is_new) return;
    Problem& problem =
        problems_.emplace_back(Problem{&layer, std::move(replaced), key, rank(layer.candidates, timed_)});
    const auto cached = timed_ > 1 ? cache_.find(key) : std::nullopt;
    if (cached && !cached->empty() && find(layer, cached->front().name) != nullptr) problem.records = *cached;
  }

  static const Candidate* find(const Layer& layer, const std::string& name) {
    const auto found = std::ranges::find(layer.candidates, name, &Candidate::name);
    return found != layer.candidates.end() ? &*found : nullptr;
  }

  std::uint64_t workspace_limit() const {
    constexpr auto kUnlimited = std::numeric_limits<std::uint64_t>::max();
    return std::min(options_.workspace_bytes.value_or(kUnlimited),
                    options_.device_memory_bytes > 0 ? options_.device_memory_bytes / 2 : kUnlimited);
  }

  /// Compiles a candidate, and says why it will not do, if it will not. As a last resort, slow code will.
  std::optional<std::string> objection(const Candidate& candidate, bool last_resort) {
    const Tactic tactic = candidate.tactic();
    std::uint64_t workspace = 0;
    for (const Buffer& buffer : tactic.buffers) {
      if (buffer.kind == Buffer::Kind::kArena) workspace += buffer.bytes.evaluate(lowered_.typical);
    }
    if (workspace > workspace_limit()) {
      ++skipped_for_memory_;
      return formatted("it needs {} of workspace", format_bytes(static_cast<double>(workspace)));
    }
    for (const KernelSource& source : tactic.kernels) {
      try {
        const CompiledKernel kernel = compile_kernel(source.text, gpu_.architecture);
        if (last_resort) continue;
        if (kernel.serialized_products) return "its warpgroup products were serialised";
        if (kernel.spill_bytes > kMostSpillBytes)
          return formatted("it spills {} bytes of registers", kernel.spill_bytes);
      } catch (const Error& failure) {
        if (failure.code() != ErrorCode::kDevice) throw;
        log_warning("tactic {} does not compile, which is a fault in Ingot: {}", candidate.name, failure.message());
        return "it does not compile";
      }
    }
    return std::nullopt;
  }

  void in_parallel(const std::string& stage, std::size_t count, const std::function<void(std::size_t)>& job) const {
    std::atomic<std::size_t> done = 0;
    run_jobs(count, jobs_within_budget(options_, kCompilationBytes), [&](std::size_t index) {
      job(index);
      report_progress(options_, stage, ++done, count);
    });
  }

  void compile_contenders() {
    struct Job {
      Problem* problem;
      const Candidate* candidate;
      bool contends;
    };
    std::vector<Job> jobs;
    for (Problem& problem : problems_) {
      if (!problem.records.empty() || timed_ == 1 ||
          (problem.ranked.size() == 1 && problem.replaced.empty() && lowered_.shortcuts.empty()))
        continue;
      double by_parts = 0;
      for (const Layer* part : problem.replaced)
        by_parts += problems_[problem_of_layer_.at(part)].ranked.front()->estimated_microseconds;
      if (by_parts > 0 && problem.ranked.front()->estimated_microseconds > kHopelessShortcut * by_parts) {
        problem.ranked.clear();
        continue;
      }
      if (problem.replaced.empty()) jobs.push_back({&problem, &problem.layer->candidates.front(), false});
      for (std::size_t i = 0; i < std::min(timed_, problem.ranked.size()); ++i) {
        if (problem.ranked[i]->estimated_microseconds > kHopeless * problem.ranked.front()->estimated_microseconds)
          continue;
        jobs.push_back({&problem, problem.ranked[i], true});
      }
    }
    in_parallel("compiling kernels", jobs.size(), [&](std::size_t index) {
      Job& job = jobs[index];
      const auto why = deadline_.passed() ? "time ran out" : objection(*job.candidate, !job.contends);
      if (why)
        log_verbose("{}: {} is dropped, since {}", job.problem->layer->record.outputs.front(), job.candidate->name,
                    *why);
      job.contends = job.contends && !why;
    });
    for (const Job& job : jobs) {
      if (job.contends) job.problem->contenders.push_back(job.candidate);
    }
  }

  /// Only a short layer has to wait for its weights, and only if the stage's traffic has pushed them out of L2.
  /// Hopper's kernels prefetch them for one another.
  bool has_cold_weights(const Layer& layer) const {
    constexpr double kShortLayerOperations = 4e9;
    return gpu_.tier < Tier::kHopper && stage_bytes_ > gpu_.l2_bytes &&
           static_cast<double>(layer.record.operations.typical()) < kShortLayerOperations &&
           options_.device_memory_bytes == 0;
  }

  void time_problem(Checker& checker, Problem& problem) {
    const std::string& name = problem.layer->record.outputs.front();
    std::vector<Tactic> baseline;
    for (const Layer* layer : problem.replaced.empty() ? std::vector{problem.layer} : problem.replaced) {
      baseline.push_back(layer->candidates.front().tactic());
    }
    const TimingTurn turn;
    Trial trial(checker, lowered_, gpu_.architecture, baseline, problem.layer->narrowed, options_.device_memory_bytes);
    const std::size_t skipped_before = skipped_for_memory_;
    for (const Candidate* candidate : problem.contenders) {
      const int repeats = std::clamp(static_cast<int>(kChainMicroseconds / candidate->estimated_microseconds), 2, 24);
      try {
        const TrialResult result = trial.run(candidate->tactic(), repeats, has_cold_weights(*problem.layer));
        if (result.fault) {
          log_warning("tactic {} is not used for '{}', since {}", candidate->name, name, *result.fault);
          std::erase(problem.ranked, candidate);
          continue;
        }
        log_verbose("{}: {} takes {:.2f} us, estimated {:.2f}", name, candidate->name, result.microseconds,
                    candidate->estimated_microseconds);
        problem.records.push_back({candidate->name, result.microseconds, true});
      } catch (Error& failure) {
        if (failure.code() != ErrorCode::kOutOfMemory)
          throw failure.during(formatted("trying tactic {} for '{}'", candidate->name, name));
        ++skipped_for_memory_;
      }
    }
    std::ranges::stable_sort(problem.records, {}, &TacticRecord::microseconds);
    // A budget is part of the key, but what other programs held of the GPU must not bind later builds.
    const bool was_crowded = skipped_for_memory_ != skipped_before && options_.device_memory_bytes == 0;
    if (!problem.records.empty() && !was_crowded) cache_.record(problem.key, problem.records);
  }

  void time_contenders() {
    std::optional<Checker> checker;
    for (std::size_t index = 0; index < problems_.size() && !deadline_.passed(); ++index) {
      if (problems_[index].contenders.empty()) continue;
      try {
        if (!checker) checker.emplace(gpu_);
        time_problem(*checker, problems_[index]);
      } catch (const Error& failure) {
        // Without room for the layer's tensors twice over, the ranking decides.
        if (failure.code() != ErrorCode::kOutOfMemory) throw;
        skipped_for_memory_ += problems_[index].contenders.size();
      }
      report_progress(options_, "timing tactics", index + 1, problems_.size());
    }
  }

  /// Where nothing was timed, takes the best estimate that compiles well.
  void settle_the_rest() {
    in_parallel("choosing kernels", problems_.size(), [&](std::size_t index) {
      Problem& problem = problems_[index];
      if (!problem.records.empty()) {
        objection(*find(*problem.layer, problem.records.front().name), true);
        return;
      }
      for (const bool last_resort : {false, true}) {
        for (const Candidate* candidate : problem.ranked) {
          const auto why = objection(*candidate, last_resort);
          if (!why) return problem.records.push_back({candidate->name, candidate->estimated_microseconds, false});
          problem.last_fault = formatted("{} failed, since {}", candidate->name, *why);
        }
      }
    });
  }

  TunedLayer tuned(const Layer& layer) const {
    const Problem& problem = problems_[problem_of_layer_.at(&layer)];
    if (problem.records.empty()) return {&layer};
    return {&layer, find(layer, problem.records.front().name), problem.records};
  }

  /// The quickest way through the layers, by way of any shortcuts.
  std::vector<TunedLayer> choose_path() const {
    struct Route {
      double microseconds = 0;
      const Layer* last = nullptr;
      std::size_t previous = 0;
    };
    std::multimap<std::size_t, const Shortcut*> by_end;
    for (const Shortcut& shortcut : lowered_.shortcuts) by_end.emplace(shortcut.first + shortcut.count, &shortcut);

    std::vector<Route> routes(lowered_.layers.size() + 1);
    for (std::size_t end = 1; end < routes.size(); ++end) {
      const Layer& layer = lowered_.layers[end - 1];
      const Problem& problem = problems_[problem_of_layer_.at(&layer)];
      if (problem.records.empty())
        throw NodesRefused(layer.record.origins, "no GPU tactic works: " + problem.last_fault);
      routes[end] = {routes[end - 1].microseconds + problem.records.front().microseconds, &layer, end - 1};
      for (auto [entry, last] = by_end.equal_range(end); entry != last; ++entry) {
        const Shortcut& shortcut = *entry->second;
        const std::vector<TacticRecord>& records = problems_[problem_of_layer_.at(&shortcut.layer)].records;
        // An estimate is no match for a measurement.
        if (records.empty() || records.front().measured != problem.records.front().measured) continue;
        const double microseconds = routes[shortcut.first].microseconds + records.front().microseconds;
        if (microseconds < routes[end].microseconds)
          routes[end] = {microseconds, &shortcut.layer, static_cast<std::size_t>(shortcut.first)};
      }
    }
    std::vector<TunedLayer> path;
    for (std::size_t end = routes.size() - 1; end > 0; end = routes[end].previous)
      path.push_back(tuned(*routes[end].last));
    std::ranges::reverse(path);
    return path;
  }

  const Lowered& lowered_;
  const Gpu& gpu_;
  const BuildOptions& options_;
  Deadline deadline_;
  TimingCache cache_;
  std::size_t timed_;
  double stage_bytes_ = 0;
  std::vector<Problem> problems_;
  std::map<std::string, std::size_t> problem_of_key_;
  std::map<const Layer*, std::size_t> problem_of_layer_;
  std::atomic<std::size_t> skipped_for_memory_ = 0;
};

}  // namespace

std::vector<const Candidate*> rank(const Candidates& candidates, std::size_t count) {
  std::vector<const Candidate*> ranked;
  for (const Candidate& candidate : candidates) ranked.push_back(&candidate);
  std::ranges::stable_sort(ranked, {}, &Candidate::estimated_microseconds);

  // The cost model errs alike on alike candidates, so each pick makes its relatives look a little slower.
  const auto tile_of = [](const Candidate& candidate) {
    return candidate.name.substr(0, candidate.name.find('_', candidate.name.find('x')));
  };
  std::map<std::string, int> picks;
  const auto handicapped = [&](const Candidate* candidate) {
    return candidate->estimated_microseconds *
           (1 + 0.02 * picks[candidate->family()] + 0.06 * picks[tile_of(*candidate)]);
  };
  for (auto next = ranked.begin(); next != ranked.begin() + static_cast<std::ptrdiff_t>(std::min(count, ranked.size()));
       ++next) {
    const auto best = std::ranges::min_element(next, ranked.end(), {}, handicapped);
    std::rotate(next, best, best + 1);
    ++picks[(*next)->family()];
    ++picks[tile_of(**next)];
  }
  return ranked;
}

std::vector<TunedLayer> tune(const Lowered& lowered, const Gpu& gpu, const BuildOptions& options) {
  return Tuner(lowered, gpu, options).run();
}

}  // namespace ingot::cuda
