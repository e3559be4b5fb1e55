#include "preparation.h"

#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include "common/console.h"
#include "common/files.h"
#include "common/text.h"
#include "ingot/build.h"

namespace ingot::tools {
namespace {

std::vector<std::string> names_of(const std::vector<TensorInfo>& tensors) {
  std::vector<std::string> names;
  names.reserve(tensors.size());
  for (const TensorInfo& tensor : tensors) names.push_back(tensor.name);
  return names;
}

/// Reads the model only if a flag needs its names.
class ModelNames {
 public:
  explicit ModelNames(std::string path) : path_(std::move(path)) {}

  const ModelReport& report() {
    const MutedLog muted;
    if (!report_) report_ = inspect_model(path_, {.target = "reference"});
    return *report_;
  }

  NamedShapes shapes(const NamedValues& entries) {
    bool has_pattern = false;
    for (const auto& entry : entries) has_pattern |= entry.first.find('*') != std::string::npos;
    NamedShapes shapes;
    for (const auto& [name, dims] : has_pattern ? resolve_names(entries, names_of(report().inputs)) : entries) {
      shapes[name] = parse_dims(dims);
    }
    return shapes;
  }

 private:
  std::string path_;
  std::optional<ModelReport> report_;
};

Profile complete_profile(const ProfileFlags& flags, const NamedValues& shapes_to_run, ModelNames& model) {
  NamedShapes min = model.shapes(flags.min), opt = model.shapes(flags.opt), max = model.shapes(flags.max);
  // Inserting never replaces, so each missing bound takes the first of these that exists.
  const NamedShapes run = model.shapes(shapes_to_run);
  opt.insert(max.begin(), max.end());
  opt.insert(min.begin(), min.end());
  opt.insert(run.begin(), run.end());
  Profile profile;
  for (const auto& [name, dims] : opt) {
    profile[name] = {min.try_emplace(name, dims).first->second, dims, max.try_emplace(name, dims).first->second};
  }
  return profile;
}

void set_boundary_formats(const std::vector<BoundaryFormat>& formats, const std::vector<TensorInfo>& tensors,
                          BuildOptions& options) {
  if (formats.size() > 1 && formats.size() != tensors.size()) {
    throw bad_argument("{} formats are given for {}", formats.size(), joined(names_of(tensors)))
        .hint("give one for all, or one for each");
  }
  for (std::size_t i = 0; i < tensors.size() && !formats.empty(); ++i) {
    const auto& [type, layout] = formats[i % formats.size()];
    if (layout) {
      options.io_formats[tensors[i].name] = {
          *layout, type.value_or(layout == TensorFormat::Layout::kChw32 ? DType::kInt8 : DType::kFloat16)};
    } else if (type && *type != tensors[i].dtype) {
      options.io_types[tensors[i].name] = *type;
    }
  }
}

BuildOptions complete_options(const Settings& settings) {
  BuildOptions options = settings.build;
  ModelNames model(settings.model);
  for (const ProfileFlags& flags : settings.profiles) {
    Profile profile = complete_profile(flags, settings.inference.shapes, model);
    if (!profile.empty()) options.profiles.push_back(std::move(profile));
  }
  if (!settings.input_formats.empty() || !settings.output_formats.empty()) {
    set_boundary_formats(settings.input_formats, model.report().inputs, options);
    set_boundary_formats(settings.output_formats, model.report().outputs, options);
  }
  return options;
}

void say_size(std::string_view verb, const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return;
  say(Severity::kInfo,
      fmt::format("{} engine with size: {:g} MiB", verb, static_cast<double>(status.st_size) / 0x1p20));
}

}  // namespace

Engine obtain_engine(const Settings& settings) {
  const double started = seconds_now();
  if (!settings.engine_to_load.empty()) {
    Engine engine = Engine::load(settings.engine_to_load);
    say_size("Loaded", settings.engine_to_load);
    return engine;
  }
  BuildOptions options = complete_options(settings);
  BuildMonitor monitor;
  options.progress = monitor.callback();
  Engine engine = build(settings.model, options);
  say(Severity::kInfo, fmt::format("Engine built in {:g} sec.", seconds_now() - started));
  if (!settings.engine_to_save.empty()) {
    engine.save(settings.engine_to_save);
    say_size("Created", settings.engine_to_save);
  }
  return engine;
}

NamedTensors prepare_inputs(const Engine& engine, const InferenceSettings& settings,
                            const std::vector<BoundaryFormat>& formats) {
  if (settings.profile_index >= std::ssize(engine.profiles())) {
    throw bad_argument("--useProfile is {}, but the engine's last profile is {}", settings.profile_index,
                       engine.profiles().size() - 1);
  }
  const std::vector<std::string> names = names_of(engine.inputs());
  NamedShapes shapes;
  for (const auto& [name, range] : engine.profiles()[settings.profile_index]) shapes[name] = range.opt;
  for (const auto& [name, dims] : resolve_names(settings.shapes, names)) {
    // In one of the DLA's formats an input has a single shape, which is a padded form of the one that was typed.
    const std::size_t index = std::ranges::find(names, name) - names.begin();
    if (formats.empty() || !formats[index % formats.size()].layout) shapes[name] = parse_dims(dims);
  }

  NamedTensors inputs = synthetic_inputs(engine, shapes);
  for (const auto& [name, path] : resolve_names(settings.input_files, names)) {
    const FileContents contents = read_file(path);
    Tensor tensor(inputs.at(name).dtype(), inputs.at(name).dims());
    if (contents.bytes.size() != tensor.bytes()) {
      throw bad_argument("'{}' has {} bytes, but input '{}' ({}, {}) needs {}", path, contents.bytes.size(), name,
                         to_string(tensor.dtype()), dims_text(tensor.dims()), tensor.bytes())
          .hint("write the bare elements, as numpy's tofile does, and give the shape with --shapes");
    }
    if (tensor.bytes() > 0) std::memcpy(tensor.data(), contents.bytes.data(), tensor.bytes());
    inputs[name] = tensor;
  }
  return inputs;
}

}  // namespace ingot::tools
