#pragma once

#include "builder/target_chain.h"
#include "engine/contents.h"

namespace ingot {

/// Places, partitions and compiles a graph. When a target fails, the nodes that it names, or else all of that stage,
/// move down the chain; without `options.fallback`, that throws.
TargetPlan plan_graph(const Graph& graph, const TargetChain& chain, const BuildOptions& options);

}  // namespace ingot
