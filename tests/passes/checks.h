#pragma once

#include <functional>
#include <string>

#include "passes/fusion.h"
#include "sketch/sketch.h"

namespace ingot::test {

using Drawing = std::function<Value*(Sketch& s)>;

/// The nodes in order, by operator or function: "conv add relu".
std::string outline(const Graph& graph);

/// Fails the test unless `changed` is well formed and gives the sketch's results, in each of its runs.
void expect_same_results(Sketch& s, const Graph& changed);

/// Simplifies what `draw` makes, checks the results, and returns the outline. It must be the same whether open extents
/// are static or dynamic.
std::string simplified(const Drawing& draw);

/// Stores fuse everywhere, loads nowhere, and reductions hold rows along the last axis.
FusionPolicy typical_policy();

/// Fails the test unless the fusions keep every promise of fusion.h.
void expect_valid_fusions(const Graph& graph, const FusionPolicy& policy, const std::vector<Fusion>& fusions);

/// The outline of each fusion but the views, with a mark for each output: "conv add* | reduce*".
std::string kernels(Graph& graph, const FusionPolicy& policy = typical_policy());

}  // namespace ingot::test
