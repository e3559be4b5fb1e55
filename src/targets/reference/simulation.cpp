#include "targets/reference/simulation.h"

#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/ops/resize.h"
#include "graph/ops/window.h"

namespace ingot {
namespace {

bool fuses_stores_on_gpu(const Node& anchor) {
  return anchor.as<Conv>() != nullptr || anchor.as<Attention>() != nullptr || anchor.as<MatMul>() != nullptr ||
         anchor.as<Pool>() != nullptr || anchor.as<Resize>() != nullptr || anchor.as<Gather>() != nullptr ||
         anchor.as<Pad>() != nullptr;
}

bool fuses_loads_on_gpu(const Node& anchor, int /*operand*/) {
  return anchor.as<Pool>() != nullptr || anchor.as<Pad>() != nullptr || anchor.as<Gather>() != nullptr;
}

bool holds_rows_on_gpu(const Node&) { return true; }

}  // namespace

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
  split_normalizations(graph, holds_rows_on_gpu);
  std::vector<Fusion> fusions = plan_fusions(graph, {fuses_stores_on_gpu, fuses_loads_on_gpu, holds_rows_on_gpu});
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
