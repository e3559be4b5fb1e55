#pragma once

#include <string>

#include "ingot/compare.h"
#include "ingot/engine.h"

namespace ingot::tools {

/// What `ingot inspect --json` prints, and what Python's reports hold.
std::string json_text(const Engine& engine);
std::string json_text(const ModelReport& report);
std::string json_text(const Comparison& comparison);

}  // namespace ingot::tools
