#pragma once

#include <functional>

#include "graph/graph.h"

namespace ingot::dla {

/// Spells nodes that a DLA lacks with ones that it has. Nothing changes where `wanted` is false of the node, or where
/// `accepted` is false of a node that would do its work.
void rewrite_for_dla(Graph& graph, const std::function<bool(const Node&)>& wanted,
                     const std::function<bool(const Node&)>& accepted);

}  // namespace ingot::dla
