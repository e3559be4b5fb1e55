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
               {"shapes", measurement.shapes},
               {"layer_count", measurement.layer_count},
               {"working_bytes", measurement.working_bytes}};
  if (!measurement.layers.empty()) json["layers"] = measurement.layers;
  return dumped(json);
}

}  // namespace ingot::tools
