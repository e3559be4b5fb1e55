#pragma once

#include <vector>

#include "builder/placement.h"
#include "engine/contents.h"

namespace ingot {

/// Nodes that one target compiles together.
struct Part {
  int target = 0;
  std::vector<const Node*> nodes;  ///< In the graph's order.
  std::vector<const Value*> inputs;
  std::vector<const Value*> outputs;
  std::vector<int> input_slots;
  std::vector<int> output_slots;
  /// Whether a node of it finds a size that the data decides.
  bool finds_sizes = false;
};

struct Partition {
  std::vector<Part> parts;  ///< In an order in which they can run.
  std::vector<Slot> slots;  ///< As in a TargetPlan.
};

/// Cuts the graph into few parts, in linear time. A size that the data decides is known to later parts only, except
/// on the reference target. A graph without nodes is one part on the last target.
Partition partition(const Placement& placement);

/// The part as a graph of its own, which shares the constants' elements.
Graph extract(const Graph& graph, const Part& part, const std::vector<Slot>& slots);

}  // namespace ingot
