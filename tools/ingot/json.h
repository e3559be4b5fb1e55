#pragma once

#include <string>

#include "measurement.h"

namespace ingot::tools {

std::string json_text(const Measurement& measurement);
/// In the Trace Event Format, for Perfetto and chrome://tracing.
std::string chrome_trace(const Measurement& measurement);

}  // namespace ingot::tools
