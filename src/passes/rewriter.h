#pragma once

#include <functional>
#include <list>
#include <string_view>
#include <vector>

#include "graph/builder.h"
#include "passes/simplify.h"

namespace ingot::passes {

/// Proposes a value to stand for the result of `node`, or null. It may add nodes, which go ahead of `node` and are
/// taken back if they are not needed. It changes nothing else, and it looks at a bounded part of the graph.
struct Rule {
  std::string_view name;
  Value* (*propose)(const Node& node, GraphBuilder& build);
};
using Rules = std::vector<Rule>;

/// The one place where the graph is edited. It checks each proposal, hands on names and origins, and drops dead nodes
/// at once, so that rules can trust the counts of uses.
class Rewriter {
 public:
  using Position = std::list<Node>::iterator;
  /// Gives the new values, or none.
  using Proposal = std::function<Values(GraphBuilder& build)>;

  Rewriter(Graph& graph, const SimplifyOptions& options) : graph_(graph), options_(options) {}

  Graph& graph() const { return graph_; }

  /// Folds constants and tries the rules, on each node in order and on the nodes that they add.
  void sweep(const Rules& rules);

  /// Replaces `old_values`, which are results of nodes, by values that are built ahead of `before`.
  bool attempt(std::string_view rule, Position before, Values old_values, const Proposal& propose);

 private:
  /// The nodes with an id from `first_id` up that stand just ahead of `before` begin here.
  Position first_added(Position before, int first_id) const;

  Graph& graph_;
  const SimplifyOptions& options_;
  std::size_t edits_ = 0;
};

}  // namespace ingot::passes
