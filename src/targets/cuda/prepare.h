#pragma once

#include "graph/graph.h"
#include "targets/cuda/gpu.h"

namespace ingot::cuda {

/// Rewrites the nodes that have no fast kernel of their own into ones that do.
void prepare(Graph& graph, const Gpu& gpu);

}  // namespace ingot::cuda
