#include "summary.h"

#include <algorithm>
#include <functional>

#include "common/console.h"
#include "common/text.h"
#include "ingot/device.h"

namespace ingot::tools {
namespace {

template <class... Args>
void inform(std::string_view pattern, const Args&... args) {
  say(Severity::kInfo, printable(fmt::vformat(pattern, fmt::make_format_args(args...))));
}

using Reading = std::function<double(const Query&)>;

double enqueue_time(const Query& query) { return query.enqueue_end - query.enqueue_start; }

double sum_of(std::span<const Query> queries, const Reading& reading) {
  double sum = 0;
  for (const Query& query : queries) sum += reading(query);
  return sum;
}

double mean_of(std::span<const Query> queries, const Reading& reading) {
  return sum_of(queries, reading) / static_cast<double>(queries.size());
}

std::string statistics_of(std::span<const Query> queries, const Reading& reading, const std::vector<double>& percents) {
  std::vector<double> values;
  for (const Query& query : queries) values.push_back(reading(query));
  std::ranges::sort(values);
  std::string text = fmt::format("min = {:g} ms, max = {:g} ms, mean = {:g} ms, median = {:g} ms", values.front(),
                                 values.back(), mean_of(queries, reading), median_of(values));
  for (const double percent : percents) {
    const auto above = static_cast<std::size_t>((100 - percent) * static_cast<double>(values.size()) / 100);
    text += fmt::format(", percentile({:g}%) = {:g} ms", percent,
                        values[values.size() - std::min(above + 1, values.size())]);
  }
  return text;
}

std::string entries_text(const NamedValues& entries) {
  std::vector<std::string> items;
  for (const auto& [name, value] : entries) items.push_back(name + "=" + value);
  return items.empty() ? "model" : joined(items);
}

}  // namespace

void say_settings(const Settings& settings) {
  const auto enabled = [](bool on) { return on ? "Enabled" : "Disabled"; };
  const BuildOptions& build = settings.build;
  inform("=== Model Options ===");
  inform("Format: {}", settings.model.empty() ? "*" : "ONNX");
  inform("Model: {}", settings.model);
  inform("=== Build Options ===");
  inform("Memory Pools: workspace: {}",
         build.workspace_bytes ? fmt::format("{:g} MiB", static_cast<double>(*build.workspace_bytes) / 0x1p20)
                               : "default");
  inform("Precision: {}", precision_text(build.precision));
  inform("Calibration: {}", build.calibration_cache);
  inform("Save engine: {}", settings.engine_to_save);
  inform("Load engine: {}", settings.engine_to_load);
  inform("BuilderOptimizationLevel: {}", build.optimization_level);
  inform("=== System Options ===");
  inform("Device: {}", settings.device.value_or(0));
  inform("Target: {}", build.target);
  const InferenceSettings& run = settings.inference;
  inform("=== Inference Options ===");
  inform("Input inference shapes: {}", entries_text(run.shapes));
  inform("Iterations: {}", run.iterations);
  inform("Duration: {:g}s (+ {:g}ms warm up)", run.duration_seconds, run.warm_up_ms);
  inform("Inference Streams: {}", run.streams);
  inform("Data transfers: {}", enabled(run.transfers));
  inform("Multithreading: {}", enabled(run.thread_for_each_stream));
  inform("=== Reporting Options ===");
  inform("Averages: {} inferences", settings.report.average_runs);
  inform("Profile: {}", enabled(settings.report.dump_profile));
}

void say_device() {
  const MachineInfo machine = machine_info();
  inform("=== Device Information ===");
  if (const auto& gpu = machine.gpu) {
    inform("Selected Device: {}", gpu->name);
    inform("Compute Capability: {}.{}", gpu->architecture / 10, gpu->architecture % 10);
    inform("SMs: {}", gpu->multiprocessors);
    inform("Device Global Memory: {} MiB", gpu->memory_bytes >> 20);
  } else {
    inform("Selected Device: CPU ({} threads). There is no GPU, so the \"GPU\" times below are the CPU's",
           machine.threads);
  }
}

void say_shape_ranges(const Engine& engine) {
  for (std::size_t index = 0; index < engine.profiles().size(); ++index) {
    for (const auto& [name, range] : engine.profiles()[index]) {
      inform("Model input {} (profile {}): min={}, opt={}, max={}", name, index, dims_text(range.min),
             dims_text(range.opt), dims_text(range.max));
    }
  }
}

void say_performance(const Trace& trace, const ReportSettings& settings) {
  const std::span<const Query> queries = trace.queries;
  const double wall_seconds = (std::ranges::max(queries, {}, &Query::end).end() - queries.front().start) / 1000;
  inform("Warmup completed {} queries over {:g} ms", trace.warm_up_count, trace.warm_up_ms);
  inform("Timing trace has {} queries over {:g} s", queries.size(), wall_seconds);

  inform("=== Trace details ===");
  inform("Trace averages of {} runs:", settings.average_runs);
  constexpr std::size_t kMostAverages = 200;
  const std::size_t runs = settings.average_runs, groups = queries.size() / runs;
  for (std::size_t i = 0; i < std::min(groups, kMostAverages); ++i) {
    const auto group = queries.subspan(i * runs, runs);
    inform("Average on {} runs - GPU latency: {:g} ms - Host latency: {:g} ms (enqueue {:g} ms)", runs,
           mean_of(group, &Query::compute), mean_of(group, &Query::latency), mean_of(group, enqueue_time));
  }
  if (groups > kMostAverages) inform("... and {} more; --exportTimes has every run", groups - kMostAverages);

  inform("=== Performance summary ===");
  inform("Throughput: {:g} qps", static_cast<double>(queries.size()) / wall_seconds);
  inform("Latency: {}", statistics_of(queries, &Query::latency, settings.percentiles));
  inform("Enqueue Time: {}", statistics_of(queries, enqueue_time, settings.percentiles));
  inform("H2D Latency: {}", statistics_of(queries, &Query::upload, settings.percentiles));
  inform("GPU Compute Time: {}", statistics_of(queries, &Query::compute, settings.percentiles));
  inform("D2H Latency: {}", statistics_of(queries, &Query::download, settings.percentiles));
  inform("Total Host Walltime: {:g} s", wall_seconds);
  inform("Total GPU Compute Time: {:g} s", sum_of(queries, &Query::compute) / 1000);
}

void say_profile(const LayerProfile& profile) {
  const auto row = [](const LayerTrace& layer) {
    inform("{:11.2f} {:12.4f} {:12.4f} {:9.1f}   {}", layer.total_ms, layer.average_ms, layer.median_ms, layer.percent,
           layer.name);
  };
  inform("=== Profile ({} iterations ) ===", profile.runs);
  inform("{:>11} {:>12} {:>12} {:>9}   Layer", "Time(ms)", "Avg.(ms)", "Median(ms)", "Time(%)");
  LayerTrace total{.name = "Total"};
  for (const LayerTrace& layer : profile.layers) {
    row(layer);
    total.total_ms += layer.total_ms;
    total.average_ms += layer.average_ms;
    total.median_ms += layer.median_ms;
    total.percent += layer.percent;
  }
  row(total);
}

void say_outputs(const Engine& engine, const NamedTensors& outputs) {
  inform("Output Tensors:");
  for (const TensorInfo& output : engine.outputs()) {
    const Tensor& tensor = outputs.at(output.name);
    std::string values;
    for (std::int64_t i = 0; i < tensor.size(); ++i) {
      if (i > 0) values += ' ';
      values +=
          is_float(tensor.dtype()) ? fmt::format("{:g}", tensor.number_at(i)) : std::to_string(tensor.integer_at(i));
    }
    inform("{}: ({})", output.name, dims_text(tensor.dims()));
    inform("{}", values);
  }
}

}  // namespace ingot::tools
