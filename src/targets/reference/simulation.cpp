#include "targets/reference/simulation.h"

#include "passes/gpu_fusion.h"

namespace ingot {

bool has_narrowed_values(const Graph& graph) {
  for (const Node& node : graph.nodes()) {
    for (const Values* values : {&node.inputs(), &node.outputs()}) {
      for (const Value* value : *values) {
        if (value->narrowed) return true;
      }
    }
  }
  return false;
}

std::vector<Fusion> narrow_as_on_gpu(Graph& graph) {
  const FusionPolicy policy = gpu_fusion_policy();
  split_normalizations(graph, policy.holds_rows);
  std::vector<Fusion> fusions = plan_fusions(graph, policy);
  std::vector<bool> in_memory(graph.value_id_limit());
  for (const Fusion& fusion : fusions) {
    for (const Value* output : fusion.outputs) in_memory[output->id()] = !output->is_graph_output();
  }
  for (Value* input : graph.inputs()) input->narrowed.reset();
  for (Node& node : graph.nodes()) {
    for (Value* output : node.outputs()) {
      if (!in_memory[output->id()]) output->narrowed.reset();
    }
  }
  return fusions;
}

}  // namespace ingot
