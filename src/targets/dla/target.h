#pragma once

#include <memory>
#include <vector>

#include "ingot/report.h"
#include "targets/dla/chip.h"
#include "targets/target.h"

namespace ingot::dla {

/// Takes the nodes that `chip` would, and runs them under its number rules on the first of `hosts` that can.
/// Throws on options that the chip does not take.
std::unique_ptr<Target> make_target(const Chip& chip, const BuildOptions& options,
                                    std::vector<std::shared_ptr<const Target>> hosts);

/// The options with a precision that a DLA has, if their target is one.
BuildOptions with_dla_precision(BuildOptions options);

/// Logs where the layers run, in the lines that TensorRT's users' scripts count, and then the plan's summary.
void log_layers(const PlanReport& plan);

}  // namespace ingot::dla
