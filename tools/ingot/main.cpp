// The command line of `ingot`. Only this file knows CLI11.

#include <CLI/CLI.hpp>
#include <algorithm>

#include "commands.h"
#include "common/console.h"
#include "common/numpy.h"
#include "common/text.h"
#include "ingot/engine.h"
#include "usage_hint.h"

namespace ingot::tools {
namespace {

constexpr int kUsageStatus = 2;
constexpr int kInterruptedStatus = 130;
constexpr const char* kBuildGroup = "Building";
constexpr const char* kImageGroup = "Images";

/// Adds flags to one command, under a heading of its help.
class Flags {
 public:
  using Reader = std::function<void(const std::string&)>;

  Flags(CLI::App& command, std::string group) : command_(command), group_(std::move(group)) {}

  /// `read` is called for each time that the flag is given.
  CLI::Option* value(const std::string& name, const std::string& kind, const std::string& help, const Reader& read) {
    const auto read_all = [name, read](const CLI::results_t& texts) {
      try {
        for (const std::string& text : texts) read(text);
      } catch (Error& error) {
        throw error.during("reading " + name.substr(name.find("--")));
      }
      return true;
    };
    return command_.add_option(name, read_all, help)->type_name(kind)->group(group_);
  }

  CLI::Option* text(const std::string& name, const std::string& kind, const std::string& help, std::string& target) {
    return value(name, kind, help, [&target](const std::string& given) {
      if (given.empty()) throw bad_argument("the value is empty");
      target = given;
    });
  }

  CLI::Option* repeated(const std::string& name, const std::string& kind, const std::string& help, const Reader& read) {
    return value(name, kind, help, read)->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  }

  void toggle(const std::string& name, const std::string& help, bool& target, bool value) {
    command_
        .add_flag_callback(
            name, [&target, value] { target = value; }, help)
        ->group(group_);
  }

