#include "exports.h"

#include <cctype>
#include <set>

#include "common/files.h"
#include "common/json.h"
#include "common/text.h"

namespace ingot::tools {
namespace {

void write_json(const std::string& path, const Json& json) { write_file(path, {dumped(json)}); }

std::string trtexec_type_name(DType dtype) {
  if (dtype == DType::kBfloat16) return "bf16";
  return is_float(dtype) ? fmt::format("fp{}", 8 * size_of(dtype)) : to_string(dtype);
}

Json layer_details(const StageReport& stage, const LayerReport& layer) {
  Json outputs = Json::array();
  for (const std::string& name : layer.outputs) outputs.push_back({{"Name", name}});
  std::string nodes;
  for (const std::string& origin : layer.origins) nodes += fmt::format("[ONNX Layer: {}]", origin);
  return {{"Name", layer.name},
          {"LayerType", stage.device},
          {"Outputs", outputs},
          {"Precision", trtexec_type_name(layer.arithmetic)},
          {"TacticName", layer.tactics.empty() ? "" : layer.tactics[0].name},
          {"Metadata", nodes}};
}

}  // namespace

void export_times(const std::string& path, const Trace& trace) {
  Json rows = Json::array();
  for (const Query& query : trace.queries) {
    const double uploaded = query.start + query.upload, computed = uploaded + query.compute;
    rows.push_back({{"startEnqMs", query.enqueue_start},
                    {"endEnqMs", query.enqueue_end},
                    {"startH2dMs", query.start},
                    {"endH2dMs", uploaded},
                    {"startComputeMs", uploaded},
                    {"endComputeMs", computed},
                    {"startD2hMs", computed},
                    {"endD2hMs", query.end()},
                    {"h2dMs", query.upload},
                    {"computeMs", query.compute},
                    {"d2hMs", query.download},
                    {"latencyMs", query.latency()}});
  }
  write_json(path, rows);
}

void export_profile(const std::string& path, const LayerProfile& profile) {
  Json rows = Json::array();
  rows.push_back({{"count", profile.runs}});
  for (const LayerTrace& layer : profile.layers) {
    rows.push_back({{"name", layer.name},
                    {"timeMs", layer.total_ms},
                    {"averageMs", layer.average_ms},
                    {"medianMs", layer.median_ms},
                    {"percentage", layer.percent}});
  }
  write_json(path, rows);
}

void export_outputs(const std::string& path, const Engine& engine, const NamedTensors& outputs) {
  Json rows = Json::array();
  for (const TensorInfo& output : engine.outputs()) {
    const Tensor& tensor = outputs.at(output.name);
    Json values = Json::array();
    for (std::int64_t i = 0; i < tensor.size(); ++i) {
      values.push_back(is_float(tensor.dtype()) ? Json(tensor.number_at(i)) : Json(tensor.integer_at(i)));
    }
    rows.push_back({{"name", output.name}, {"dimensions", dims_text(tensor.dims())}, {"values", std::move(values)}});
  }
  write_json(path, rows);
}

void export_layers(const std::string& path, const Engine& engine, const PlanReport& plan, bool detailed) {
  Json layers = Json::array(), bindings = Json::array();
  for (const StageReport& stage : plan.stages) {
    for (const LayerReport& layer : stage.layers)
      layers.push_back(detailed ? layer_details(stage, layer) : Json(layer.name));
  }
  for (const TensorInfo& input : engine.inputs()) bindings.push_back(input.name);
  for (const TensorInfo& output : engine.outputs()) bindings.push_back(output.name);
  write_json(path, {{"Layers", layers}, {"Bindings", bindings}});
}

void export_raw_bindings(const NamedTensors& tensors, const std::string& role) {
  std::set<std::string> stems;
  for (const auto& [name, tensor] : tensors) {
    std::string stem;  // A model's name must not choose the folder.
    for (const unsigned char c : name.substr(0, 128)) stem += std::isalnum(c) || c == '-' ? static_cast<char>(c) : '_';
    while (!stems.insert(stem).second) stem += '_';
    std::string path = stem + "." + role;
    for (const std::int64_t extent : tensor.dims()) path += fmt::format(".{}", extent);
    write_file(fmt::format("{}.{}.raw", path, trtexec_type_name(tensor.dtype())),
               {{static_cast<const char*>(tensor.data()), tensor.bytes()}});
  }
}

}  // namespace ingot::tools
