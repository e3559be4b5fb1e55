#include "binding.h"
#include "common/report_json.h"
#include "shared/layer_information.h"
#include "shared/raw_memory.h"

namespace ingot::python {
namespace {

using LayerTimes = std::vector<std::tuple<std::string, double>>;

Memory memory_for(bool on_device) { return on_device ? Memory::kDevice : Memory::kHost; }

LayerTimes named_times(const std::vector<LayerTime>& times) {
  LayerTimes named;
  for (const LayerTime& time : times) named.emplace_back(time.name, time.microseconds);
  return named;
}

/// A bfloat16 input arrives as float32, since NumPy has no such type.
NamedTensors inputs_for(const Context& context, const HostArrays& arrays) {
  NamedTensors inputs = tensors_of(arrays);
  for (auto& [name, tensor] : inputs) {
    if (context.engine().input(name).dtype == DType::kBfloat16) tensor = tensor.converted(DType::kBfloat16);
  }
  return inputs;
}

void bind_engine(nb::module_& module) {
  nb::class_<Engine>(module, "Engine")
      .def_static("load", &Engine::load, WithoutGil())
      .def_static(
          "deserialize",
          [](const HostArray& bytes) { return without_gil([&] { return Engine::deserialize(bytes_of(bytes)); }); })
      .def("save", &Engine::save, WithoutGil())
      .def("serialize",
           [](const Engine& engine) {
             const std::string bytes = without_gil([&] { return engine.serialize(); });
             return nb::bytes(bytes.data(), bytes.size());
           })
      .def(
          "report", [](const Engine& engine) { return tools::json_text(engine); }, WithoutGil())
      .def(
          "prepare", [](const Engine& engine) { return engine.prepare().target; }, WithoutGil())
      .def("layer_information",
           [](const Engine& engine) {
             const auto found =
                 without_gil([&] { return compat::layer_information(engine, engine.report().plans.at(0)); });
             nb::list lines;
             for (const std::string& line : found.lines) lines.append(lenient_text(line));
             return nb::make_tuple(lines, found.objects, lenient_text(found.text), found.json);
           })
      .def("metadata",
           [](const Engine& engine) {
             nb::dict metadata;
             for (const auto& [key, value] : engine.metadata()) {
               metadata[lenient_text(key)] = nb::bytes(value.data(), value.size());
             }
             return metadata;
           })
      .def("profiles",
           [](const Engine& engine) {
             ProfileTuples profiles;
             for (const Profile& profile : engine.profiles()) {
               auto& ranges = profiles.emplace_back();
               for (const auto& [name, range] : profile) ranges[name] = {range.min, range.opt, range.max};
             }
             return profiles;
           })
      .def("synthetic_inputs", [](const Engine& engine, const NamedShapes& shapes, std::uint64_t seed) {
        return arrays_of(without_gil([&] { return synthetic_inputs(engine, shapes, seed); }));
      });
}

void bind_array_calls(nb::class_<Context>& type) {
  type.def("run",
           [](Context& context, const HostArrays& arrays) {
             const NamedTensors inputs = inputs_for(context, arrays);
             return arrays_of(without_gil([&] { return context.run(inputs); }));
           })
      .def("profile",
           [](Context& context, const HostArrays& arrays, int runs) {
             const NamedTensors inputs = inputs_for(context, arrays);
             return named_times(without_gil([&] { return context.profile(inputs, runs); }));
           })
      .def("benchmark", [](Context& context, const HostArrays& arrays, double seconds) {
        const NamedTensors inputs = inputs_for(context, arrays);
        const BenchmarkResult times = without_gil([&] { return context.benchmark(inputs, {.seconds = seconds}); });
        return std::tuple(times.median_ms, times.min_ms, times.max_ms, times.enqueue_ms);
      });
}

void bind_pointer_calls(nb::class_<Context>& type) {
  using Name = const std::string&;
  using Address = std::uintptr_t;
  type.def(
      "set_input_shape", [](Context& c, Name name, const Dims& dims) { c.set_input_shape(name, dims); }, WithoutGil());
  type.def(
      "input_shape", [](Context& c, Name name) { return c.input_shape(name); }, WithoutGil());
  type.def(
      "output_shape", [](Context& c, Name name) { return c.output_shape(name); }, WithoutGil());
  type.def(
      "max_output_shape", [](Context& c, Name name) { return c.max_output_shape(name); }, WithoutGil());
  type.def("all_shapes_set", &Context::all_shapes_set);
  type.def(
      "bind_input",
      [](Context& c, Name name, Address address, bool on_device, std::size_t bytes) {
        c.bind_input(name, pointer_at(address), memory_for(on_device), bytes);
      },
      WithoutGil());
  type.def(
      "bind_output",
      [](Context& c, Name name, Address address, bool on_device, std::size_t bytes) {
        c.bind_output(name, pointer_at(address), memory_for(on_device), bytes);
      },
      WithoutGil());
  type.def(
      "enqueue", [](Context& c, Address stream) { c.enqueue(pointer_at(stream)); }, WithoutGil());
  type.def(
      "profile_bound", [](Context& c, Address stream) { return named_times(c.profile(pointer_at(stream))); },
      WithoutGil());
  type.def("synchronize", &Context::synchronize, WithoutGil());
  type.def(
      "store_late_output",
      [](const Context& c, Name name, Address address, Address stream) {
        compat::store_late_output(c, name, pointer_at(address), pointer_at(stream));
      },
      WithoutGil());
}

}  // namespace

void bind_runtime(nb::module_& module) {
  bind_engine(module);
  nb::class_<Context> context(module, "Context");
  context
      .def(
          "__init__",
          [](Context* self, const Engine& engine, int threads, std::uint64_t device_memory, bool dependent_launch,
             bool nvtx_ranges) {
            new (self) Context(engine, {threads, device_memory, dependent_launch, nvtx_ranges});
          },
          WithoutGil())
      .def_prop_ro("on_gpu", [](const Context& self) { return self.preferred_memory() == Memory::kDevice; })
      .def_prop_ro("working_bytes", &Context::working_bytes);
  bind_array_calls(context);
  bind_pointer_calls(context);
  module.attr("UNKNOWN_SIZE") = Context::kUnknownSize;
}

}  // namespace ingot::python
