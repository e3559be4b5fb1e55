#include "settings.h"

#include <algorithm>
#include <bit>

#include "common/console.h"
#include "common/files.h"
#include "common/output_guard.h"
#include "common/text.h"

namespace ingot::tools {
namespace {

constexpr std::uint64_t kMebibyte = 1 << 20;

NamedValues take_named_values(FlagList& flags, std::string_view name) {
  const auto text = flags.take(name);
  return text ? parse_named_values(*text) : NamedValues{};
}

std::string take_choice(FlagList& flags, std::string_view name, const std::vector<std::string>& choices) {
  std::string choice = flags.take(name).value_or(choices[0]);
  if (std::ranges::count(choices, choice) == 0)
    throw bad_argument("{} takes {}, not '{}'", name, joined(choices), choice);
  return choice;
}

/// The last pin counts, and an exact name beats a pattern.
template <class Pin>
void put_exact_names_last(std::vector<Pin>& pins) {
  std::stable_partition(pins.begin(), pins.end(),
                        [](const Pin& pin) { return pin.pattern.find('*') != std::string::npos; });
}

/// The chip is Orin, unless --target names the other.
void read_dla(FlagList& flags, BuildOptions& options) {
  const int core = flags.take_integer("--useDLACore", -1).value_or(-1);
  const bool fallback = flags.take_switch("--allowGPUFallback");
  DlaOptions& dla = options.dla;
  for (const auto& [name, device] : take_named_values(flags, "--layerDeviceTypes")) {
    if (device != "DLA" && device != "GPU") throw bad_argument("--layerDeviceTypes takes GPU or DLA, not '{}'", device);
    dla.pins.push_back({name, device == "DLA"});
  }
  put_exact_names_last(dla.pins);
  dla.export_path = flags.take("--exportOnnx").value_or("");
  const bool named = options.target.starts_with("dla:");
  dla.by_default = core >= 0 || named;
  if (!dla.by_default && std::ranges::none_of(dla.pins, &DevicePin::on_dla)) return;
  if (!named && options.target != "auto")
    throw bad_argument("the DLA is asked for, but --target is {}", options.target);
  if (!named) options.target = "dla:orin";
  dla.core = std::max(core, 0);
  options.fallback = fallback;
}

Precision read_precision(FlagList& flags) {
  const bool best = flags.take_switch("--best"), int8 = flags.take_switch("--int8");
  const bool fp16 = flags.take_switch("--fp16"), bf16 = flags.take_switch("--bf16");
  if (flags.take_switch("--stronglyTyped")) {
    if (best) throw bad_argument("--stronglyTyped takes types from the model, and --best from the builder; give one");
    if (int8 || fp16 || bf16) say(Severity::kWarning, "--stronglyTyped overrides the precision flags");
    return Precision::kFp32;
  }
  if (best) return Precision::kBest;
  if (int8) return Precision::kInt8;
  if (fp16) return Precision::kFp16;
  return bf16 ? Precision::kBf16 : Precision::kFp32;
}

std::vector<PrecisionPin> read_pins(FlagList& flags) {
  take_choice(flags, "--precisionConstraints", {"none", "prefer", "obey"});  // Pins always hold.
  std::vector<PrecisionPin> pins;
  for (const char* flag : {"--layerOutputTypes", "--layerPrecisions"}) {
    for (const auto& [name, types] : take_named_values(flags, flag)) {
      const std::string type = split(types, '+')[0];
      if (type == "int32" || type == "int64" || type == "uint8" || type == "bool") {
        say(Severity::kInfo, fmt::format("{} has no effect on '{}': integers keep the model's types", flag, name));
      } else {
        pins.push_back({name, parse_precision(type)});
      }
    }
  }
  put_exact_names_last(pins);
  return pins;
}

void read_pools(FlagList& flags, BuildOptions& options) {
  std::optional<std::uint64_t>& bytes = options.workspace_bytes;
  if (const auto size = flags.take("--workspace")) bytes = parse_bytes(*size, kMebibyte);
  for (const auto& [pool, size] : take_named_values(flags, "--memPoolSize")) {
    const std::uint64_t limit = parse_bytes(size, kMebibyte);
    if (pool == "workspace") {
      bytes = limit;
    } else if (pool == "dlaSRAM") {
      options.dla.sram_bytes = std::bit_floor(limit);
    } else if (pool == "dlaLocalDRAM") {
      options.dla.local_dram_bytes = limit;
    } else if (pool == "dlaGlobalDRAM") {
      options.dla.global_dram_bytes = limit;
    } else if (pool == "tacticSharedMem") {
      say(Severity::kInfo, fmt::format("--memPoolSize={} has no effect: Ingot has no such pool", pool));
    } else {
      throw bad_argument("'{}' is not a memory pool", pool).hint("write --memPoolSize=workspace:1024M");
    }
  }
}

std::vector<BoundaryFormat> read_boundary_formats(FlagList& flags, std::string_view flag) {
  static const std::map<std::string, DType> kTypes{
      {"fp32", DType::kFloat32}, {"fp16", DType::kFloat16}, {"bf16", DType::kBfloat16}, {"int32", DType::kInt32},
      {"int64", DType::kInt64},  {"uint8", DType::kUint8},  {"bool", DType::kBool},     {"int8", DType::kInt8}};
  std::vector<BoundaryFormat> formats;
  const auto text = flags.take(flag);
  if (!text) return formats;
  for (const std::string& item : split(*text, ',')) {
    const auto parts = split(item, ':');
    const auto choices = split(parts.back(), '+');
    const bool typed = parts.size() == 2 && kTypes.contains(parts[0]);
    const bool plain = std::ranges::count(choices, "chw") > 0 && parts[0] != "int8";
    const auto padded =
        std::ranges::find_if(choices, [](const std::string& name) { return find_layout(name).has_value(); });
    if ((parts.size() > 1 && !typed) || (!plain && padded == choices.end())) {
      throw Error(ErrorCode::kUnsupported, fmt::format("{}={} is refused", flag, item))
          .hint(
              "inputs and outputs are plain (chw), in fp32, fp16, bf16, int32, int64, uint8 or bool; or chw16, chw32, "
              "dla_linear or dla_hwc4, in fp16 or int8");
    }
    formats.push_back(
        {typed ? std::optional(kTypes.at(parts[0])) : std::nullopt, plain ? std::nullopt : find_layout(*padded)});
  }
  return formats;
}

ProfileFlags read_profile(FlagList& flags) {
  return {take_named_values(flags, "--minShapes"), take_named_values(flags, "--optShapes"),
          take_named_values(flags, "--maxShapes")};
}

void read_build(FlagList& flags, Settings& settings) {
  BuildOptions& options = settings.build;
  options.target = flags.take("--target").value_or("auto");
  options.tolerance = flags.take_number("--tolerance", 0);
  options.precision = read_precision(flags);
  options.pins = read_pins(flags);
  read_dla(flags, options);
  read_pools(flags, options);
  options.calibration_cache = flags.take("--calib").value_or("");
  if (!options.calibration_cache.empty()) read_file(options.calibration_cache);  // It must exist, even if unused.
  options.timing_cache = flags.take("--timingCacheFile").value_or("");
  options.disk_cache = !flags.take_switch("--noBuilderCache");
  options.optimization_level = std::min(flags.take_integer("--builderOptimizationLevel", 0).value_or(3), 5);

  const std::string sparsity = take_choice(flags, "--sparsity", {"disable", "enable", "force"});
  if (sparsity == "force") throw Error(ErrorCode::kUnsupported, "--sparsity=force is refused: it changes the weights");
  if (sparsity == "enable") say(Severity::kInfo, "--sparsity has no effect: Ingot's kernels are dense");

  for (FlagList& group : flags.take_profiles()) settings.profiles.push_back(read_profile(group));
  const ProfileFlags unnumbered = read_profile(flags);
  if (settings.profiles.empty()) {
    settings.profiles.push_back(unnumbered);
  } else if (!unnumbered.min.empty() || !unnumbered.opt.empty() || !unnumbered.max.empty()) {
    throw bad_argument("shapes come before the first --profile")
        .hint("put each profile's shapes after its --profile=N");
  }
  settings.input_formats = read_boundary_formats(flags, "--inputIOFormats");
  settings.output_formats = read_boundary_formats(flags, "--outputIOFormats");
}

InferenceSettings read_inference(FlagList& flags) {
  InferenceSettings run;
  run.shapes = take_named_values(flags, "--shapes");
  run.input_files = take_named_values(flags, "--loadInputs");
  run.profile_index = flags.take_integer("--useProfile", 0).value_or(0);
  run.iterations = flags.take_integer("--iterations", 0).value_or(run.iterations);
  run.duration_seconds = flags.take_number("--duration", -1).value_or(run.duration_seconds);
  run.warm_up_ms = flags.take_number("--warmUp", 0).value_or(run.warm_up_ms);
  run.sleep_ms = flags.take_number("--sleepTime", 0).value_or(0);
  run.idle_ms = flags.take_number("--idleTime", 0).value_or(0);
  run.streams = flags.take_integer("--infStreams", 1).value_or(flags.take_integer("--streams", 1).value_or(1));
  run.thread_for_each_stream = flags.take_switch("--threads");
  run.transfers = !flags.take_switch("--noDataTransfers");
  if (flags.take_switch("--includeDataTransfers")) run.transfers = true;
  return run;
}

ReportSettings read_report(FlagList& flags) {
  ReportSettings report;
  report.average_runs = flags.take_integer("--avgRuns", 1).value_or(report.average_runs);
  if (const auto list = flags.take("--percentile")) {
    report.percentiles.clear();
    for (const std::string& text : split(*list, ',')) {
      const double percent = report.percentiles.emplace_back(parse_number(text));
      if (percent < 0 || percent > 100) throw bad_argument("--percentile takes 0 to 100, not {}", text);
    }
  }
  for (const char* flag : {"--profilingVerbosity", "--nvtxMode"}) {
    const std::string level = take_choice(flags, flag, {"layer_names_only", "detailed", "none", "default", "verbose"});
    report.detailed_layers |= level == "detailed" || level == "verbose";
  }
  report.dump_profile = flags.take_switch("--dumpProfile");
  report.dump_layers = flags.take_switch("--dumpLayerInfo");
  report.dump_shape_ranges = flags.take_switch("--dumpOptimizationProfile");
  report.dump_output = flags.take_switch("--dumpOutput");
  report.dump_raw_bindings = flags.take_switch("--dumpRawBindingsToFile");
  report.times_path = flags.take("--exportTimes").value_or("");
  report.profile_path = flags.take("--exportProfile").value_or("");
  report.layers_path = flags.take("--exportLayerInfo").value_or("");
  report.output_path = flags.take("--exportOutput").value_or("");
  return report;
}

FileUse files_used(const Settings& settings) {
  const ReportSettings& report = settings.report;
  FileUse files{.model = settings.model,
                .read = {settings.engine_to_load, settings.build.calibration_cache},
                .written = {settings.engine_to_save, settings.build.dla.export_path, settings.build.timing_cache,
                            report.times_path, report.profile_path, report.layers_path, report.output_path}};
  for (const auto& [name, path] : settings.inference.input_files) files.read.push_back(path);
  std::erase(files.written, "-");  // Several reports may follow one another in the log.
  return files;
}

}  // namespace

Settings read_settings(FlagList flags) {
  take_unsupported_flags(flags);
  Settings settings;
  settings.model = flags.take("--onnx").value_or("");
  settings.engine_to_load = flags.take("--loadEngine").value_or("");
  settings.engine_to_save = flags.take("--saveEngine").value_or("");
  settings.device = flags.take_integer("--device", 0);
  for (const char* flag : {"--skipInference", "--buildOnly"}) settings.skip_inference |= flags.take_switch(flag);
  read_build(flags, settings);
  settings.inference = read_inference(flags);
  settings.report = read_report(flags);

  if (!flags.remaining().empty()) {
    const FlagList::Flag& flag = flags.remaining()[0];
    throw bad_argument("Unknown option: {} {}", flag.name, flag.value.value_or(""))
        .hint(flag.name.starts_with('-') ? "see --help" : "each value follows its flag and =, as in --onnx=model.onnx");
  }
  if (settings.model.empty() && settings.engine_to_load.empty()) {
    throw bad_argument("there is nothing to run").hint("give --onnx=MODEL or --loadEngine=ENGINE");
  }
  if (!settings.engine_to_load.empty() && !settings.engine_to_save.empty()) {
    throw bad_argument("--loadEngine and --saveEngine exclude each other");
  }
  require_safe_outputs(files_used(settings));
  return settings;
}

}  // namespace ingot::tools
