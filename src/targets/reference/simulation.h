#pragma once

#include <vector>

#include "passes/fusion.h"

namespace ingot {

bool has_narrowed_values(const Graph& graph);

/// Fuses the graph as a GPU would, and clears `narrowed` wherever the GPU would not round: inside a fusion, and at the
/// graph's inputs and outputs. Returns the fusions.
std::vector<Fusion> narrow_as_on_gpu(Graph& graph);

}  // namespace ingot
