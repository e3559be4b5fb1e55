#include "runtime/reports.h"

#include <map>

#include "engine/symbols.h"
#include "runtime/input_shapes.h"

namespace ingot {
namespace {

LayerReport describe_layer(const LayerRecord& record) {
  LayerReport layer{join(record.origins.empty() ? record.outputs : record.origins, " + "),
                    record.origins,
                    record.outputs,
                    {},
                    record.arithmetic,
                    static_cast<double>(record.operations.typical()),
                    static_cast<double>(record.bytes.typical())};
  for (const TacticRecord& tactic : record.tactics) {
    layer.tactics.push_back({tactic.name, tactic.microseconds, tactic.measured});
  }
  return layer;
}

}  // namespace

TensorInfo describe_tensor(const std::string& name, const TensorType& type, bool data_dependent) {
  TensorInfo info{name, type.dtype, known_dims(type.shape), {}, range_of(type.shape), data_dependent};
  for (const Extent& extent : type.shape) info.shape.push_back(to_string(extent));
  return info;
}

std::vector<TensorInfo> describe_inputs(const Graph& graph) {
  std::vector<TensorInfo> infos;
  for (const Value* input : graph.inputs()) infos.push_back(describe_tensor(input->name, input->type(), false));
  return infos;
}

std::vector<TensorInfo> describe_outputs(const Graph& graph) {
  const SymbolNames given = input_symbols(graph);
  std::vector<TensorInfo> infos;
  for (const Value* output : graph.outputs()) {
    const std::string& name = graph.output_names()[infos.size()];
    infos.push_back(describe_tensor(name, output->type(), !uses_only(output->shape(), given)));
  }
  return infos;
}

PlanReport describe_plan(const TargetPlan& plan) {
  PlanReport report{plan.target, {}, plan.moved};
  for (const PlacedStage& placed : plan.stages) {
    StageReport stage{placed.compiled.device, placed.compiled.architecture, {}};
    for (const LayerRecord& layer : placed.compiled.layers) stage.layers.push_back(describe_layer(layer));
    report.stages.push_back(std::move(stage));
  }
  return report;
}

EngineReport describe_engine(const EngineContents& contents) {
  EngineReport report{contents.format_version,
                      contents.built_by,
                      contents.model,
                      std::ssize(contents.graph->nodes()),
                      weight_bytes(*contents.graph),
                      {},
                      contents.precision};
  for (const TargetPlan& plan : contents.plans) report.plans.push_back(describe_plan(plan));
  return report;
}

std::uint64_t weight_bytes(const Graph& graph) {
  std::map<const void*, std::uint64_t> sizes;
  for (const Node& node : graph.nodes()) {
    for (const Value* input : node.inputs()) {
      if (const Tensor* constant = input->constant()) sizes[constant->data()] = constant->bytes();
    }
  }
  std::uint64_t total = 0;
  for (const auto& [data, bytes] : sizes) total += bytes;
  return total;
}

}  // namespace ingot
