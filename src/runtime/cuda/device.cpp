#include "runtime/cuda/device.h"

#include <array>

#include "base/error.h"
#include "runtime/cuda/driver.h"

namespace ingot::cuda {

DeviceInfo require_device() {
  const Driver& gpu = driver();
  const ContextScope scope(gpu);
  const CaptureExemption exemption(gpu);
  std::size_t free_bytes = 0;
  std::size_t total_bytes = 0;
  gpu.check(gpu.cuMemGetInfo(&free_bytes, &total_bytes), "measure the GPU's memory");
  DeviceInfo info = gpu.device;
  info.free_memory_bytes = free_bytes;
  info.total_memory_bytes = total_bytes;
  return info;
}

std::optional<DeviceInfo> find_device(std::string* why_not) {
  try {
    return require_device();
  } catch (const Error& failure) {
    if (why_not != nullptr) *why_not = failure.message();
    return std::nullopt;
  }
}

// Errors are dropped: after a fault or at exit the driver refuses everything, and reclaims it all anyway.
void detail::Release::operator()(void* handle) const noexcept {
  const ContextScope scope(*driver);
  const CaptureExemption exemption(*driver);
  const std::array releases{driver->cuMemFree,         driver->cuMemFreeHost,  driver->cuStreamDestroy,
                            driver->cuEventDestroy,    driver->cuModuleUnload, driver->cuGraphDestroy,
                            driver->cuGraphExecDestroy};
  releases[static_cast<int>(kind)](handle);
}

DeviceMemory::DeviceMemory(std::size_t bytes) : bytes_(bytes) {
  if (bytes == 0) return;
  const Driver& gpu = driver();
  const ContextScope scope(gpu);
  const CaptureExemption exemption(gpu);
  void* data = nullptr;
  const int result = gpu.cuMemAlloc(&data, bytes);
  if (result == kErrorOutOfMemory) {
    throw error(ErrorCode::kOutOfMemory, "{} do not fit in the GPU's memory, of which {} are free",
                format_bytes(static_cast<double>(bytes)),
                format_bytes(static_cast<double>(require_device().free_memory_bytes)));
  }
  gpu.check(result, "allocate memory");
  handle_ = gpu.own(data, HandleKind::kDeviceMemory);
}

PinnedMemory::PinnedMemory(std::size_t bytes) : bytes_(bytes) {
  if (bytes == 0) return;
  const Driver& gpu = driver();
  const ContextScope scope(gpu);
  const CaptureExemption exemption(gpu);
  void* data = nullptr;
  gpu.check(gpu.cuMemHostAlloc(&data, bytes, 0), "allocate pinned memory");
  handle_ = gpu.own(data, HandleKind::kPinnedMemory);
}

Stream::Stream() {
  const Driver& gpu = driver();
  const ContextScope scope(gpu);
  void* stream = nullptr;
  gpu.check(gpu.cuStreamCreate(&stream, kStreamNonBlocking), "create a stream");
  handle_ = gpu.own(stream, HandleKind::kStream);
}

void Stream::synchronize() const { cuda::synchronize(handle()); }

Event::Event() {
  const Driver& gpu = driver();
  const ContextScope scope(gpu);
  void* event = nullptr;
  gpu.check(gpu.cuEventCreate(&event, 0), "create an event");
  handle_ = gpu.own(event, HandleKind::kEvent);
}

void Event::record(void* stream) {
  const Driver& gpu = driver();
  const ContextScope scope(gpu);
  gpu.check(gpu.cuEventRecord(handle(), stream), "record an event");
}

void Event::synchronize() const {
  const Driver& gpu = driver();
  const ContextScope scope(gpu);
  gpu.check(gpu.cuEventSynchronize(handle()), "finish its work");
}

void Event::block(void* stream) const {
  const Driver& gpu = driver();
  const ContextScope scope(gpu);
  gpu.check(gpu.cuStreamWaitEvent(stream, handle(), 0), "make a stream wait");
}

double Event::microseconds_since(const Event& start) const {
  synchronize();
  const Driver& gpu = driver();
  const ContextScope scope(gpu);
  float milliseconds = 0;
  gpu.check(gpu.cuEventElapsedTime(&milliseconds, start.handle(), handle()), "time its work");
  return 1000.0 * milliseconds;
}

void copy(void* target, const void* source, std::size_t bytes, void* stream) {
  if (bytes == 0) return;
  const Driver& gpu = driver();
  const ContextScope scope(gpu);
  gpu.check(gpu.cuMemcpyAsync(target, source, bytes, stream), "copy memory");
}

void fill(void* target, std::uint8_t byte, std::size_t bytes, void* stream) {
  if (bytes == 0) return;
  const Driver& gpu = driver();
  const ContextScope scope(gpu);
  gpu.check(gpu.cuMemsetD8Async(target, byte, bytes, stream), "fill memory");
}

void synchronize(void* stream) {
  const Driver& gpu = driver();
  const ContextScope scope(gpu);
  const CaptureExemption exemption(gpu);
  gpu.check(gpu.cuStreamSynchronize(stream), "finish its work");
}

bool is_capturing(void* stream) {
  if (stream == nullptr) return false;  // The default stream cannot be captured.
  const Driver& gpu = driver();
  const ContextScope scope(gpu);
  int status = 0;
  gpu.check(gpu.cuStreamIsCapturing(stream, &status), "use the stream");
  return status != 0;
}

PointerInfo describe_pointer(const void* pointer) {
  const Driver& gpu = driver();
  const ContextScope scope(gpu);
  unsigned type = 0;
  unsigned managed = 0;
  int ordinal = 0;
  std::uintptr_t start = 0;
  std::size_t size = 0;
  std::array<int, 5> attributes{kPointerMemoryType, kPointerIsManaged, kPointerDeviceOrdinal, kPointerRangeStart,
                                kPointerRangeSize};
  std::array<void*, 5> results{&type, &managed, &ordinal, &start, &size};
  const int result = gpu.cuPointerGetAttributes(attributes.size(), attributes.data(), results.data(), pointer);
  PointerInfo info;
  if (result == kErrorInvalidValue) return info;
  gpu.check(result, "describe a pointer");
  if (managed != 0) {
    info.kind = PointerInfo::Kind::kManaged;
  } else if (type == kMemoryTypeDevice) {
    info.kind = ordinal == gpu.device.ordinal ? PointerInfo::Kind::kDevice : PointerInfo::Kind::kOtherDevice;
  } else if (type == kMemoryTypeHost) {
    info.kind = PointerInfo::Kind::kPinned;
  }
  const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(pointer) - start;
  if (offset < size) info.bytes_left = size - offset;
  return info;
}

}  // namespace ingot::cuda
