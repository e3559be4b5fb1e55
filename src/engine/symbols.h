// Which sizes are known when. A symbol is either given by an input's shape, or found by a node as it runs.
#pragma once

#include <set>
#include <string>

#include "graph/graph.h"

namespace ingot {

using SymbolNames = std::set<std::string>;

void add_symbols(const Shape& shape, SymbolNames& names);
/// All that a node mentions, in its types, its attributes and its bodies.
SymbolNames symbols_of(const Node& node);
SymbolNames input_symbols(const Graph& graph);
bool uses_only(const Shape& shape, const SymbolNames& names);

bool is_bound(const Extent& extent, const Bindings& bindings);
bool is_bound(const Shape& shape, const Bindings& bindings);

}  // namespace ingot
