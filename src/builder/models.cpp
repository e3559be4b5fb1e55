// The functions of the public API that read ONNX.
#include <sys/stat.h>

#include "base/log.h"
#include "builder/pipeline.h"
#include "builder/placement.h"
#include "ingot/build.h"
#include "onnx/import.h"
#include "passes/simplify.h"
#include "runtime/reports.h"

namespace ingot {
namespace {

ModelReport describe_model(Graph graph, const BuildOptions& options) {
  simplify(graph);
  const std::vector<TargetChain> chains = make_target_chains(options.target, options);
  chains.front().front()->adapt(graph);
  ModelReport report{describe_inputs(graph), describe_outputs(graph), std::ssize(graph.nodes()), weight_bytes(graph)};
  for (const Node& node : graph.nodes()) ++report.op_counts[std::string(node.op().name())];
  for (const TargetChain& chain : chains) {
    for (const MovedNode& node : Placement(graph, chain).moved()) {
      report.moved.push_back(node);
      if (options.fallback || node.reason == kMovedOnRequest) continue;
      report.blockers.push_back(formatted("{} cannot run {} '{}': {}", node.from, node.op, node.name, node.reason));
    }
  }
  return report;
}

std::vector<TensorInfo> describe_ports(const std::vector<onnx::ModelReport::Port>& ports) {
  std::vector<TensorInfo> infos;
  for (const auto& [name, type] : ports) {
    infos.push_back(type ? describe_tensor(name, *type, false)
                         : TensorInfo{name, DType::kFloat32, {-1}, {"?"}, {{0}, {1}, {0}}});
  }
  return infos;
}

// The importer stops at the first blocker. Only then is the model surveyed for all of them.
ModelReport inspect(const Importer& import, const std::function<onnx::ModelReport()>& survey,
                    const BuildOptions& options) {
  const WarningScope warnings;
  Graph graph;
  try {
    NamedTensors fixed;
    graph = import(fixed);
  } catch (const Error& first) {
    onnx::ModelReport found = survey();
    ModelReport report{describe_ports(found.inputs), describe_ports(found.outputs), 0, found.weight_bytes,
                       std::move(found.operator_counts)};
    for (const auto& [op, count] : report.op_counts) report.node_count += count;
    for (const Error& blocker : found.blockers) report.blockers.emplace_back(blocker.what());
    if (report.blockers.empty()) report.blockers.emplace_back(first.what());
    return report;
  }
  return describe_model(std::move(graph), options);
}

// Zero if it cannot be told. The importer then says why.
std::uint64_t size_of_file(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? status.st_size : 0;
}

Importer file_importer(const std::string& path, const BuildOptions& options) {
  return [&](NamedTensors& fixed) { return onnx::import_file(path, options.profiles, options.input_values, &fixed); };
}

Importer bytes_importer(std::string_view model, const std::string& folder, const BuildOptions& options) {
  return [&, model](NamedTensors& fixed) {
    return onnx::import_bytes(model, folder, options.profiles, options.input_values, &fixed);
  };
}

}  // namespace

Engine build(const std::string& model_path, const BuildOptions& options) {
  return build_engine(file_importer(model_path, options), model_path.substr(model_path.rfind('/') + 1), options, {},
                      size_of_file(model_path));
}

Engine build_from_bytes(std::string_view model, const BuildOptions& options, const std::string& folder) {
  return build_engine(bytes_importer(model, folder, options), {}, options, {}, model.size());
}

ModelReport inspect_model(const std::string& model_path, const BuildOptions& options) {
  const auto survey = [&] { return onnx::inspect_file(model_path, options.profiles); };
  return inspect(file_importer(model_path, options), survey, options);
}

ModelReport inspect_model_bytes(std::string_view model, const BuildOptions& options, const std::string& folder) {
  const auto survey = [&] { return onnx::inspect_bytes(model, folder, options.profiles); };
  return inspect(bytes_importer(model, folder, options), survey, options);
}

}  // namespace ingot
