#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.h"
#include "ingot/options.h"
#include "precision/model_names.h"

namespace ingot {

/// * stands for any text and ? for any character.
bool matches_wildcard(std::string_view pattern, std::string_view name);

/// As the command line spells it: "fp16".
std::string to_string(Precision precision);

/// Throws on a pin that matches no node of the model.
void check_pins(const std::vector<PrecisionPin>& pins, const ModelNames& names);

/// By node id. Where a node stands for several of the model's, the widest of their pins wins. Warns of that, and of
/// pins whose nodes are all gone.
std::map<int, Precision> resolve_pins(const Graph& graph, const std::vector<PrecisionPin>& pins);

/// Says where the annotated graph does not compute as it was pinned, or would have done so anyway, and why.
void explain_pins(const Graph& graph, const std::vector<PrecisionPin>& pins, const std::map<int, Precision>& pinned);

}  // namespace ingot
