#include "commands.h"
#include "common/files.h"
#include "common/report_json.h"
#include "common/table.h"
#include "common/text.h"
#include "ingot/build.h"
#include "pages.h"

namespace ingot::tools {
namespace {

void print_tensors(std::string_view heading, const std::vector<TensorInfo>& tensors) {
  fmt::print("\n{}\n", heading);
  Table table("<<<<");
  for (const TensorInfo& tensor : tensors) {
    const ShapeRange& range = tensor.range;
    std::string note;
    if (tensor.data_dependent) {
      note = "depends on the data";
    } else if (range.min != range.max) {
      note = fmt::format("{} to {}, tuned for {}", dims_text(range.min), dims_text(range.max), dims_text(range.opt));
    }
    table.add({tensor.name, to_string(tensor.dtype), "[" + joined(tensor.shape) + "]", note});
  }
  table.print();
}

void print_moved(const std::vector<MovedNode>& nodes) {
  if (nodes.empty()) return;
  fmt::print("\nNodes that fall back\n");
  Table table("<<<<");
  for (const MovedNode& node : nodes) table.add({node.name, node.op, node.from + " -> " + node.to, node.reason});
  table.print();
}

void print_plan(const PlanReport& plan) {
  fmt::print("\nPlan for {}\n", printable(plan.target));
  Table table("<<<<");
  table.add({"device", "type", "tactic", "layer"});
  for (const StageReport& stage : plan.stages) {
    for (const LayerReport& layer : stage.layers) {
      table.add(
          {stage.device, to_string(layer.arithmetic), layer.tactics.empty() ? "" : layer.tactics[0].name, layer.name});
    }
  }
  table.print();
  for (const StageReport& stage : plan.stages) {
    if (!stage.simulates.empty()) fmt::print("\nNodes of a piece on {}\n", printable(stage.simulates));
    for (const std::string& node : stage.simulated_nodes) fmt::print("  {}\n", printable(node));
  }
  print_moved(plan.moved);
  if (!plan.summary.empty()) fmt::print("\n");
  for (const std::string& line : plan.summary) fmt::print("{}\n", printable(line));
}

void print_engine(const Engine& engine) {
  const EngineReport report = engine.report();
  fmt::print("Engine of format {}, built by Ingot {}{}: {} nodes, {} of weights\n", report.format_version,
             printable(report.built_by), report.model.empty() ? "" : " from " + printable(report.model),
             report.node_count, bytes_text(static_cast<double>(report.weight_bytes)));
  print_tensors("Inputs", engine.inputs());
  print_tensors("Outputs", engine.outputs());
  fmt::print("\nPrecision: {}\n", precision_text(report.precision.requested));
  for (const std::string& line : report.precision.summary) fmt::print("  {}\n", printable(line));
  if (!engine.metadata().empty()) {
    fmt::print("\nMetadata\n");
    Table table("<<");
    for (const auto& [key, value] : engine.metadata()) table.add({key, value});
    table.print();
  }
  for (const PlanReport& plan : report.plans) print_plan(plan);
}

void print_model(const ModelReport& report) {
  fmt::print("ONNX model: {} nodes after simplification, {} of weights\n", report.node_count,
             bytes_text(static_cast<double>(report.weight_bytes)));
  print_tensors("Inputs", report.inputs);
  print_tensors("Outputs", report.outputs);
  if (!report.op_counts.empty()) fmt::print("\nOperators\n");
  Table table("><");
  for (const auto& [op, count] : report.op_counts) table.add({std::to_string(count), op});
  table.print();
  print_moved(report.moved);
}

}  // namespace

int inspect_command(const Arguments& arguments) {
  require_writable_outputs(arguments);
  const bool as_text = arguments.json.empty() && arguments.html.empty();
  if (Engine::is_engine_file(arguments.source)) {
    const Engine engine = Engine::load(arguments.source);
    if (as_text) print_engine(engine);
    if (!arguments.html.empty()) write_page(arguments, arguments.source, engine);
    if (!arguments.json.empty()) write_file(arguments.json, {json_text(engine)});
    return 0;
  }
  const ModelReport report = inspect_model(arguments.source, arguments.build);
  if (as_text) print_model(report);
  if (!arguments.html.empty()) write_page(arguments, report);
  if (!arguments.json.empty()) write_file(arguments.json, {json_text(report)});
  if (report.blockers.empty()) return 0;
  throw Error(ErrorCode::kUnsupported,
              fmt::format("'{}' cannot be built:\n  {}", arguments.source, joined(report.blockers, "\n  ")));
}

}  // namespace ingot::tools
