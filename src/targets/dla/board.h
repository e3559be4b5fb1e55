#pragma once

#include "engine/contents.h"
#include "ingot/options.h"

namespace ingot::dla {

/// Writes the graph as ONNX to `options.dla.export_path`, and logs the trtexec command that builds it on a Jetson.
void export_for_board(const Graph& graph, const TargetPlan& plan, const PrecisionReport& precision,
                      const BuildOptions& options);

}  // namespace ingot::dla
