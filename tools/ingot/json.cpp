#include "json.h"

#include "common/json.h"

namespace ingot::tools {

static void to_json(Json& json, const LayerMeasurement& layer) {
  const auto known = [](double rate) { return rate > 0 ? Json(rate) : Json(); };
  json = {{"name", layer.name},
          {"device", layer.device},
          {"tactic", layer.tactic},
          {"arithmetic", to_string(layer.arithmetic)},
          {"microseconds", layer.microseconds},
          {"share", layer.share},
          {"tflop_per_s", known(layer.teraflops)},
          {"gb_per_s", known(layer.gigabytes_per_second)}};
}

std::string json_text(const Measurement& measurement) {
  const BenchmarkResult& times = measurement.times;
  Json json = {{"median_ms", times.median_ms},
               {"min_ms", times.min_ms},
               {"max_ms", times.max_ms},
               {"enqueue_ms", times.enqueue_ms},
               {"runs", times.samples_ms.size() * times.group_size},
               {"target", measurement.target},
               {"simulated", measurement.simulated},
               {"shapes", measurement.shapes},
               {"layer_count", measurement.layer_count},
               {"working_bytes", measurement.working_bytes}};
  if (!measurement.layers.empty()) json["layers"] = measurement.layers;
  return dumped(json);
}

std::string chrome_trace(const Measurement& measurement) {
  Json events = Json::array();
  int process = 0;
  double now = 0;
  // Only durations were measured, so each track lays its events end to end.
  const auto start_track = [&](const std::string& name) {
    events.push_back({{"ph", "M"}, {"pid", ++process}, {"name", "process_name"}, {"args", {{"name", name}}}});
    now = 0;
  };
  const auto add = [&](const std::string& name, double microseconds, const Json& details) {
    events.push_back({{"ph", "X"},
                      {"pid", process},
                      {"tid", 1},
                      {"name", name},
                      {"ts", now},
                      {"dur", microseconds},
                      {"args", details}});
    now += microseconds;
  };
  start_track("Layers, each timed by itself");
  for (const LayerMeasurement& layer : measurement.layers) add(layer.name, layer.microseconds, layer);
  start_track("Inferences, one from each timed group");
  for (const double milliseconds : measurement.times.samples_ms) add("inference", 1000 * milliseconds, Json::object());
  return dumped({{"traceEvents", events}});
}

}  // namespace ingot::tools
