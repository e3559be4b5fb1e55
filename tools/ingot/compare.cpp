#include "ingot/compare.h"

#include "commands.h"
#include "common/files.h"
#include "common/report_json.h"
#include "common/table.h"
#include "common/text.h"
#include "engines.h"
#include "pages.h"

namespace ingot::tools {
namespace {

void print_layer_errors(const Comparison& comparison) {
  Table table("<><<");
  table.add({"", "error", "stored as", "layer"});
  for (std::size_t i = 0; i < comparison.layers.size(); ++i) {
    const Comparison::Layer& layer = comparison.layers[i];
    table.add({comparison.first_wrong_layer == i ? "->" : "", fmt::format("{:.1e}", layer.error), layer.storage,
               layer.name.empty() ? layer.tensor : layer.name});
  }
  fmt::print("Layers{}\n", comparison.samples > 1 ? fmt::format(", on sample {}", comparison.worst_sample) : "");
  table.print();
}

void print_output_errors(const Comparison& comparison) {
  Table table("<><");
  for (const Comparison::Output& output : comparison.outputs) {
    table.add({output.name, fmt::format("{:.1e}", output.error),
               output.error > comparison.tolerance ? "beyond the tolerance" : ""});
  }
  fmt::print("Outputs, {} {}, on {}\n", comparison.simulated ? "in a simulation of" : "on", comparison.target,
             comparison.synthetic ? "synthetic inputs"
                                  : fmt::format("{} sample{}", comparison.samples, comparison.samples == 1 ? "" : "s"));
  table.print();
}

std::string cause_of_failure(const Comparison& comparison) {
  if (comparison.different_model) return "it differs even in FP32, so it was built from another model or other weights";
  if (!comparison.first_wrong_layer) return "no layer goes wrong when compiled afresh, so suspect a tuned kernel";
  const Comparison::Layer& layer = comparison.layers[*comparison.first_wrong_layer];
  return fmt::format("the first layer to go wrong is '{}', whose '{}' is off by {:.1e}", layer.name, layer.tensor,
                     layer.error);
}

}  // namespace

int compare_command(const Arguments& arguments) {
  if (Engine::is_engine_file(arguments.source)) {
    throw bad_argument("'{}' is an engine", arguments.source).hint("name the model first, and then the engine");
  }
  require_writable_outputs(arguments);
  const Engine engine = Engine::load(arguments.engine);
  const Comparison comparison = compare_with_model(arguments, engine);
  if (!arguments.html.empty()) write_page(arguments, arguments.engine, engine, {.comparison = comparison});
  if (!arguments.json.empty()) write_file(arguments.json, {json_text(comparison)});

  if (arguments.json != "-" && arguments.html != "-") {
    print_layer_errors(comparison);
    print_output_errors(comparison);
    if (comparison.passed) fmt::print("Within the tolerance of {:.2g}.\n", comparison.tolerance);
  }
  if (!comparison.passed) {
    throw Error(ErrorCode::kAccuracy, fmt::format("the engine misses the tolerance of {:.2g}: {}", comparison.tolerance,
                                                  cause_of_failure(comparison)));
  }
  return 0;
}

}  // namespace ingot::tools
