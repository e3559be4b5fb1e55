#pragma once

#include "ingot/engine.h"
#include "settings.h"

namespace ingot::tools {

/// Loads the engine, or builds it and saves it if asked.
Engine obtain_engine(const Settings& settings);

/// Those of `--loadInputs`, and valid made-up values for the rest.
NamedTensors prepare_inputs(const Engine& engine, const InferenceSettings& settings,
                            const std::vector<BoundaryFormat>& formats);

}  // namespace ingot::tools
