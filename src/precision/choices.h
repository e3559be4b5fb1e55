// The few decisions from which all of a graph's annotations follow.
#pragma once

#include <vector>

#include "ingot/options.h"
#include "precision/roles.h"

namespace ingot {

/// What is known of a StorageGroup's values.
struct GroupRange {
  /// The largest magnitude seen.
  float peak = 0;
  /// The power of two that brings them into float16's range.
  float half_scale = 1;
  /// No one scale does: they span too much.
  bool beyond_half = false;
  /// Zero if there is none.
  float int8_scale = 0;
  /// The model itself has rounded them to that scale, so that INT8 loses nothing.
  bool on_grid = false;
};

struct Choices {
  Choices(const Graph& graph, const Roles& roles, Precision precision)
      : nodes(graph.node_id_limit(), precision), ranges(roles.groups().size()) {}

  /// By node id: the narrowest that each may be. Never kBest.
  std::vector<Precision> nodes;
  /// By group.
  std::vector<GroupRange> ranges;
  /// As in Backend.
  bool has_short_floats = true;
};

/// Whether the integer kernels can take this product: it has constant weights, and channels enough to fill them.
bool has_int8_form(const Node& node);
/// Whether it is also worth quantising.
bool suits_int8(const Node& node, const Roles& roles);

/// What an annotated product multiplies in.
Precision arithmetic_of(const Node& node);

/// Sets `narrowed` and `narrowed_operands` throughout the graph that `roles` describes.
void annotate(Graph& graph, const Roles& roles, const Choices& choices);

}  // namespace ingot
