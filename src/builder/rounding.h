#pragma once

#include "graph/graph.h"

namespace ingot {

/// A copy without its precision choices, so that all of it is FP32.
Graph without_rounding(const Graph& graph);

}  // namespace ingot
