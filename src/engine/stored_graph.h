#pragma once

#include "base/datum.h"
#include "graph/graph.h"

namespace ingot {

/// Everything in a graph that its outputs or nodes use. Equal graphs give equal results, whatever their values' ids.
Datum graph_to_datum(const Graph& graph);

/// Throws if it refers to anything that is not there. Types are taken as stored, so that a later release with better
/// type rules still reads it.
Graph graph_from_datum(const Datum& datum);

/// Throws kInvalidEngine on a number that is no element type.
void require_known(DType dtype);

}  // namespace ingot