 private:
  CLI::App& command_;
  std::string group_;
};

int integer_within(const std::string& text, int least, int most) {
  const std::int64_t number = parse_integer(text);
  if (number < least || number > most) throw bad_argument("{} is not from {} to {}", number, least, most);
  return static_cast<int>(number);
}

double positive_number(const std::string& text) {
  const double number = parse_number(text);
  if (number <= 0) throw bad_argument("{} is not above zero", text);
  return number;
}

std::vector<double> number_list(const std::string& text) {
  std::vector<double> numbers;
  for (const std::string& part : split(text, ',')) numbers.push_back(parse_number(part));
  return numbers;
}

/// The n-th range given for an input belongs to the n-th profile.
void add_shape(std::vector<Profile>& profiles, const std::string& text) {
  const auto [name, range] = parse_shape_flag(text);
  for (Profile& profile : profiles) {
    if (profile.emplace(name, range).second) return;
  }
  profiles.push_back({{name, range}});
}

void add_placement_flags(CLI::App& command, BuildOptions& options) {
  Flags(command, "Options")
      .repeated("--shape", "NAME=DIMS", "An input's shape, or its range as NAME=MIN:OPT:MAX. Repeat it for each input",
                [&](const std::string& text) { add_shape(options.profiles, text); });
  Flags flags(command, kBuildGroup);
  flags.text("--target", "TARGET",
             "auto (default), cuda, cuda:sm_87, cpu or reference, or several joined by commas; dla:orin or dla:xavier",
             options.target);
  flags.toggle("--no-fallback", "Fail if a node cannot run on the target", options.fallback, false);
  flags.repeated("--node-device", "PATTERN=dla|gpu", "With a DLA target, a device for the nodes that match",
                 [&](const std::string& text) {
                   const std::size_t cut = text.rfind('=');
                   const std::string device = cut == std::string::npos ? "" : lower_case(text.substr(cut + 1));
                   if (device != "dla" && device != "gpu")
                     throw bad_argument("'{}' is neither PATTERN=dla nor PATTERN=gpu", text);
                   options.dla.pins.push_back({text.substr(0, cut), device == "dla"});
                 });
}

void add_precision_flags(CLI::App& command, Arguments& arguments) {
  BuildOptions& options = arguments.build;
  Flags flags(command, kBuildGroup);
  flags.value("--precision", "TYPE", "fp32 (default), tf32, fp16, bf16, int8 or best",
              [&](const std::string& text) { options.precision = parse_precision(text); });
  flags.text("--data", "PATH", "Samples to calibrate and check on: .npz, .npy, images, or a folder", arguments.data);
  flags.value("--tolerance", "X", "The relative error allowed in each output",
              [&](const std::string& text) { options.tolerance = positive_number(text); });
  flags.repeated("--pin", "PATTERN=TYPE", "A precision for the nodes that match; * and ? are wildcards",
                 [&](const std::string& text) {
                   const std::size_t cut = text.rfind('=');
                   if (cut == std::string::npos) throw bad_argument("'{}' is not PATTERN=TYPE", text);
                   options.pins.push_back({text.substr(0, cut), parse_precision(text.substr(cut + 1))});
                 });
  flags.value("--calibrator", "METHOD", "auto (default), entropy, minmax, percentile or least-squares",
              [&](const std::string& text) { options.calibrator = parse_calibrator(text); });
  flags.value("--percentile", "X", "The share of magnitudes that the percentile method keeps (default 99.99)",
              [&](const std::string& text) { options.calibration_percentile = positive_number(text); });
  flags.text("--calibration-cache", "FILE", "INT8 scales to read, in TensorRT's format", options.calibration_cache);
  flags.text("--write-calibration-cache", "FILE", "Where to write them", options.calibration_cache_output);
  flags.toggle("--uncalibrated-int8", "INT8 on invented scales: for timing only", options.uncalibrated_int8, true);
}

void add_image_flags(CLI::App& command, Preprocessing& steps) {
  Flags images(command, kImageGroup);
  images.value("--resize", "N|HxW", "Scale the shorter side to N, or all to HxW, then cut out the model's size",
               [&](const std::string& text) {
                 for (const std::string& part : split(lower_case(text), 'x')) {
                   steps.resize.push_back(integer_within(part, 1, 65536));
                 }
                 if (steps.resize.size() > 2) throw bad_argument("'{}' is neither N nor HEIGHTxWIDTH", text);
               });
  images.value("--mean", "R,G,B", "Subtracted from the scaled pixels",
               [&](const std::string& text) { steps.mean = number_list(text); });
  images.value("--std", "R,G,B", "Then they are divided by this",
               [&](const std::string& text) { steps.deviation = number_list(text); });
  images.value("--scale", "X", "Multiplies pixels of 0 to 255 first (default 1/255)",
               [&](const std::string& text) { steps.scale = positive_number(text); });
  images.toggle("--bgr", "Blue first; --mean and --std follow that order", steps.bgr, true);
}

void add_build_flags(CLI::App& command, Arguments& arguments) {
  BuildOptions& options = arguments.build;
  add_placement_flags(command, options);
  add_precision_flags(command, arguments);
  Flags flags(command, kBuildGroup);
  flags.value("--optimization-level", "0..5", "How many tactics to time; 0 trusts the ranking (default 3)",
              [&](const std::string& text) { options.optimization_level = integer_within(text, 0, 5); });
  flags.text("--gpu-tier", "TIER", "The newest GPU instructions to use: plain, tensor or hopper", options.gpu_tier);
  flags.value("--host-memory", "SIZE", "Bounds the build's memory, as in 512M",
              [&](const std::string& text) { options.host_memory_bytes = parse_bytes(text); });
  flags.value("--workspace", "SIZE", "Bounds one tactic's scratch memory",
              [&](const std::string& text) { options.workspace_bytes = parse_bytes(text); });
  flags.value("--time-limit", "SECONDS", "Stop tuning after this long, and keep the best so far",
              [&](const std::string& text) { options.time_limit_seconds = positive_number(text); });
  flags.text("--timing-cache", "FILE", "Timings to read, if the file exists, and write back", options.timing_cache);
  flags.toggle("--no-cache", "Time every tactic afresh, and keep no timings", options.disk_cache, false);
  flags.value("--dla-core", "N", "With a DLA target, its core (default 0)",
              [&](const std::string& text) { options.dla.core = integer_within(text, 0, 1 << 30); });
  flags.text("--export-onnx", "FILE", "With a DLA target, write the rewritten model for TensorRT on the board",
             options.dla.export_path);
  flags.repeated("--metadata", "KEY=VALUE", "Text to keep in the engine", [&](const std::string& text) {
    const std::size_t cut = text.find('=');
    if (cut == std::string::npos) throw bad_argument("'{}' is not KEY=VALUE", text);
    options.metadata[text.substr(0, cut)] = text.substr(cut + 1);
  });

  Flags budgets(command, "Options");
  budgets.value("--device-memory", "SIZE", "Bounds the memory used on the GPU, as in 2G",
                [&](const std::string& text) { options.device_memory_bytes = parse_bytes(text); });
  budgets.value("--threads", "N", "CPU threads (default: all that the process may use)",
                [&](const std::string& text) { options.threads = integer_within(text, 1, 4096); });
  add_image_flags(command, arguments.preprocessing);
}

void add_running_flags(CLI::App& command, Arguments& arguments) {
  Flags flags(command, "Options");
  flags.repeated("-i,--input", "[NAME=]FILE", "An .npz keyed by the model's names, an .npy, a JPEG or a PNG",
                 [&](const std::string& text) { arguments.inputs.push_back(text); });
  flags.text("-o,--output", "FILE", "Write the outputs to an .npz, or the only one to an .npy", arguments.output);
  flags.toggle("--no-dependent-launch", "Start no GPU kernel before the last has ended", arguments.dependent_launch,
               false);
  flags.toggle("--nvtx", "Mark each inference and layer for Nsight; this is slower", arguments.nvtx_ranges, true);
}

void add_json_flag(CLI::App& command, Arguments& arguments) {
  Flags(command, "Options").text("--json", "FILE", "Write the figures as JSON; - is standard output", arguments.json);
}

void add_html_flag(CLI::App& command, Arguments& arguments) {
  Flags(command, "Options").text("--html", "FILE", "Write a report as one page that works offline", arguments.html);
}

std::vector<std::string> flags_given(const CLI::App& command, const std::string& group) {
  std::vector<std::string> names;
  for (const CLI::Option* flag : command.get_options()) {
    if (flag->get_group() == group && flag->count() > 0) names.push_back(flag->get_name());
  }
  return names;
}

/// They are easily taken to apply to arrays too, or to be kept in the engine.
void warn_of_idle_image_flags(const std::vector<std::string>& flags, const Arguments& arguments) {
  if (flags.empty() || !std::ranges::all_of(arguments.inputs, names_arrays)) return;
  if (!arguments.data.empty() && !names_arrays(arguments.data)) return;
  say(Severity::kWarning, "no image file is read, so these have no effect: " + joined(flags));
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "ingot " + version());
    app_.get_formatter()->column_width(32);
    app_.footer(
        "Example:\n  ingot build model.onnx --precision fp16 -o model.engine\n"
        "  ingot run model.engine --input in.npz --output out.npz\n\nEach command has its own --help.");
    add_build();
    add_run();
    add_bench();
    add_inspect();
    add_compare();
    add_command("doctor", "Say which GPU, driver and kernel compiler were found", "ingot doctor",
                [](const Arguments&) { return doctor_command(); });
  }

