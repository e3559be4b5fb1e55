#pragma once

#include "precision/backend.h"
#include "precision/samples.h"

namespace ingot {

/// A tensor has one INT8 scale, so a few large channels leave the others few steps. This measures each channel, has the
/// convolutions that write the small ones enlarge them, and has those that read them shrink them again. The graph's
/// outputs do not change. Tensors that do are renamed.
void balance_channels(Graph& graph, const Samples& samples, const Backend& backend);

}  // namespace ingot
