#include "binding.h"
#include "common/report_json.h"
#include "common/text.h"

namespace ingot::python {
namespace {

/// Calls into Python from a build. The first exception, Ctrl-C included, cancels the build and is raised after it.
class Callbacks {
 public:
  ProgressCallback progress(nb::handle function) {
    return [this, function](const std::string& stage, std::size_t done, std::size_t total) {
      return guarded([&] {
        if (PyErr_CheckSignals() != 0) throw nb::python_error();
        return function.is_none() || !function(lenient_text(stage), done, total).is(nb::bool_(false));
      });
    };
  }

  SampleSource samples(nb::handle function) {
    return [this, function](std::size_t index) {
      std::optional<NamedTensors> sample;
      const bool succeeded = guarded([&] {
        const nb::object arrays = function(index);
        if (!arrays.is_none()) sample = tensors_of(nb::cast<HostArrays>(arrays));
        return true;
      });
      if (!succeeded) throw Error(ErrorCode::kCancelled, "the samples could not be read");
      return sample;
    };
  }

  template <class Work>
  auto around(const Work& work) {
    try {
      auto result = without_gil(work);
      if (!failure_) return result;
    } catch (const Error&) {
      if (!failure_) throw;
    }
    std::rethrow_exception(failure_);
  }

 private:
  template <class Call>
  bool guarded(const Call& call) {
    const nb::gil_scoped_acquire acquire;  // Which also guards failure_.
    try {
      return !failure_ && call();
    } catch (...) {
      failure_ = std::current_exception();
      return false;
    }
  }

  std::exception_ptr failure_;
};

/// An option that is absent or None keeps its default.
class OptionReader {
 public:
  explicit OptionReader(nb::dict given) : given_(std::move(given)) {}

  nb::object value(const char* name) const { return given_.contains(name) ? nb::object(given_[name]) : nb::none(); }

  template <class T>
  bool read(const char* name, T& target) const {
    const nb::object given = value(name);
    if (given.is_none()) return false;
    if (!nb::try_cast(given, target)) {
      throw nb::type_error(fmt::format("{} cannot be {}", name, nb::repr(given).c_str()).c_str());
    }
    return true;
  }

  template <class T>
  void read_size(const char* name, T& target) const {
    if (!nb::isinstance<nb::str>(value(name))) return void(read(name, target));
    target = tools::parse_bytes(nb::cast<std::string>(value(name)));
  }

