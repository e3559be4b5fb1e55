#include "precision/precision.h"

#include "precision/choices.h"

namespace ingot {

ModelNames prepare_precision(Graph& graph, const BuildOptions& /*options*/) {
  ModelNames names;
  for (const Node& node : graph.nodes()) names.nodes.insert(node.origins.begin(), node.origins.end());
  for (int id = 0; id < graph.value_id_limit(); ++id) names.tensors.insert(graph.value(id)->name);
  return names;
}

PrecisionReport choose_precision(Graph& graph, const ModelNames& /*names*/, const BuildOptions& options,
                                 const Backend& backend) {
  const bool integer = options.precision == Precision::kInt8 || options.precision == Precision::kBest;
  PrecisionReport report{.requested = options.precision, .uncalibrated = integer && options.uncalibrated_int8};
  assign_precision(graph, integer && !report.uncalibrated ? Precision::kFp16 : options.precision);
  backend.finish(graph);
  return report;
}

void assign_precision(Graph& graph, Precision precision) {
  const Roles roles(graph);
  Choices choices(graph, roles, precision == Precision::kBest ? Precision::kInt8 : precision);
  for (GroupRange& range : choices.ranges) range.int8_scale = 4.0F / 127;
  annotate(graph, roles, choices);
}

}  // namespace ingot
