#include "json.h"

#include <nlohmann/json.hpp>

#include "common/text.h"

namespace ingot {

using Json = nlohmann::ordered_json;

// The library finds these by the namespace of their argument.

static void to_json(Json& json, const TensorInfo& tensor) {
  json = {{"name", tensor.name},     {"dtype", to_string(tensor.dtype)},
          {"shape", tensor.shape},   {"dims", tensor.dims},
          {"min", tensor.range.min}, {"opt", tensor.range.opt},
          {"max", tensor.range.max}, {"data_dependent", tensor.data_dependent}};
}

static void to_json(Json& json, const TacticReport& tactic) {
  json = {{"name", tactic.name}, {"microseconds", tactic.microseconds}, {"measured", tactic.measured}};
}

static void to_json(Json& json, const LayerReport& layer) {
  json = {{"name", layer.name},       {"origins", layer.origins},
          {"outputs", layer.outputs}, {"arithmetic", to_string(layer.arithmetic)},
          {"bytes", layer.bytes},     {"operations", layer.operations},
          {"tactics", layer.tactics}};
}

static void to_json(Json& json, const StageReport& stage) {
  json = {{"device", stage.device}, {"architecture", stage.architecture}, {"layers", stage.layers}};
}

static void to_json(Json& json, const MovedNode& node) {
  json = {{"name", node.name}, {"op", node.op}, {"from", node.from}, {"to", node.to}, {"reason", node.reason}};
}

static void to_json(Json& json, const PlanReport& plan) {
  json = {{"target", plan.target}, {"stages", plan.stages}, {"moved", plan.moved}};
}

static void to_json(Json& json, const PrecisionReport::OutputError& output) {
  json = {{"name", output.name}, {"error", output.error}};
}

static void to_json(Json& json, const PrecisionReport::Repair& repair) {
  json = {{"name", repair.name}, {"action", repair.action}, {"reason", repair.reason}};
}

static void to_json(Json& json, const PrecisionReport& report) {
  json = {{"requested", tools::precision_text(report.requested)},
          {"tolerance", report.tolerance},
          {"samples", report.samples},
          {"synthetic", report.synthetic},
          {"simulated", report.simulated},
          {"uncalibrated", report.uncalibrated},
          {"work_share", report.work_share},
          {"errors", report.errors},
          {"repairs", report.repairs},
          {"summary", report.summary}};
}

namespace tools {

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

// A model's names need not be valid UTF-8.
static std::string dumped(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"; }

std::string json_text(const Engine& engine) {
  const EngineReport report = engine.report();
  return dumped({{"kind", "engine"},
                 {"format_version", report.format_version},
                 {"built_by", report.built_by},
                 {"model", report.model},
                 {"node_count", report.node_count},
                 {"weight_bytes", report.weight_bytes},
                 {"inputs", engine.inputs()},
                 {"outputs", engine.outputs()},
                 {"metadata", engine.metadata()},
                 {"precision", report.precision},
                 {"plans", report.plans}});
}

std::string json_text(const ModelReport& report) {
  return dumped({{"kind", "model"},
                 {"node_count", report.node_count},
                 {"weight_bytes", report.weight_bytes},
                 {"inputs", report.inputs},
                 {"outputs", report.outputs},
                 {"op_counts", report.op_counts},
                 {"blockers", report.blockers},
                 {"moved", report.moved}});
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

}  // namespace tools
}  // namespace ingot
