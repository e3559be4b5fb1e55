#include "trace.h"

#include <algorithm>
#include <future>
#include <numeric>
#include <thread>

#include "common/console.h"

namespace ingot::tools {
namespace {

void pause_for(double milliseconds) {
  if (milliseconds > 0) std::this_thread::sleep_for(std::chrono::duration<double, std::milli>(milliseconds));
}

void launch_in_turn(std::span<Lane> lanes, int iterations, double seconds, double idle_ms) {
  const double started = seconds_now();
  for (std::int64_t i = 0; i < iterations || seconds < 0 || seconds_now() - started < seconds; ++i) {
    for (Lane& lane : lanes) {
      if (seconds < 0) lane.forget_queries();  // An endless run reports nothing, and must not grow.
      lane.launch();
    }
    pause_for(idle_ms);
  }
}

std::vector<Query> run_lanes(std::span<Lane> lanes, const InferenceSettings& settings, int iterations, double seconds) {
  if (settings.thread_for_each_stream) {
    std::vector<std::future<void>> threads;
    for (Lane& lane : lanes) {
      threads.push_back(
          std::async(std::launch::async, launch_in_turn, std::span(&lane, 1), iterations, seconds, settings.idle_ms));
    }
    for (auto& thread : threads) thread.get();
  } else {
    launch_in_turn(lanes, iterations, seconds, settings.idle_ms);
  }
  std::vector<Query> queries;
  for (Lane& lane : lanes) {
    std::ranges::copy(lane.finish(), std::back_inserter(queries));
    lane.forget_queries();
  }
  std::ranges::sort(queries, {}, &Query::start);
  return queries;
}

}  // namespace

double median_of(const std::vector<double>& values) {
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

Trace trace_inferences(std::span<Lane> lanes, const InferenceSettings& settings) {
  pause_for(settings.sleep_ms);
  const double origin = seconds_now();
  for (Lane& lane : lanes) lane.start_clock(origin);
  Trace trace;
  trace.warm_up_count = run_lanes(lanes, settings, 0, settings.warm_up_ms / 1000).size();
  trace.warm_up_ms = 1000 * (seconds_now() - origin);
  trace.queries = run_lanes(lanes, settings, std::max(settings.iterations, 1), settings.duration_seconds);
  return trace;
}

LayerProfile profile_layers(Lane& lane, const InferenceSettings& settings) {
  LayerProfile profile{.runs = std::max(settings.iterations, 1)};
  std::vector<std::vector<double>> samples;
  for (int run = 0; run < profile.runs; ++run) {
    const std::vector<LayerTime> times = lane.profile();
    samples.resize(times.size());
    profile.layers.resize(times.size());
    for (std::size_t i = 0; i < times.size(); ++i) {
      profile.layers[i].name = times[i].name;
      samples[i].push_back(times[i].microseconds / 1000);
    }
  }
  double total_ms = 0;
  for (std::size_t i = 0; i < samples.size(); ++i) {
    LayerTrace& layer = profile.layers[i];
    std::ranges::sort(samples[i]);
    layer.total_ms = std::accumulate(samples[i].begin(), samples[i].end(), 0.0);
    layer.average_ms = layer.total_ms / profile.runs;
    layer.median_ms = median_of(samples[i]);
    total_ms += layer.total_ms;
  }
  for (LayerTrace& layer : profile.layers) layer.percent = total_ms > 0 ? 100 * layer.total_ms / total_ms : 0;
  return profile;
}

}  // namespace ingot::tools