  int execute(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      if (error.get_exit_code() == 0) return app_.exit(error);
      const auto chosen = app_.get_subcommands();
      const std::string hint = usage_hint(chosen.empty() ? "" : chosen[0]->get_name(), app_.remaining(true));
      fmt::print(stderr, "error: {}\n  hint: {}\n", printable(error.what()), printable(hint));
      return kUsageStatus;
    }
    if (app_.get_subcommands().empty()) {
      fmt::print(stderr, "{}", app_.help());
      return kUsageStatus;
    }
    CLI::App* command = app_.get_subcommands()[0];
    arguments_.build_only_flags = flags_given(*command, kBuildGroup);
    start_log(verbose_ ? Severity::kVerbose : quiet_ ? Severity::kWarning : Severity::kInfo, write_line);
    warn_of_idle_image_flags(flags_given(*command, kImageGroup), arguments_);
    return actions_.at(command)(arguments_);
  }

  static void write_line(Severity severity, const std::string& line) {
    std::fflush(stdout);
    const char* prefix = severity == Severity::kError ? "error: " : severity == Severity::kWarning ? "warning: " : "";
    for (const std::string& part : split(line, '\n')) {
      // Further lines are indented, so that a line break in a name cannot pass for a message of its own.
      fmt::print(stderr, "{}{}\n", prefix != nullptr ? prefix : part.starts_with("  ") ? "" : "  ", part);
      prefix = nullptr;
    }
  }

 private:
  using Action = int (*)(const Arguments&);

  CLI::App& add_command(const std::string& name, const std::string& purpose, const std::string& example,
                        Action action) {
    CLI::App* command = app_.add_subcommand(name, purpose);
    command->footer("Example:\n  " + example);
    Flags flags(*command, "Options");
    flags.toggle("-v,--verbose", "Say more", verbose_, true);
    flags.toggle("-q,--quiet", "Say only warnings and errors", quiet_, true);
    actions_[command] = action;
    return *command;
  }

  void add_source(CLI::App& command, const std::string& name, const std::string& help) {
    command.add_option(name, arguments_.source, help)->required()->type_name("");
  }

  void add_build() {
    CLI::App& command = add_command("build", "Turn an ONNX model into an engine file",
                                    "ingot build model.onnx --precision fp16 -o model.engine \\\n"
                                    "      --shape input=1x3x224x224:8x3x224x224:32x3x224x224",
                                    build_command);
    add_source(command, "MODEL", "An ONNX file");
    Flags(command, "Options").text("-o,--output", "ENGINE", "The file to write", arguments_.output)->required();
    add_html_flag(command, arguments_);
    add_build_flags(command, arguments_);
  }

  void add_run() {
    CLI::App& command = add_command("run", "Run a model or an engine once",
                                    "ingot run model.engine --input in.npz --output out.npz\n"
                                    "  ingot run resnet.onnx --input cat.jpg --resize 256 --mean 0.485,0.456,0.406 \\\n"
                                    "      --std 0.229,0.224,0.225 --top 5 --labels classes.txt",
                                    run_command);
    add_source(command, "MODEL|ENGINE", "An engine, or an ONNX file to build for the inputs' shapes");
    add_running_flags(command, arguments_);
    Flags flags(command, "Options");
    flags.value("--top", "N", "Print the N highest scores of the first output",
                [this](const std::string& text) { arguments_.top = integer_within(text, 1, 1 << 30); });
    flags.text("--labels", "FILE", "Names for --top, one a line", arguments_.labels);
    add_build_flags(command, arguments_);
  }

  void add_bench() {
    CLI::App& command =
        add_command("bench", "Time a model or an engine, with its data resident on the device",
                    "ingot bench model.onnx --precision fp16 --shape input=8x3x224x224 --profile", bench_command);
    add_source(command, "MODEL|ENGINE", "An engine, or an ONNX file to build");
    Flags flags(command, "Options");
    add_json_flag(command, arguments_);
    add_html_flag(command, arguments_);
    flags.text("--trace", "FILE", "Write each layer's time as a Chrome trace", arguments_.trace);
    flags.toggle("--profile", "Time each layer too", arguments_.profile, true);
    flags.value("--seconds", "X", "Time for at least this long (default 1)",
                [this](const std::string& text) { arguments_.seconds = positive_number(text); });
    flags.text("--lock", "FILE", "Hold this lock while timing, so that processes take turns", arguments_.lock);
    add_running_flags(command, arguments_);
    add_build_flags(command, arguments_);
  }

  void add_inspect() {
    CLI::App& command =
        add_command("inspect", "Show what an engine holds, or what a model needs",
                    "ingot inspect model.onnx\n  ingot inspect model.engine --html report.html", inspect_command);
    add_source(command, "MODEL|ENGINE", "An engine or an ONNX file");
    command.add_flag_callback(
        "--json", [this] { arguments_.json = "-"; }, "Print JSON");
    add_html_flag(command, arguments_);
    add_placement_flags(command, arguments_.build);
  }

  void add_compare() {
    CLI::App& command =
        add_command("compare", "Show an engine's error against its model in FP32, by output and by layer",
                    "ingot compare model.onnx model.engine --data samples.npz", compare_command);
    add_source(command, "MODEL", "The ONNX file");
    command.add_option("ENGINE", arguments_.engine, "The engine that was built from it")->required()->type_name("");
    Flags flags(command, "Options");
    flags.text("--data", "PATH", "Samples: .npz, .npy, images, or a folder (default: synthetic)", arguments_.data);
    flags.value("--tolerance", "X", "The relative error allowed in each output (default: the engine's own)",
                [this](const std::string& text) { arguments_.build.tolerance = positive_number(text); });
    flags.value("--threads", "N", "CPU threads (default: all that the process may use)",
                [this](const std::string& text) { arguments_.build.threads = integer_within(text, 1, 4096); });
    add_json_flag(command, arguments_);
    add_html_flag(command, arguments_);
    add_image_flags(command, arguments_.preprocessing);
  }

  CLI::App app_{"Ingot turns an ONNX model into a tuned engine, and runs it.", "ingot"};
  Arguments arguments_;
  std::map<const CLI::App*, Action> actions_;
  bool verbose_ = false;
  bool quiet_ = false;
};

int fail(const std::string& message, int status = 1) {
  CommandLine::write_line(Severity::kError, printable(message, /*keep_line_breaks=*/true));
  return status;
}

}  // namespace
}  // namespace ingot::tools

int main(int argc, char** argv) {
  using namespace ingot::tools;
  try {
    const int status = CommandLine().execute(argc, argv);
    return std::fflush(stdout) == 0 ? status : fail("cannot write to standard output");
  } catch (const ingot::Error& error) {
    return fail(error.what(), error.code() == ingot::ErrorCode::kCancelled ? kInterruptedStatus : 1);
  } catch (const std::bad_alloc&) {
    return fail("out of host memory");
  } catch (const std::exception& error) {
    return fail(error.what());
  }
}
