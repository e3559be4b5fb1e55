#pragma once

#include "graph/graph.h"

namespace ingot::cpu {

/// If the items of the batch never meet, and one item's activations outweigh the weights, replaces the graph by the one
/// for a single item and returns the batch size. Activations then stay cached from layer to layer, and threads that
/// take whole items never wait for each other. Otherwise it returns 1.
Extent split_into_items(Graph& graph);

}  // namespace ingot::cpu
