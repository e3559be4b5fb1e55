#pragma once

#include <functional>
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

/// While it lives, reference stages on this thread call `poll` before each node, and it may throw. They can take many
/// seconds, which is too long to ignore a user who cancels.
class InterruptionScope {
 public:
  using Poll = std::function<void(std::size_t nodes_done, std::size_t node_count)>;
  explicit InterruptionScope(Poll poll);
  InterruptionScope(const InterruptionScope&) = delete;
  InterruptionScope& operator=(const InterruptionScope&) = delete;
  ~InterruptionScope();

 private:
  Poll poll_;
  const Poll* outer_;
};

}  // namespace ingot::reference
