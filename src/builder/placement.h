#pragma once

#include <string>
#include <vector>

#include "builder/target_chain.h"
#include "ingot/report.h"

namespace ingot {

/// Which target of a chain each node is on, and why it is not on an earlier one. The graph must not change meanwhile.
class Placement {
 public:
  /// Each node goes to the first target that accepts it.
  Placement(const Graph& graph, const TargetChain& chain);

  const Graph& graph() const { return graph_; }
  const TargetChain& chain() const { return chain_; }
  /// An index into the chain.
  int target_of(const Node& node) const { return places_[node.id()].target; }
  /// Hands the node to the next target that accepts it.
  void move_on(const Node& node, const std::string& reason);

  std::vector<MovedNode> moved() const;

 private:
  struct Place {
    int target = 0;
    std::string reason;  // Why it left the first target.
  };

  void settle(const Node& node);

  const Graph& graph_;
  const TargetChain& chain_;
  std::vector<Place> places_;
};

/// Throws if any node moved, and lists them all.
void refuse_fallback(std::vector<MovedNode> moved);

/// One warning, with a line for each reason.
void log_moved(std::vector<MovedNode> moved);

}  // namespace ingot
