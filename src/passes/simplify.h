#pragma once

#include "graph/graph.h"

namespace ingot {

/// Target-neutral rewrites. The result is the portable graph that an engine stores.
void simplify(Graph& graph);

}  // namespace ingot
