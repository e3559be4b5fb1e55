#pragma once

#include <string>

#include "ingot/report.h"
#include "precision/choices.h"

namespace ingot {

/// Adds what the annotated graph shows (the shares of work, and the tensors that were rescaled or kept wide for their
/// range) to a report that has its errors and widened layers, and puts all of it into words. `scales` says where the
/// INT8 scales came from, if there are any.
void summarize(const Graph& graph, const Roles& roles, const Choices& choices, const std::string& scales,
               PrecisionReport& report);

}  // namespace ingot
