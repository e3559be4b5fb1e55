#include "common/report_json.h"

#include "common/json.h"
#include "common/text.h"

namespace ingot {

using tools::Json;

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
  json = {{"device", stage.device},
          {"architecture", stage.architecture},
          {"layers", stage.layers},
          {"simulates", stage.simulates},
          {"simulated_nodes", stage.simulated_nodes}};
}

static void to_json(Json& json, const MovedNode& node) {
  json = {{"name", node.name}, {"op", node.op}, {"from", node.from}, {"to", node.to}, {"reason", node.reason}};
}

static void to_json(Json& json, const PlanReport& plan) {
  json = {{"target", plan.target}, {"stages", plan.stages}, {"moved", plan.moved}, {"summary", plan.summary}};
}

static void to_json(Json& json, const PrecisionReport::OutputError& output) {
  json = {{"name", output.name}, {"error", output.error}};
}

static void to_json(Json& json, const PrecisionReport::Repair& repair) {
  json = {{"name", repair.name}, {"action", repair.action}, {"reason", repair.reason}};
}

static void to_json(Json& json, const PrecisionReport::Range& range) {
  json = {{"name", range.name}, {"peak", range.peak}, {"dtype", to_string(range.dtype)}, {"scale", range.scale}};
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
          {"summary", report.summary},
          {"ranges", report.ranges}};
}

static void to_json(Json& json, const Comparison::Output& output) {
  json = {{"name", output.name}, {"error", output.error}};
}

static void to_json(Json& json, const Comparison::Layer& layer) {
  json = {{"name", layer.name}, {"tensor", layer.tensor}, {"storage", layer.storage}, {"error", layer.error}};
}

static void to_json(Json& json, const Dataflow::Buffer& buffer) {
  json = {{"name", buffer.name},   {"dtype", to_string(buffer.dtype)},
          {"dims", buffer.dims},   {"bytes", buffer.bytes},
          {"stage", buffer.stage}, {"arena_offset", buffer.arena_offset ? Json(*buffer.arena_offset) : Json()}};
}

static void to_json(Json& json, const Dataflow::Layer& layer) {
  json = {{"reads", layer.reads},
          {"writes", layer.writes},
          {"sources", layer.sources},
          {"inputs", layer.inputs},
          {"outputs", layer.outputs}};
}

static void to_json(Json& json, const Dataflow::Stage& stage) {
  json = {{"arena_bytes", stage.arena_bytes}, {"items", stage.items}};
}

static void to_json(Json& json, const Dataflow::Transfer& transfer) {
  json = {{"name", transfer.name}, {"bytes", transfer.bytes}, {"from", transfer.from}, {"to", transfer.to}};
}

namespace tools {

std::string json_text(const Engine& engine) { return json_text(engine, engine.report().plans); }

std::string json_text(const Engine& engine, const std::vector<PlanReport>& plans) {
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
                 {"plans", plans}});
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

std::string json_text(const Comparison& comparison) {
  const auto& first_wrong = comparison.first_wrong_layer;
  return dumped({{"passed", comparison.passed},
                 {"target", comparison.target},
                 {"tolerance", comparison.tolerance},
                 {"samples", comparison.samples},
                 {"worst_sample", comparison.worst_sample},
                 {"synthetic", comparison.synthetic},
                 {"simulated", comparison.simulated},
                 {"different_model", comparison.different_model},
                 {"outputs", comparison.outputs},
                 {"layers", comparison.layers},
                 {"first_wrong_layer", first_wrong ? Json(*first_wrong) : Json()}});
}

std::string json_text(const Dataflow& flow) {
  return dumped(
      {{"buffers", flow.buffers}, {"layers", flow.layers}, {"stages", flow.stages}, {"transfers", flow.transfers}});
}

std::string json_string(const std::string& text) { return dumped(text); }

}  // namespace tools
}  // namespace ingot
