#include "emulation/emulated_gpu.h"

#include "base/error.h"
#include "emulation/fake_driver.h"
#include "emulation/host_compiler.h"

namespace ingot::emulation {

EmulatedGpu::EmulatedGpu(const GpuOptions& options) : previous_compiler_(cuda::replace_compiler(&host_compiler())) {
  ensure(previous_compiler_ != &host_compiler(), "there is one emulated GPU at a time");
  const cuda::DriverApi api = start_fake_driver(options);
  cuda::replace_driver(&api);
}

EmulatedGpu::~EmulatedGpu() {
  cuda::replace_driver(nullptr);
  cuda::replace_compiler(previous_compiler_);
}

std::optional<std::string> emulation_refusal() { return host_compiler().refusal(0); }

}  // namespace ingot::emulation
