#include "binding.h"
#include "common/text.h"

namespace ingot::python {
namespace {

void raise_in_python(const std::exception_ptr& exception, void* /*payload*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const Error& error) {
    const nb::object type = nb::module_::import_("ingot.errors").attr("_BY_CODE")[static_cast<int>(error.code())];
    PyErr_SetObject(type.ptr(), lenient_text(error.what()).ptr());
  }
}

void write_to_python(Severity severity, const std::string& line) {
  const nb::gil_scoped_acquire acquire;
  try {
    nb::module_::import_("ingot._log").attr("write")(static_cast<int>(severity), lenient_text(line));
  } catch (nb::python_error& error) {
    if (error.matches(PyExc_KeyboardInterrupt)) return PyErr_SetInterrupt();  // For the build's next check.
    error.discard_as_unraisable("Ingot's log");
  }
}

nb::dict describe_machine() {
  const MachineInfo machine = without_gil(machine_info);
  nb::dict info, gpu;
  if (machine.gpu) {
    gpu["name"] = machine.gpu->name;
    gpu["architecture"] = machine.gpu->architecture;
    gpu["multiprocessors"] = machine.gpu->multiprocessors;
    gpu["memory_bytes"] = machine.gpu->memory_bytes;
    gpu["driver_version"] = machine.gpu->driver_version;
  }
  info["gpu"] = machine.gpu ? nb::object(gpu) : nb::none();
  info["gpu_problem"] = machine.gpu_problem;
  info["nvrtc_version"] = machine.nvrtc_version;
  info["nvrtc_problem"] = machine.nvrtc_problem;
  info["threads"] = machine.threads;
  info["host_memory_bytes"] = machine.host_memory_bytes;
  info["auto_target"] = machine.auto_target;
  return info;
}

void bind_module(nb::module_& module) {
  nb::register_exception_translator(raise_in_python);
  module.def("version", version);
  module.def("parse_bytes", [](const std::string& text) { return tools::parse_bytes(text); });
  module.def("machine_info", describe_machine);
  module.def(
      "log_to_python", [](bool on) { set_log_sink(on ? LogSink(write_to_python) : LogSink()); }, WithoutGil());
  bind_arrays(module);
  bind_runtime(module);
  bind_model(module);
  bind_builder(module);
}

}  // namespace
}  // namespace ingot::python

NB_MODULE(_native, module) { ingot::python::bind_module(module); }
