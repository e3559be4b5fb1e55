// Preloaded into a program that uses libingot.so, this gives it an emulated GPU: sm_90, or $INGOT_EMULATED_GPU. An
// empty $CUDA_VISIBLE_DEVICES hides it, as it would a real one.
#include <cstdlib>

#include "emulation/emulated_gpu.h"

namespace {

// The GPU is never removed, because the program's static objects may use it to the last.
__attribute__((constructor)) void install_emulated_gpu() {
  unsetenv("LD_PRELOAD");  // The compiler that it runs has no use for it.
  if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES"); visible != nullptr && *visible == '\0') return;
  const char* architecture = std::getenv("INGOT_EMULATED_GPU");
  [[maybe_unused]] static const auto* const gpu = new ingot::emulation::EmulatedGpu(
      architecture != nullptr ? static_cast<int>(std::strtol(architecture, nullptr, 10)) : 90);
}

}  // namespace
