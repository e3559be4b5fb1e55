#pragma once

#include "graph/graph.h"

namespace ingot::dla {

/// Adds the roundings of a DLA to a piece, as nodes, so that they hold on any target: to float16 or int8 at its borders
/// and after each layer, and onto one int8 scale where a layer needs its tensors to share one. With `round_weights`,
/// float16 weights are rounded too, for a target that would otherwise multiply them in float32.
void apply_number_rules(Graph& piece, bool round_weights);

}  // namespace ingot::dla
