#include "commands.h"
#include "common/table.h"
#include "common/text.h"
#include "ingot/device.h"
#include "ingot/engine.h"

namespace ingot::tools {

int doctor_command() {
  const MachineInfo machine = machine_info();
  const bool has_compiler = !machine.nvrtc_version.empty();
  Table table("<<");
  table.add({"Ingot", version()});
  if (const auto& gpu = machine.gpu) {
    table.add({"GPU", fmt::format("{}, sm_{}, {} multiprocessors, {}", gpu->name, gpu->architecture,
                                  gpu->multiprocessors, bytes_text(static_cast<double>(gpu->memory_bytes)))});
    table.add({"driver", "for CUDA " + gpu->driver_version});
  } else {
    table.add({"GPU", "none: " + split(machine.gpu_problem, '\n')[0]});
  }
  table.add({"NVRTC", has_compiler ? machine.nvrtc_version + ", " + machine.nvrtc_path
                                   : "none: " + split(machine.nvrtc_problem, '\n')[0]});
  table.add({"CPU", fmt::format("{} threads, {} available", machine.threads,
                                bytes_text(static_cast<double>(machine.host_memory_bytes)))});
  table.add({"cache", machine.cache_folder});
  table.add({"--target auto", machine.auto_target});
  table.print();

  if (machine.gpu && has_compiler) {
    fmt::print("\nEngines build, tune and run on the GPU.\n");
  } else if (machine.gpu) {
    fmt::print(
        "\nGPU engines run here, but building one needs NVRTC: install the CUDA toolkit, or\n"
        "`pip install nvidia-cuda-nvrtc` beside Ingot's Python package.\n");
  } else {
    fmt::print("\nEngines build and run on the CPU. {}\n",
               has_compiler ? "To build for a GPU elsewhere, name it: --target cuda:sm_87."
                            : "The GPU needs NVIDIA's driver, and NVRTC to build for it.");
  }
  return machine.gpu && !has_compiler ? 1 : 0;
}

}  // namespace ingot::tools
