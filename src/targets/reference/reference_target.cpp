#include "graph/ops/matmul.h"
#include "graph/ops/window.h"
#include "graph/origins.h"
#include "passes/fusion.h"
#include "runtime/reference_stage.h"
#include "targets/reference/simulation.h"
#include "targets/target.h"

namespace ingot {
namespace {

Extent count_operations(const Node& node) {
  if (node.outputs().empty()) return 0;
  Extent results = element_count(node.output()->shape());
  if (node.as<MatMul>() != nullptr) return 2 * results * node.input(0)->shape().back();
  if (node.as<Conv>() != nullptr || node.as<ConvTranspose>() != nullptr) {
    const Shape& weights = node.input(1)->shape();
    const Extent positions = node.as<Conv>() != nullptr ? results : element_count(node.input(0)->shape());
    return 2 * positions * element_count(Shape(weights.begin() + 1, weights.end()));
  }
  if (node.as<Attention>() != nullptr) {
    return 2 * (element_count(node.input(0)->shape()) + results) * node.input(1)->shape()[2];
  }
  return results;
}

LayerRecord record_layer(const Fusion& fusion) {
  LayerRecord layer;
  layer.origins = origins_of(fusion.nodes);
  for (const Node* node : fusion.nodes) layer.operations += count_operations(*node);
  for (const Values* values : {&fusion.inputs, &fusion.outputs}) {
    for (const Value* value : *values) layer.bytes += element_count(value->shape()) * size_of(value->storage().dtype);
  }
  for (const Value* output : fusion.outputs) layer.outputs.push_back(output->name);

  const Node& main = fusion.anchor != nullptr ? *fusion.anchor : *fusion.nodes.back();
  layer.tactics.push_back({formatted("reference_{}", main.op().name())});
  if (!main.narrowed_operands.empty()) {
    layer.arithmetic = main.narrowed_operands.front().dtype;
  } else if (!main.outputs().empty()) {
    layer.arithmetic = main.output()->dtype();
  }
  return layer;
}

std::vector<Fusion> one_fusion_for_each_node(Graph& graph) {
  std::vector<Fusion> fusions;
  for (Node& node : graph.nodes()) {
    fusions.push_back({Fusion::Kind::kAnchored, &node, {&node}, node.inputs(), node.outputs()});
  }
  return fusions;
}

class ReferenceTarget : public Target {
 public:
  std::string name() const override { return "reference"; }
  std::optional<std::string> refusal(const Node&) const override { return std::nullopt; }

  CompiledStage compile(Graph graph, const BuildOptions&) const override {
    // As the last resort, it leans on no pass unless there is rounding to place.
    const std::vector<Fusion> fusions =
        has_narrowed_values(graph) ? narrow_as_on_gpu(graph) : one_fusion_for_each_node(graph);
    CompiledStage stage{"reference"};
    std::vector<int> layer_by_id(graph.node_id_limit());
    for (const Fusion& fusion : fusions) {
      for (const Node* node : fusion.nodes) layer_by_id[node->id()] = static_cast<int>(stage.layers.size());
      stage.layers.push_back(record_layer(fusion));
    }
    reference::Plan plan;
    for (const Node& node : graph.nodes()) plan.layer_of_node.push_back(layer_by_id[node.id()]);
    plan.graph = std::make_shared<Graph>(std::move(graph));
    stage.plan = to_datum(plan);
    return stage;
  }
};

}  // namespace

std::unique_ptr<Target> make_reference_target() { return std::make_unique<ReferenceTarget>(); }

}  // namespace ingot
