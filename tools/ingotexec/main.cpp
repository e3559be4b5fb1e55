// ingotexec: trtexec's command line, over Ingot's builder.

#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "common/console.h"
#include "common/files.h"
#include "common/text.h"
#include "exports.h"
#include "preparation.h"
#include "shared/layer_information.h"
#include "summary.h"

namespace ingot::tools {
namespace {

constexpr const char* kHelp = R"(ingotexec builds, runs and times Ingot engines. It takes trtexec's flags.

Example:
  ingotexec --onnx=model.onnx --fp16 --saveEngine=model.engine
  ingotexec --loadEngine=model.engine --shapes=input:8x3x224x224 --dumpProfile

=== Model Options ===
  --onnx=FILE                   The model to build
  --loadEngine=FILE             Or an engine that Ingot built
=== Build Options ===
  --saveEngine=FILE
  --fp16, --bf16, --int8, --best
                                Every reduced-precision engine is checked against FP32, and repaired
  --calib=FILE                  INT8 scales. Without them or Q/DQ nodes, --int8 builds a 16-bit engine
  --stronglyTyped               Keep the model's types
  --layerPrecisions=NAME:TYPE,...  --layerOutputTypes=NAME:TYPE,...
                                Pin nodes, by name or with *
  --minShapes=SHAPES --optShapes=SHAPES --maxShapes=SHAPES
                                SHAPES is NAME:1x3x224x224,... Without them, a dynamic input stays dynamic
  --profile=N                   The shapes that follow belong to profile N
  --inputIOFormats=TYPE:chw,... --outputIOFormats=TYPE:chw,...
                                Also chw16, chw32, dla_linear and dla_hwc4, in fp16 or int8
  --memPoolSize=workspace:SIZE, --workspace=SIZE
                                In MiB, or with a unit: 512K, 1024MiB, 2G
  --builderOptimizationLevel=0..5, --timingCacheFile=FILE, --noBuilderCache
  --skipInference, --buildOnly
=== System Options ===
  --device=N
  --useDLACore=N, --allowGPUFallback, --layerDeviceTypes=NAME:GPU|DLA,...
                                Place layers as on Orin's DLA (or --target=dla:xavier), and simulate it
  --exportOnnx=FILE             Write the model as rewritten for the DLA, and print trtexec's command for the board
=== Inference Options ===
  --shapes=SHAPES, --useProfile=N
  --loadInputs=NAME:FILE,...    Bare elements. Other inputs get random values that are valid for the model
  --iterations=10, --duration=3, --warmUp=200
                                Lower bounds: runs, seconds, milliseconds
  --infStreams=N, --threads     Concurrent contexts; a thread for each
  --noDataTransfers, --sleepTime=MS, --idleTime=MS
=== Reporting Options ===
  --verbose, --avgRuns=10, --percentile=90,95,99, --profilingVerbosity=detailed
  --dumpProfile, --dumpLayerInfo, --dumpOutput, --dumpRawBindingsToFile, --dumpOptimizationProfile
  --exportProfile=FILE, --exportLayerInfo=FILE, --exportOutput=FILE, --exportTimes=FILE
=== Ingot's own ===
  --target=auto|cuda|cuda:sm_87|cpu|reference, --tolerance=X

trtexec's other flags are accepted with a note where the result is still what they ask for, and refused otherwise.
)";

void write_log_line(Severity severity, const std::string& text) {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  std::array<char, 32> stamp{};
  std::strftime(stamp.data(), stamp.size(), "%m/%d/%Y-%H:%M:%S", localtime_r(&now, &local));
  std::FILE* stream = severity <= Severity::kWarning ? stderr : stdout;
  for (const std::string& line : split(text, '\n')) {
    fmt::print(stream, "[{}] [{}] {}\n", stamp.data(), "EWIV"[static_cast<int>(severity)], line);
  }
  std::fflush(stream);
}

/// Ingot uses the first GPU that the driver shows it.
void select_device(int index) {
  std::string device = std::to_string(index);
  if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES")) {
    const auto devices = split(visible, ',');
    device = index < std::ssize(devices) ? devices[index] : "";
  }
  setenv("CUDA_VISIBLE_DEVICES", device.c_str(), 1);
  if (index > 0 && !machine_info().gpu) throw bad_argument("--device={} names no GPU of this machine", index);
}

