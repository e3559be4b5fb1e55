#pragma once

#include "graph/graph.h"

namespace ingot::cuda {

/// Turns each transposed convolution that gains by it into an ordinary one, with channels for every phase of its
/// stride, and views that interleave them. Its bias and activation move ahead of the views, where they fuse.
void unfold_transposed_convs(Graph& graph);

}  // namespace ingot::cuda
