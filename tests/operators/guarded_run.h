#pragma once

#include <vector>

#include "graph/graph.h"
#include "runtime/executor.h"

namespace ingot::test {

/// Runs a stage of `graph` once. Its outputs start as poison, and it throws if anything around them is written.
std::vector<Tensor> run_guarded(Executor& executor, bool on_gpu, const Graph& graph, const std::vector<Tensor>& inputs,
                                Bindings bindings);

}  // namespace ingot::test
