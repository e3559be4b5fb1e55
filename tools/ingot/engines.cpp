#include "engines.h"

#include "common/console.h"
#include "common/files.h"
#include "common/numpy.h"
#include "common/samples.h"
#include "common/text.h"
#include "ingot/build.h"

namespace ingot::tools {
namespace {

NamedShapes shapes_to_run(const Arguments& arguments) {
  NamedShapes shapes;
  if (arguments.build.profiles.empty()) return shapes;
  for (const auto& [name, range] : arguments.build.profiles[0]) shapes[name] = range.opt;
  return shapes;
}

BuildOptions options_for_inputs(BuildOptions options, const NamedTensors& inputs) {
  if (options.profiles.empty()) options.profiles.emplace_back();
  for (const auto& [name, tensor] : inputs) {
    options.profiles[0].try_emplace(name, ShapeRange{tensor.dims(), tensor.dims(), tensor.dims()});
  }
  options.input_values = inputs;
  // Real inputs check a 16-bit engine better than synthetic ones, but one sample is too little to calibrate on.
  if (options.precision == Precision::kFp16 || options.precision == Precision::kBf16) {
    options.data = one_sample(inputs);
  }
  return options;
}

}  // namespace

Engine build_engine(const Arguments& arguments, BuildOptions options) {
  if (!arguments.data.empty()) {
    options.data = open_samples(arguments.data, signature_of_model(arguments.source, options), arguments.preprocessing);
  }
  BuildMonitor monitor;
  options.progress = monitor.callback();
  return build(arguments.source, options);
}

Comparison compare_with_model(const Arguments& arguments, const Engine& engine, SampleSource fallback) {
  BuildMonitor monitor;
  return compare(
      arguments.source, engine,
      {.data = arguments.data.empty() ? std::move(fallback)
                                      : open_samples(arguments.data, engine.inputs(), arguments.preprocessing),
       .tolerance = arguments.build.tolerance,
       .threads = arguments.build.threads,
       .progress = monitor.callback()});
}

SampleSource one_sample(const NamedTensors& inputs) {
  return [inputs](std::size_t index) { return index == 0 ? std::optional(inputs) : std::nullopt; };
}

Session open_session(const Arguments& arguments, bool make_up_inputs) {
  const bool synthetic = make_up_inputs && arguments.inputs.empty();
  NamedTensors inputs;
  const Engine engine = [&] {
    if (Engine::is_engine_file(arguments.source)) {
      Engine loaded = Engine::load(arguments.source);
      if (!arguments.build_only_flags.empty()) {
        say(Severity::kWarning, fmt::format("'{}' is already built, so these have no effect: {}", arguments.source,
                                            joined(arguments.build_only_flags)));
      }
      if (!synthetic) inputs = load_inputs(arguments.inputs, loaded.inputs(), arguments.preprocessing);
      return loaded;
    }
    if (synthetic) return build_engine(arguments, arguments.build);
    // Some models cannot even be read without their inputs' ranks or values.
    const Signature signature =
        signature_of_model(arguments.source, options_for_inputs(arguments.build, load_named_arrays(arguments.inputs)));
    inputs = load_inputs(arguments.inputs, signature, arguments.preprocessing);
    return build_engine(arguments, options_for_inputs(arguments.build, inputs));
  }();
  if (synthetic) inputs = synthetic_inputs(engine, shapes_to_run(arguments));
  return {Context(engine, {.threads = arguments.build.threads,
                           .device_memory_bytes = arguments.build.device_memory_bytes,
                           .dependent_launch = arguments.dependent_launch,
                           .nvtx_ranges = arguments.nvtx_ranges}),
          inputs};
}

void save_outputs(const std::string& path, const NamedTensors& outputs) {
  if (extension_of(path) != ".npy") return write_npz(path, outputs);
  if (outputs.size() != 1) {
    throw bad_argument("'{}' can hold one array, but the model has {} outputs", path, outputs.size())
        .hint("name an .npz file");
  }
  write_npy(path, outputs.begin()->second);
}

}  // namespace ingot::tools
