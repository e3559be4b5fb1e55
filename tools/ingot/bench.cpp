#include <algorithm>
#include <optional>

#include "commands.h"
#include "common/files.h"
#include "common/table.h"
#include "common/text.h"
#include "engines.h"
#include "json.h"
#include "measurement.h"
#include "pages.h"

namespace ingot::tools {
namespace {

std::vector<LayerMeasurement> measure_layers(Session& session) {
  const Engine& engine = session.context.engine();
  const PlanReport& plan = engine.prepare();
  const bool at_tuned_shapes = std::ranges::all_of(engine.inputs(), [&](const TensorInfo& input) {
    return session.inputs.at(input.name).dims() == input.range.opt;
  });

  std::vector<LayerMeasurement> layers;
  double total = 0;
  for (const LayerTime& time : session.context.profile(session.inputs)) {
    const StageReport& stage = plan.stages.at(time.stage);
    const LayerReport& layer = stage.layers.at(time.layer);
    const double per_second = at_tuned_shapes && time.microseconds > 0 ? 1e6 / time.microseconds : 0;
    layers.push_back({.name = time.name,
                      .device = stage.device,
                      .tactic = layer.tactics.empty() ? "" : layer.tactics[0].name,
                      .arithmetic = layer.arithmetic,
                      .microseconds = time.microseconds,
                      .teraflops = layer.operations * per_second / 1e12,
                      .gigabytes_per_second = layer.bytes * per_second / 1e9});
    total += time.microseconds;
  }
  for (LayerMeasurement& layer : layers) layer.share = total > 0 ? layer.microseconds / total : 0;
  return layers;
}

Measurement measure(Session& session, const Arguments& arguments) {
  Measurement result;
  const PlanReport& plan = session.context.engine().prepare();
  result.target = plan.target;
  for (const StageReport& stage : plan.stages) {
    result.layer_count += stage.layers.size();
    result.simulated = result.simulated || !stage.simulates.empty();
  }
  for (const auto& [name, tensor] : session.inputs) result.shapes[name] = tensor.dims();

  std::optional<FileLock> lock;
  if (!arguments.lock.empty()) lock.emplace(arguments.lock);
  result.times = session.context.benchmark(session.inputs, {.seconds = arguments.seconds});
  result.working_bytes = session.context.working_bytes();
  if (arguments.profile || !arguments.html.empty() || !arguments.trace.empty()) {
    result.layers = measure_layers(session);
  }
  if (!arguments.output.empty()) save_outputs(arguments.output, session.context.run(session.inputs));
  return result;
}

void print_profile(const std::vector<LayerMeasurement>& layers) {
  const auto rate = [](double value) {
    return value > 0 ? fmt::format("{:.{}f}", value, value >= 100 ? 0 : value >= 1 ? 1 : 3) : "-";
  };
  Table table(">>>><<");
  table.add({"us", "share", "TFLOP/s", "GB/s", "tactic", "layer"});
  double total = 0;
  for (const LayerMeasurement& layer : layers) {
    table.add({fmt::format("{:.1f}", layer.microseconds), fmt::format("{:.1f}%", 100 * layer.share),
               rate(layer.teraflops), rate(layer.gigabytes_per_second), layer.tactic, layer.name});
    total += layer.microseconds;
  }
  table.add({fmt::format("{:.1f}", total), "", "", "", "", "in all, each layer timed by itself"});
  table.print();
  fmt::print("\n");
}

void print_measurement(const Measurement& result) {
  const BenchmarkResult& times = result.times;
  Table table("<<");
  table.add({"target", fmt::format("{}{}, {} layers", result.simulated ? "a simulation of " : "", result.target,
                                   result.layer_count)});
  for (const auto& [name, dims] : result.shapes) table.add({"input", fmt::format("{} {}", name, dims_text(dims))});
  table.add({"median", fmt::format("{:.4f} ms (from {:.4f} to {:.4f}, over {} runs)", times.median_ms, times.min_ms,
                                   times.max_ms, times.samples_ms.size() * times.group_size)});
  table.add({"throughput", fmt::format("{:.1f} inferences/s", 1000 / times.median_ms)});
  if (result.target.starts_with("cuda"))
    table.add({"enqueue", fmt::format("{:.1f} us of host time", 1000 * times.enqueue_ms)});
  table.add({"memory", bytes_text(static_cast<double>(result.working_bytes)) + " besides the weights"});
  table.print();
}

void write_bench_page(const Arguments& arguments, const Session& session, const Measurement& result) {
  const Engine& engine = session.context.engine();
  PageContents contents{.measurement_json = json_text(result)};
  if (!Engine::is_engine_file(arguments.source)) {
    contents.comparison =
        layer_errors(arguments, engine, arguments.inputs.empty() ? nullptr : one_sample(session.inputs));
  }
  write_page(arguments, arguments.source, engine, contents);
}

}  // namespace

int bench_command(const Arguments& arguments) {
  require_writable_outputs(arguments);
  Session session = open_session(arguments, /*make_up_inputs=*/true);
  const Measurement result = measure(session, arguments);
  if (arguments.json != "-" && arguments.html != "-" && arguments.trace != "-") {
    if (arguments.profile) print_profile(result.layers);
    print_measurement(result);
  }
  if (!arguments.json.empty()) write_file(arguments.json, {json_text(result)});
  if (!arguments.trace.empty()) write_file(arguments.trace, {chrome_trace(result)});
  if (!arguments.html.empty()) write_bench_page(arguments, session, result);
  return 0;
}

}  // namespace ingot::tools
