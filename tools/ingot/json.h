#pragma once

#include <string>

#include "ingot/engine.h"
#include "measurement.h"

namespace ingot::tools {

std::string json_text(const Engine& engine);
std::string json_text(const ModelReport& report);
std::string json_text(const Measurement& measurement);

}  // namespace ingot::tools
