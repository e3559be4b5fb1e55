// An event between two kernels costs more than a small kernel does, and stops them overlapping. So a short layer is
// timed as the difference between the run that ends with it and the run that ends before it. Among long layers those
// runs would be slow and their noise large, and there events between the layers do little harm.
#include "runtime/cuda/profiler.h"

#include <algorithm>
#include <numeric>

#include "base/build_control.h"

namespace ingot::cuda {
namespace {

constexpr double kBudgetMicroseconds = 600'000;
constexpr int kMostRounds = 51;
constexpr int kFewestPrefixRounds = 9;
constexpr double kLongLayerMicroseconds = 30;

/// The median time of each graph, launched in turn with an event after each. `lead` goes first, untimed, so that the
/// host is ahead of the GPU from the start.
std::vector<double> median_times(const LaunchGraph& lead, const std::vector<LaunchGraph>& graphs, void* stream) {
  for (const LaunchGraph& graph : graphs) graph.launch(stream);  // The first launch uploads the graph.
  std::vector<Event> events(graphs.size() + 1);
  std::vector<std::vector<double>> samples(graphs.size());
  const double deadline = now_seconds() + kBudgetMicroseconds / 1e6;
  for (int round = 0; round == 0 || (round < kMostRounds && now_seconds() < deadline); ++round) {
    lead.launch(stream);
    events[0].record(stream);
    for (std::size_t i = 0; i < graphs.size(); ++i) {
      graphs[i].launch(stream);
      events[i + 1].record(stream);
    }
    for (std::size_t i = 0; i < graphs.size(); ++i) samples[i].push_back(events[i + 1].microseconds_since(events[i]));
  }
  std::vector<double> medians;
  for (std::vector<double>& times : samples) {
    std::ranges::sort(times);
    medians.push_back(times[times.size() / 2]);
  }
  return medians;
}

double time_back_to_back(const LaunchGraph& graph, void* stream) {
  Event start;
  Event stop;
  const auto time = [&](int runs) {
    graph.launch(stream);
    start.record(stream);
    for (int run = 0; run < runs; ++run) graph.launch(stream);
    stop.record(stream);
    return stop.microseconds_since(start) / runs;
  };
  const double began = now_seconds();
  const double once = time(1);
  const int runs = static_cast<int>(std::min(20.0, 0.1 * kBudgetMicroseconds / (1e6 * (now_seconds() - began) + 1)));
  return runs > 1 ? time(runs) : once;
}

std::vector<double> time_by_prefixes(const BoundSchedule& bound, const LaunchGraph& whole, double whole_time,
                                     const std::vector<int>& ends, void* stream) {
  std::vector<LaunchGraph> prefixes;  // The longest first, while the host gets ahead.
  for (auto end = ends.rbegin(); end != ends.rend(); ++end) prefixes.emplace_back(bound, 0, *end);
  std::vector<double> times = median_times(whole, prefixes, stream);
  std::ranges::reverse(times);
  const double event_cost = std::clamp(times.back() - whole_time, 0.0, times.front() / 2);
  std::adjacent_difference(times.begin(), times.end(), times.begin());
  times.front() -= event_cost;
  return times;
}

std::vector<double> time_by_events(const BoundSchedule& bound, const LaunchGraph& whole, double whole_time,
                                   const std::vector<int>& ends, void* stream) {
  std::vector<LaunchGraph> layers;
  for (std::size_t i = 0; i < ends.size(); ++i) layers.emplace_back(bound, i == 0 ? 0 : ends[i - 1], ends[i]);
  std::vector<double> times = median_times(whole, layers, stream);
  const double excess = std::max(0.0, std::accumulate(times.begin(), times.end(), 0.0) - whole_time);
  for (double& time : times) time -= excess / static_cast<double>(times.size());
  return times;
}

}  // namespace

std::vector<double> profile_layers(const BoundSchedule& bound, void* stream) {
  const std::vector<Step>& steps = bound.schedule.steps;
  const int count = static_cast<int>(steps.size());
  std::vector<double> shares(bound.loaded.plan.layer_count);
  if (count == 0) return shares;
  const std::vector<int> ends = layer_ends(bound.schedule);

  const LaunchGraph whole(bound, 0, count);
  const double whole_time = time_back_to_back(whole, stream);
  const auto layers = static_cast<double>(ends.size());
  const bool by_prefixes = whole_time < kLongLayerMicroseconds * layers &&
                           kFewestPrefixRounds * layers * whole_time / 2 < kBudgetMicroseconds;
  const std::vector<double> times =
      (by_prefixes ? time_by_prefixes : time_by_events)(bound, whole, whole_time, ends, stream);
  whole.launch(stream);
  synchronize(stream);
  for (std::size_t i = 0; i < ends.size(); ++i) shares[steps[ends[i] - 1].launch->layer] += std::max(0.0, times[i]);
  return shares;
}

}  // namespace ingot::cuda
