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

std::vector<std::string> summarize_dla_pieces(const TargetPlan& plan) {
  std::vector<std::string> lines;
  double on_dla = 0;
  double in_all = 0;
  int pieces = 0;
  for (const PlacedStage& placed : plan.stages) {
    const std::optional<SimulatedPiece>& piece = placed.compiled.simulated;
    for (const LayerRecord& layer : placed.compiled.layers) {
      in_all += static_cast<double>(layer.operations.typical());
      if (piece) on_dla += static_cast<double>(layer.operations.typical());
    }
    if (!piece) continue;
    lines.push_back(
        formatted("DLA piece {}: {} nodes, simulated on {}", ++pieces, piece->nodes.size(), placed.compiled.device));
    for (const std::string& note : piece->notes) lines.push_back("  " + note);
  }
  lines.insert(lines.begin(),
               formatted("{:.1f}% of the arithmetic is on {}, in {} {}", in_all > 0 ? 100 * on_dla / in_all : 0.0,
                         plan.target, pieces, pieces == 1 ? "piece" : "pieces"));
  return lines;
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

StageReport describe_stage(const CompiledStage& compiled) {
  StageReport stage{compiled.device, compiled.architecture, {}};
  for (const LayerRecord& layer : compiled.layers) stage.layers.push_back(describe_layer(layer));
  if (compiled.simulated) {
    stage.simulates = compiled.simulated->device;
    stage.simulated_nodes = compiled.simulated->nodes;
    // Profiles show these names beside times, which nobody must take for the DLA's.
    for (LayerReport& layer : stage.layers) layer.name = "(simulated DLA) " + layer.name;
  }
  return stage;
}

PlanReport describe_plan(const TargetPlan& plan) {
  PlanReport report{plan.target, {}, plan.moved};
  for (const PlacedStage& placed : plan.stages) report.stages.push_back(describe_stage(placed.compiled));
  if (plan.target.starts_with("dla:")) report.summary = summarize_dla_pieces(plan);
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
