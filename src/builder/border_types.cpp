#include "builder/border_types.h"

#include <algorithm>

#include "builder/graph_copy.h"
#include "graph/builder.h"

namespace ingot {
namespace {

void check_border_names(const Graph& graph, const std::map<std::string, DType>& types) {
  std::vector<std::string> names;
  for (const Value* input : graph.inputs()) names.push_back(input->name);
  names.insert(names.end(), graph.output_names().begin(), graph.output_names().end());
  for (const auto& [name, dtype] : types) {
    if (std::ranges::find(names, name) != names.end()) continue;
    throw error(ErrorCode::kInvalidArgument, "a type was given for '{}', which is no input or output", name)
        .hint(formatted("the model has '{}'", join(names, "', '")));
  }
}

}  // namespace

void convert_borders(Graph& graph, NamedTensors& fixed_inputs, const std::map<std::string, DType>& types) {
  if (types.empty()) return;
  check_border_names(graph, types);
  const auto type_of = [&](const std::string& name, const Value& value) {
    const auto found = types.find(name);
    return found != types.end() ? found->second : value.dtype();
  };

  GraphCopy copy;
  for (const Value* input : graph.inputs()) {
    Value* given = copy.graph().add_input(input->name, {type_of(input->name, *input), input->shape()});
    copy.substitute(*input, GraphBuilder(copy.graph(), nullptr, {input->name}).cast(given, input->dtype()));
    if (const auto fixed = fixed_inputs.find(input->name); fixed != fixed_inputs.end()) {
      fixed->second = fixed->second.converted(given->dtype());
    }
  }
  for (const Node& node : graph.nodes()) copy.add(node);
  for (std::size_t i = 0; i < graph.outputs().size(); ++i) {
    const std::string& name = graph.output_names()[i];
    const Value& output = *graph.outputs()[i];
    const DType dtype = type_of(name, output);
    if (is_float(output.dtype()) && !is_float(dtype)) {
      throw error(ErrorCode::kInvalidArgument, "output '{}' is {}, and as {} it would need a scale", name,
                  output.dtype(), dtype)
          .hint("end the model with a QuantizeLinear or a Cast");
    }
    copy.graph().add_output(name, GraphBuilder(copy.graph(), nullptr, {name}).cast(copy.of(output), dtype));
  }
  copy.graph().requirements = graph.requirements;
  graph = std::move(copy.graph());
}

}  // namespace ingot
