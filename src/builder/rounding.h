#pragma once

#include "graph/graph.h"

namespace ingot {

/// Whether any tensor, or any product's operand, is narrowed.
bool rounds_anything(const Graph& graph);
bool rounds_to_int8(const Graph& graph);

/// A copy without its precision choices, so that all of it is FP32.
Graph without_rounding(const Graph& graph);

}  // namespace ingot
