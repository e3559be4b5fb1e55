#include "exports.h"

#include <cctype>
#include <set>

#include "common/files.h"
#include "common/json.h"
#include "common/text.h"
#include "shared/layer_information.h"

namespace ingot::tools {
namespace {

void write_json(const std::string& path, const Json& json) { write_file(path, {dumped(json)}); }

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

void export_raw_bindings(const NamedTensors& tensors, const std::string& role) {
  std::set<std::string> stems;
  for (const auto& [name, tensor] : tensors) {
    std::string stem;  // A model's name must not choose the folder.
    for (const unsigned char c : name.substr(0, 128)) stem += std::isalnum(c) || c == '-' ? static_cast<char>(c) : '_';
    while (!stems.insert(stem).second) stem += '_';
    std::string path = stem + "." + role;
    for (const std::int64_t extent : tensor.dims()) path += fmt::format(".{}", extent);
    write_file(fmt::format("{}.{}.raw", path, compat::trtexec_type_name(tensor.dtype())),
               {{static_cast<const char*>(tensor.data()), tensor.bytes()}});
  }
}

}  // namespace ingot::tools
