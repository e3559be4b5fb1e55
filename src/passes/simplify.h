#pragma once

#include <cstddef>
#include <functional>
#include <limits>
#include <string_view>

#include "graph/graph.h"

namespace ingot {

/// For tracing a wrong answer to one edit.
struct SimplifyOptions {
  /// Stops after this many edits.
  std::size_t edit_limit = std::numeric_limits<std::size_t>::max();
  /// Called after each edit, with its number (from 1) and the name of its rule.
  std::function<void(std::size_t number, std::string_view rule)> on_edit;
};

/// Target-neutral rewrites, made before any precision is chosen. The result is the portable graph that an engine
/// stores.
void simplify(Graph& graph, const SimplifyOptions& options = {});

}  // namespace ingot
