#include "targets/target.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/log.h"
#include "graph/ops/control.h"
#include "graph/ops/dynamic.h"
#include "graph/ops/reduce.h"
#include "graph/origins.h"
#include "targets/cpu/anchors.h"
#include "targets/cpu/items.h"
#include "targets/cpu/programs.h"
#include "targets/cpu/support.h"
#include "targets/cpu/tuner.h"

namespace ingot {
namespace cpu {
namespace {

Fusion fusion_of_one(Node* node) {
  Fusion fusion{Fusion::Kind::kAnchored, node, {node}, node->inputs(), node->outputs()};
  if (node->outputs().empty()) return fusion;
  const bool reduces = node->as<Reduce>() != nullptr;
  fusion.shape = (reduces ? node->input(0) : node->output())->shape();
  if (reduces || node->as<Pointwise>() != nullptr || node->as<Cast>() != nullptr) fusion.anchor = nullptr;
  return fusion;
}

/// The shared fusions, except that one with a node that has no kernel falls apart into single nodes.
std::vector<Fusion> fusions_of(Graph& graph) {
  const auto always = [](const Node& /*node*/) { return true; };
  split_normalizations(graph, always);
  std::vector<Fusion> fusions;
  for (Fusion& fusion : plan_fusions(graph, {.fuses_stores = has_epilogue, .holds_rows = always})) {
    if (std::ranges::all_of(fusion.nodes, [](const Node* node) { return has_kernel(*node); })) {
      fusions.push_back(std::move(fusion));
    } else {
      for (Node* node : fusion.nodes) fusions.push_back(fusion_of_one(node));
    }
  }
  return fusions;
}

void lower(Planner& planner, const Fusion& fusion) {
  if (!has_kernel(*fusion.nodes.front())) return lower_by_reference(planner, *fusion.nodes.front());
  if (fusion.anchor == nullptr) return lower_elementwise(planner, fusion);
  if (!lower_movement(planner, *fusion.anchor)) lower_arithmetic(planner, fusion);
}

LayerRecord layer_of(Planner& planner, const std::vector<Node*>& nodes, const Values& inputs, const Values& outputs) {
  LayerRecord layer;
  layer.origins = origins_of(nodes);
  for (const Node* node : nodes) {
    if (multiplies_int8(*node)) layer.arithmetic = DType::kInt8;
    if (!has_kernel(*node) && !node->inputs().empty()) layer.arithmetic = node->inputs().back()->dtype();
  }
  for (const Value* output : outputs) layer.outputs.push_back(output->name);
  for (const Values* values : {&inputs, &outputs}) {
    for (const Value* value : *values)
      layer.bytes += element_count(value->shape()) * size_of(planner.find(value).dtype);
  }
  return layer;
}

/// Gives each layer its steps' work and tactics. Chained steps take turns, so their layers become one.
std::vector<LayerRecord> completed_layers(Plan& plan, const std::vector<LayerRecord>& planned,
                                          const std::vector<std::vector<TacticRecord>>& tactics) {
  std::vector<LayerRecord> layers;
  for (int i = 0, previous = -1; i < std::ssize(plan.steps); ++i) {
    Step& step = plan.steps[i];
    const bool continues = i > 0 && plan.steps[i - 1].chained;
    if (continues) {
      add_origins(layers.back().origins, planned[step.layer].origins);
      layers.back().outputs = planned[step.layer].outputs;
      layers.back().bytes += (planned[step.layer].bytes - 2 * plan.buffers[step.inputs[0].buffer].bytes) * plan.items;
      if (planned[step.layer].arithmetic == DType::kInt8) layers.back().arithmetic = DType::kInt8;
    } else if (step.layer != previous) {
      layers.push_back(planned[step.layer]);
      layers.back().bytes *= plan.items;
    }
    previous = std::exchange(step.layer, static_cast<int>(layers.size()) - 1);

    LayerRecord& layer = layers.back();
    layer.operations += operations_of(step) * plan.items;
    std::vector<TacticRecord> records = tactics[i];
    for (TacticRecord& record : records) {
      record.microseconds *= static_cast<double>(plan.items.typical());
      if (layer.tactics.empty()) continue;
      const TacticRecord& before = layer.tactics.front();
      const bool repeats = !continues && before.name.ends_with(record.name);
      record.name = repeats ? before.name : before.name + (continues ? "|" : "+") + record.name;
      record.microseconds += before.microseconds;
      record.measured = record.measured && before.measured;
    }
    layer.tactics = std::move(records);
  }
  plan.layer_count = static_cast<int>(layers.size());
  return layers;
}

void report_departures(const Graph& graph) {
  std::set<std::string_view> plain_operators;
  bool wants_16_bits = false;
  for (const Node& node : graph.nodes()) {
    if (!has_kernel(node)) plain_operators.insert(node.op().name());
    for (const Storage& storage : node.narrowed_operands) wants_16_bits |= size_of(storage.dtype) == 2;
  }
  if (wants_16_bits) log_info_once("the CPU kernels have no 16-bit arithmetic, so those layers compute in FP32");
  if (!plain_operators.empty()) {
    log_verbose("on the CPU, reference loops run nodes of these kinds: {}", join(plain_operators));
  }
}

class CpuTarget final : public Target {
 public:
  std::string name() const override { return "cpu"; }

  std::optional<std::string> refusal(const Node& node) const override {
    if (node.as<If>() != nullptr || node.as<Loop>() != nullptr) return "the CPU plan has no branches or loops";
    // Memory is laid out before a stage runs, so every extent must be known by then.
    if (finds_extents(node.op())) return "the size of its result depends on the data";
    return std::nullopt;
  }

  CompiledStage compile(Graph graph, const BuildOptions& options) const override {
    report_departures(graph);
    const Extent items = split_into_items(graph);
    const std::vector<Fusion> fusions = fusions_of(graph);
    Planner planner(graph);
    Plan& plan = planner.plan;
    plan.items = items;

    std::vector<LayerRecord> layers;
    for (const Fusion& fusion : fusions) {
      lower(planner, fusion);
      layers.push_back(layer_of(planner, fusion.nodes, fusion.inputs, fusion.outputs));
      ++plan.layer_count;
    }
    planner.deliver_outputs();
    layers.push_back(layer_of(planner, {}, graph.outputs(), graph.outputs()));

    const std::vector<std::vector<TacticRecord>> tactics = choose_tactics(plan, options);
    chain_steps(plan);
    layers = completed_layers(plan, layers, tactics);
    return {"cpu", "", to_datum(plan), std::move(layers)};
  }
};

}  // namespace
}  // namespace cpu

std::unique_ptr<Target> make_cpu_target() { return std::make_unique<cpu::CpuTarget>(); }

}  // namespace ingot
