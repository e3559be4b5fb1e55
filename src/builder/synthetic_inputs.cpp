#include "graph/interpreter.h"
#include "ingot/build.h"
#include "precision/synthetic.h"
#include "runtime/engine_state.h"
#include "runtime/input_shapes.h"

namespace ingot {

NamedTensors synthetic_inputs(const Engine& engine, const NamedShapes& shapes, std::uint64_t seed) {
  const EngineContents& contents = *engine.state().contents;
  const Graph& graph = *contents.graph;
  Bindings bindings;
  for (const auto& [name, dims] : shapes) {
    const std::size_t index = engine.state().inputs.index_of(name);
    check_input_shape(graph, index, dims);
    bind_symbols(graph.inputs()[index]->shape(), dims, bindings);
  }
  std::vector<Dims> all_shapes;
  for (const Value* input : graph.inputs()) {
    bind_symbols(input->shape(), contents.profiles.front().at(input->name).opt, bindings);
    const auto given = shapes.find(input->name);
    all_shapes.push_back(given != shapes.end() ? given->second : evaluate(input->shape(), bindings));
  }

  std::vector<Tensor> made = synthetic_inputs(graph, bind_input_shapes(graph, all_shapes, contents.profiles), seed);
  NamedTensors inputs;
  for (std::size_t i = 0; i < made.size(); ++i) inputs[graph.inputs()[i]->name] = std::move(made[i]);
  for (const auto& [name, values] : contents.fixed_inputs) inputs[name] = values.clone();
  return inputs;
}

}  // namespace ingot
