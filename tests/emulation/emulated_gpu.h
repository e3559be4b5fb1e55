// A GPU for tests that runs the kernels' real source on the CPU. It is no back end, and its times mean nothing.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "targets/cuda/compiler.h"

namespace ingot::emulation {

struct GpuOptions {
  int architecture = 90;
  int multiprocessors = 4;
  std::uint64_t memory_bytes = std::uint64_t{4} << 30;
  /// The allocation of GPU memory with this number fails, as if another program held the memory for a moment.
  int failing_allocation = -1;
  /// Functions that came later are missing.
  int driver_version = 13000;
  /// What events report. It is long, so that whoever times a kernel is soon content.
  double microseconds_per_kernel = 10'000;
};

/// What the driver has been asked since the GPU was installed.
struct DriverCounts {
  int allocations = 0;
  int instantiations = 0;
  int node_updates = 0;
  int graph_launches = 0;
  int plain_edges = 0;
  int programmatic_edges = 0;
};

/// While one exists, the CUDA runtime and `compile_kernel` use it instead of the driver and NVRTC. There is one at a
/// time. A kernel's fault comes as a kDevice error from the call that launched it.
class EmulatedGpu {
 public:
  explicit EmulatedGpu(int architecture) : EmulatedGpu(GpuOptions{.architecture = architecture}) {}
  explicit EmulatedGpu(const GpuOptions& options);
  EmulatedGpu(const EmulatedGpu&) = delete;
  EmulatedGpu& operator=(const EmulatedGpu&) = delete;
  ~EmulatedGpu();

 private:
  const cuda::KernelCompiler* previous_compiler_;
};

/// Why nothing can be emulated here, which is for want of a C++ compiler, or nothing.
std::optional<std::string> emulation_refusal();

DriverCounts driver_counts();

/// As cuStreamBeginCapture and cuStreamEndCapture, which the runtime itself never calls.
int begin_capture(void* stream, int mode);
int end_capture(void* stream, void** graph);

}  // namespace ingot::emulation