 private:
  nb::dict given_;
};

/// "chw16", or with a type, "int8:dla_linear".
TensorFormat format_named(const std::string& text) {
  const std::size_t colon = text.find(':');
  const auto layout = tools::find_layout(text.substr(colon + 1));
  if (!layout) {
    throw tools::bad_argument("'{}' is no format", text)
        .hint("give chw16, chw32, dla_linear or dla_hwc4, after float16: or int8: if you like");
  }
  if (colon != std::string::npos) return {*layout, dtype_named(text.substr(0, colon))};
  return {*layout, *layout == TensorFormat::Layout::kChw32 ? DType::kInt8 : DType::kFloat16};
}

void read_precision_options(const OptionReader& given, BuildOptions& options) {
  if (std::string name; given.read("precision", name)) options.precision = tools::parse_precision(name);
  if (std::string name; given.read("calibrator", name)) options.calibrator = tools::parse_calibrator(name);
  if (std::vector<std::tuple<std::string, std::string>> pins; given.read("pins", pins)) {
    for (const auto& [pattern, name] : pins) options.pins.push_back({pattern, tools::parse_precision(name)});
  }
  if (std::map<std::string, std::string> types; given.read("io_types", types)) {
    for (const auto& [name, type] : types) options.io_types[name] = dtype_named(type);
  }
  if (std::map<std::string, std::string> formats; given.read("io_formats", formats)) {
    for (const auto& [name, text] : formats) options.io_formats[name] = format_named(text);
  }
  given.read("tolerance", options.tolerance);
  given.read("percentile", options.calibration_percentile);
  given.read("calibration_cache", options.calibration_cache);
  given.read("write_calibration_cache", options.calibration_cache_output);
  given.read("dynamic_ranges", options.dynamic_ranges);
  given.read("uncalibrated_int8", options.uncalibrated_int8);
}

void read_dla_options(const OptionReader& given, DlaOptions& dla) {
  given.read("dla_core", dla.core);
  given.read("export_onnx", dla.export_path);
  if (std::vector<std::tuple<std::string, std::string>> pins; given.read("node_devices", pins)) {
    for (const auto& [pattern, device] : pins) {
      if (device != "dla" && device != "gpu")
        throw nb::value_error(fmt::format("a device is dla or gpu, not '{}'", device).c_str());
      dla.pins.push_back({pattern, device == "dla"});
    }
  }
  if (std::map<std::string, std::uint64_t> pools; given.read("dla_pools", pools)) {
    const std::map<std::string, std::uint64_t*> known{
        {"sram", &dla.sram_bytes}, {"local_dram", &dla.local_dram_bytes}, {"global_dram", &dla.global_dram_bytes}};
    for (const auto& [name, bytes] : pools) {
      if (!known.contains(name))
        throw nb::value_error(
            fmt::format("a DLA's pools are sram, local_dram and global_dram, not '{}'", name).c_str());
      *known.at(name) = bytes;
    }
  }
}

BuildOptions options_of(const nb::dict& arguments, Callbacks& callbacks) {
  const OptionReader given(arguments);
  BuildOptions options;
  read_precision_options(given, options);
  read_dla_options(given, options.dla);
  given.read("target", options.target);
  if (ProfileTuples profiles; given.read("profiles", profiles)) options.profiles = profiles_of(profiles);
  if (HostArrays arrays; given.read("input_values", arrays)) {
    for (const auto& [name, tensor] : tensors_of(arrays)) options.input_values[name] = tensor.clone();
  }
  given.read_size("host_memory", options.host_memory_bytes);
  given.read_size("device_memory", options.device_memory_bytes);
  given.read_size("workspace", options.workspace_bytes);
  given.read("threads", options.threads);
  given.read("time_limit", options.time_limit_seconds);
  given.read("cache", options.disk_cache);
  given.read("timing_cache", options.timing_cache);
  given.read("optimization_level", options.optimization_level);
  given.read("gpu_tier", options.gpu_tier);
  given.read("fallback", options.fallback);
  if (std::map<std::string, nb::bytes> metadata; given.read("metadata", metadata)) {
    for (const auto& [key, value] : metadata) options.metadata[key].assign(value.c_str(), value.size());
  }
  // The dictionary keeps both functions alive.
  if (!given.value("data").is_none()) options.data = callbacks.samples(given.value("data"));
  options.progress = callbacks.progress(given.value("progress"));
  return options;
}

Engine build_model(const Model& model, const nb::dict& arguments) {
  Callbacks callbacks;
  const BuildOptions options = options_of(arguments, callbacks);
  return callbacks.around([&] { return build(model, options); });
}

std::string inspect(const Model& model, const nb::dict& arguments) {
  Callbacks callbacks;
  const BuildOptions options = options_of(arguments, callbacks);
  return callbacks.around([&] { return tools::json_text(inspect_model(model, options)); });
}

std::string compare_with_model(const Model& model, const Engine& engine, const nb::dict& arguments) {
  Callbacks callbacks;
  const BuildOptions given = options_of(arguments, callbacks);
  const CompareOptions options{given.data, given.tolerance, given.threads, given.progress};
  return callbacks.around([&] { return tools::json_text(compare(model, engine, options)); });
}

}  // namespace

void bind_builder(nb::module_& module) {
  module.def("compare", compare_with_model);
  module.def("build", build_model);
  module.def("inspect", inspect);
  module.def("merge_timing_caches", merge_timing_caches, WithoutGil());
}

}  // namespace ingot::python
