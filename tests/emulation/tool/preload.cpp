// Preloaded into a program that uses libingot.so, this gives it an emulated GPU: sm_90, or $INGOT_EMULATED_GPU.
#include <cstdlib>

#include "emulation/emulated_gpu.h"

namespace {

// The GPU is never removed, because the program's static objects may use it to the last.
__attribute__((constructor)) void install_emulated_gpu() {
  unsetenv("LD_PRELOAD");  // The compiler that it runs has no use for it.
  const char* architecture = std::getenv("INGOT_EMULATED_GPU");
  [[maybe_unused]] static const auto* const gpu = new ingot::emulation::EmulatedGpu(
      architecture != nullptr ? static_cast<int>(std::strtol(architecture, nullptr, 10)) : 90);
}

}  // namespace
