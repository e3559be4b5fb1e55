// The emulated GPU's driver. Work is done as it is enqueued, one call at a time.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "emulation/emulated_gpu.h"
#include "runtime/cuda/driver_api.h"

namespace ingot::emulation {

/// Resets the counts, and gives the table for a GPU with these options.
cuda::DriverApi start_fake_driver(const GpuOptions& options);

// The rest is shared by the driver's files.

struct FakeDevice {
  GpuOptions options;
  DriverCounts counts;
  double clock_microseconds = 0;
  int shared_bytes_per_block() const;
};

extern FakeDevice fake_device;

struct FakeGraph;

struct FakeStream {
  FakeGraph* capture = nullptr;
  std::vector<void*> capture_frontier;
};

inline constexpr int kErrorInvalidContext = 201;
inline constexpr int kErrorLaunchFailed = 719;
inline constexpr int kErrorCaptureUnsupported = 900;

/// Returns `code`, and keeps the reason for cuGetErrorString.
int refuse_call(int code, std::string reason);

/// Runs a call's body under the driver's lock, if this thread has made the context current.
int driver_call(const std::function<int()>& body);

bool is_being_captured(const void* stream);
/// Does the work now, or adds it to the stream's capture.
int enqueue(void* stream, std::function<void()> work);

void install_graphs(cuda::DriverApi& api);

}  // namespace ingot::emulation
