// The precision stage. The builder calls `prepare_precision` before it simplifies, and `choose_precision` after.
#pragma once

#include "graph/graph.h"
#include "ingot/options.h"
#include "ingot/report.h"
#include "precision/backend.h"
#include "precision/model_names.h"

namespace ingot {

/// The default tolerances. docs/precision.md has the measurements behind them.
inline constexpr double kHalfTolerance = 1e-2;
inline constexpr double kInt8Tolerance = 0.1;

/// Checks the options against the model, and shields its own quantisation from being rewritten.
ModelNames prepare_precision(Graph& graph, const BuildOptions& options);

/// Annotates the graph, checks it against FP32 and repairs it. Logs the report's summary. It always ends with
/// `backend.finish(graph)`, even for FP32. Throws kAccuracy if no choice meets the tolerance.
PrecisionReport choose_precision(Graph& graph, const ModelNames& names, const BuildOptions& options,
                                 const Backend& backend);

/// Annotates by the graph's structure alone, with nothing measured or checked. INT8 takes invented scales.
void assign_precision(Graph& graph, Precision precision);

}  // namespace ingot