void report_layers(const Engine& engine, const PlanReport& plan, const ReportSettings& report) {
  if (!report.dump_layers && report.layers_path.empty()) return;
  const compat::LayerInformation layers = compat::layer_information(engine, plan, report.detailed_layers);
  if (report.dump_layers) say(Severity::kInfo, "Layer Information:\n" + printable(layers.text, true));
  if (!report.layers_path.empty()) write_file(report.layers_path, {layers.json});
}

void run_and_report(const Engine& engine, const Settings& settings) {
  const ReportSettings& report = settings.report;
  const double started = seconds_now();
  const PlanReport& plan = engine.prepare();
  say(Severity::kInfo, fmt::format("Engine deserialized in {:g} sec.", seconds_now() - started));
  say(Severity::kInfo, "Running on " + plan.target);
  report_layers(engine, plan, report);

  const NamedTensors inputs = prepare_inputs(engine, settings.inference, settings.input_formats);
  for (const auto& [name, tensor] : inputs) {
    say(Severity::kInfo,
        fmt::format("Input binding for {} with dimensions {} is created.", name, dims_text(tensor.dims())));
  }
  std::vector<Lane> lanes;
  lanes.reserve(settings.inference.streams);
  for (int i = 0; i < settings.inference.streams; ++i) lanes.emplace_back(engine, inputs, settings.inference.transfers);

  const Trace trace = trace_inferences(lanes, settings.inference);
  say_performance(trace, report);
  if (!report.times_path.empty()) export_times(report.times_path, trace);

  const NamedTensors outputs = lanes[0].outputs();
  if (report.dump_output) say_outputs(engine, outputs);
  if (!report.output_path.empty()) export_outputs(report.output_path, engine, outputs);
  if (report.dump_raw_bindings) {
    export_raw_bindings(inputs, "input");
    export_raw_bindings(outputs, "output");
  }

  if (!report.dump_profile && report.profile_path.empty()) return;
  const LayerProfile profile = profile_layers(lanes[0], settings.inference);
  if (report.dump_profile) say_profile(profile);
  if (!report.profile_path.empty()) export_profile(report.profile_path, profile);
}

bool attempt(FlagList flags) {
  start_log(flags.discard("--verbose") ? Severity::kVerbose : Severity::kInfo, write_log_line);
  try {
    say(Severity::kInfo, fmt::format("This is Ingot {}, which takes trtexec's flags. It is not TensorRT.", version()));
    const Settings settings = read_settings(std::move(flags));
    if (settings.device) select_device(*settings.device);
    say_settings(settings);
    say_device();
    const Engine engine = obtain_engine(settings);
    if (settings.report.dump_shape_ranges) say_shape_ranges(engine);
    if (settings.skip_inference) {
      report_layers(engine, engine.report().plans.at(0), settings.report);
    } else {
      run_and_report(engine, settings);
    }
    return true;
  } catch (const std::exception& error) {
    say(Severity::kError, error.what());
    return false;
  }
}

}  // namespace
}  // namespace ingot::tools

int main(int argc, char** argv) {
  using namespace ingot::tools;
  FlagList flags({argv + 1, argv + argc});
  if (argc == 1 || flags.discard("--help") || flags.discard("-h")) return std::fputs(kHelp, stdout) < 0 ? 1 : 0;

  const std::string command = printable(joined({argv, argv + argc}, " "));
  const auto announce = [&](const char* state) {
    fmt::print("&&&& {} TensorRT.trtexec [Ingot v{}] # {}\n", state, ingot::version(), command);
    std::fflush(stdout);
  };
  announce("RUNNING");
  const bool passed = attempt(std::move(flags));
  announce(passed ? "PASSED" : "FAILED");
  return passed ? 0 : 1;
}
