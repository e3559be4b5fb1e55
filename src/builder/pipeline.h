#pragma once

#include <functional>
#include <string>

#include "builder/target_chain.h"
#include "ingot/engine.h"

namespace ingot {

/// Gives a graph, and notes the inputs whose values it has built in.
using Importer = std::function<Graph(NamedTensors& fixed_inputs)>;

/// Builds an engine from whatever `import` gives. `model` is its name, for reports. Without `chains`, the options name
/// the targets. `model_bytes` lets it refuse a host budget that the import alone would break.
Engine build_engine(const Importer& import, const std::string& model, const BuildOptions& options,
                    std::vector<TargetChain> chains = {}, std::uint64_t model_bytes = 0);

}  // namespace ingot
