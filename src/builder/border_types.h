#pragma once

#include <map>
#include <string>

#include "graph/graph.h"
#include "ingot/options.h"

namespace ingot {

/// Gives the named inputs and outputs other types, with a Cast to or from the model's own.
void convert_borders(Graph& graph, NamedTensors& fixed_inputs, const std::map<std::string, DType>& types);

}  // namespace ingot
