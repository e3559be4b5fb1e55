#pragma once

#include <string>
#include <vector>

#include "ingot/compare.h"
#include "ingot/dataflow.h"
#include "ingot/engine.h"

namespace ingot::tools {

/// What `ingot inspect --json` prints, and what Python's reports hold.
std::string json_text(const Engine& engine);
std::string json_text(const ModelReport& report);
std::string json_text(const Comparison& comparison);

/// With these plans in place of the stored ones.
std::string json_text(const Engine& engine, const std::vector<PlanReport>& plans);
std::string json_text(const Dataflow& flow);
/// Quoted and escaped.
std::string json_string(const std::string& text);

}  // namespace ingot::tools
