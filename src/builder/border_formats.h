#pragma once

#include <vector>

#include "graph/graph.h"
#include "ingot/options.h"
#include "precision/model_names.h"

namespace ingot {

/// Throws unless each of `options.io_formats` suits its tensor.
void check_border_formats(const Graph& graph, const ModelNames& names, const BuildOptions& options);

/// Gives those inputs and outputs the type and the padded shape of their formats, with nodes that convert them.
void apply_border_formats(Graph& graph, std::vector<Profile>& profiles, const ModelNames& names,
                          const BuildOptions& options);

}  // namespace ingot
