#pragma once

#include <string>

#include "measurement.h"

namespace ingot::tools {

std::string json_text(const Measurement& measurement);

}  // namespace ingot::tools
