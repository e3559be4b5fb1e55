#pragma once

#include <memory>
#include <vector>

#include "graph/graph.h"
#include "runtime/executor.h"

namespace ingot::reference {

/// A graph to evaluate node by node. Every value that is still narrowed in it is rounded as soon as it is made.
struct Plan {
  std::shared_ptr<Graph> graph;
  std::vector<int> layer_of_node;  ///< In the order of the nodes.

  static constexpr auto fields() {
    return std::tuple{Field{"graph", &Plan::graph}, Field{"layer_of_node", &Plan::layer_of_node}};
  }
};

std::unique_ptr<LoadedStage> load_stage(Plan plan);

}  // namespace ingot::reference
