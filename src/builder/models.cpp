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

void refuse_to_overwrite(const Model& model, const BuildOptions& options) {
  for (const std::string& path : {options.dla.export_path, options.calibration_cache_output, options.timing_cache}) {
    struct stat written {};
    if (stat(path.c_str(), &written) != 0) continue;
    for (const std::string& file : model.files()) {
      struct stat read {};
      if (stat(file.c_str(), &read) != 0 || written.st_dev != read.st_dev || written.st_ino != read.st_ino) continue;
      throw error(ErrorCode::kInvalidArgument, "writing '{}' would destroy the model", path)
          .hint("choose another name");
    }
  }
}

}  // namespace

Engine build(const Model& model, const BuildOptions& options) {
  const std::string& path = model.state().path;
  refuse_to_overwrite(model, options);
  const auto import = [&](NamedTensors& fixed) {
    return onnx::import_graph(model, options.profiles, options.input_values, &fixed);
  };
  return build_engine(import, path.substr(path.rfind('/') + 1), options, {}, model.state().bytes.size());
}

Engine build(const std::string& model_path, const BuildOptions& options) {
  return build(Model::load(model_path), options);
}

// The importer stops at the first blocker. Only then is the model surveyed for all of them.
ModelReport inspect_model(const Model& model, const BuildOptions& options) {
  const WarningScope warnings;
  Graph graph;
  try {
    graph = onnx::import_graph(model, options.profiles, options.input_values);
  } catch (const Error& first) {
    onnx::ModelReport found = onnx::survey(model, options.profiles);
    ModelReport report{describe_ports(found.inputs), describe_ports(found.outputs), 0, found.weight_bytes,
                       std::move(found.operator_counts)};
    for (const auto& [op, count] : report.op_counts) report.node_count += count;
    for (const Error& blocker : found.blockers) report.blockers.emplace_back(blocker.what());
    if (report.blockers.empty()) report.blockers.emplace_back(first.what());
    if (found.unchecked_nodes > 0) {
      log_warning(
          "{} of the nodes could be checked only for their operator and opset: a blocker hides what they read, "
          "and the model's value_info does not declare it",
          found.unchecked_nodes);
    }
    return report;
  }
  return describe_model(std::move(graph), options);
}

ModelReport inspect_model(const std::string& model_path, const BuildOptions& options) {
  return inspect_model(Model::load(model_path), options);
}

}  // namespace ingot
