#include "base/disk_cache.h"
#include "base/host_memory.h"
#include "base/parallel.h"
#include "builder/target_chain.h"
#include "ingot/device.h"
#include "runtime/cuda/device.h"
#include "targets/cuda/compiler.h"

namespace ingot {

MachineInfo machine_info() {
  MachineInfo info;
  if (const auto device = cuda::find_device(&info.gpu_problem)) {
    info.gpu = {device->name, device->architecture, device->multiprocessors, device->total_memory_bytes,
                formatted("{}.{}", device->driver_version / 1000, device->driver_version % 1000 / 10)};
  }
  if (const auto nvrtc = cuda::find_nvrtc(&info.nvrtc_problem)) {
    info.nvrtc_version = nvrtc->version;
    info.nvrtc_path = nvrtc->path;
  }
  info.threads = available_threads();
  info.host_memory_bytes = available_host_bytes();
  info.cache_folder = cache_folder();
  info.auto_target = choose_automatic_target().name;
  return info;
}

}  // namespace ingot
