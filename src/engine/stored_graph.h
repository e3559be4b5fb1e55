#pragma once

#include "base/datum.h"
#include "graph/graph.h"

namespace ingot {

/// A graph as a record, in pieces, because as one datum it would take ten times the graph's own memory. Equal graphs
/// give equal results, whatever their values' ids.
class GraphRecord {
 public:
  explicit GraphRecord(const Graph& graph);

  /// Its last field is the list of nodes, left empty.
  const Datum::Record& without_nodes() const { return head_.as<Datum::Record>(); }
  Datum node(const Node& node) const;

 private:
  std::vector<int> numbers_;  // By value id.
  Datum head_;
};

/// Throws if it refers to anything that is not there. Types are taken as stored, so that a later release with better
/// type rules still reads it.
Graph graph_from_datum(const Datum& datum);

/// Throws kInvalidEngine on a number that is no element type.
void require_known(DType dtype);

}  // namespace ingot
