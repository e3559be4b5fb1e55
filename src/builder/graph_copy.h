#pragma once

#include <unordered_map>

#include "graph/graph.h"

namespace ingot {

/// Makes a new graph from nodes of another, with their names, annotations and constants.
class GraphCopy {
 public:
  Graph& graph() { return graph_; }

  /// Makes the value an input of the new graph.
  void add_input(const Value& original) { adopt(original, graph_.add_input({}, original.type())); }
  /// Nodes that are added later read `replacement`, a value of the new graph, in its place.
  void substitute(const Value& original, Value* replacement) { copies_[&original] = replacement; }
  void add(const Node& original);
  /// It must be a constant, or have been added.
  Value* of(const Value& original);

 private:
  Value* adopt(const Value& original, Value* copy);

  Graph graph_;
  std::unordered_map<const Value*, Value*> copies_;
};

}  // namespace ingot
