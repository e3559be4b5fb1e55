// The device, its memory, streams and events.
#include "emulation/fake_driver.h"

#include <cstdio>
#include <cstring>
#include <mutex>

#include "emulation/grid.h"
#include "emulation/tensor_map.h"

namespace ingot::emulation {

FakeDevice fake_device;

namespace {

using cuda::kErrorInvalidValue;
using cuda::kSuccess;

std::mutex driver_mutex;
thread_local std::string last_reason;
thread_local void* current_context = nullptr;

template <class T, class Value>
int give(T* result, const Value& value) {
  *result = static_cast<T>(value);
  return kSuccess;
}

int device_attribute(int attribute) {
  const GpuOptions& options = fake_device.options;
  switch (attribute) {
    case cuda::kMultiprocessorCount:
      return options.multiprocessors;
    case cuda::kL2CacheSize:
      return 4 << 20;
    case cuda::kComputeCapabilityMajor:
      return options.architecture / 10;
    case cuda::kComputeCapabilityMinor:
      return options.architecture % 10;
    case cuda::kSharedMemoryPerMultiprocessor:
      return fake_device.shared_bytes_per_block() + (options.architecture >= 80 ? 1024 : 0);
    default:
      return fake_device.shared_bytes_per_block();
  }
}

void install_device(cuda::DriverApi& api) {
  api.cuInit = [](unsigned) -> int { return kSuccess; };
  api.cuDriverGetVersion = [](int* version) { return give(version, fake_device.options.driver_version); };
  api.cuGetErrorName = [](int, const char** name) { return give(name, "emulated"); };
  api.cuGetErrorString = [](int, const char** text) { return give(text, last_reason.c_str()); };
  api.cuDeviceGet = [](int* device, int) { return give(device, 0); };
  api.cuCtxGetDevice = [](int* device) { return give(device, 0); };
  api.cuDeviceGetName = [](char* name, int size, int) -> int {
    std::snprintf(name, size, "emulated sm_%d", fake_device.options.architecture);
    return kSuccess;
  };
  api.cuDeviceGetAttribute = [](int* value, int attribute, int) { return give(value, device_attribute(attribute)); };
  api.cuDevicePrimaryCtxRetain = [](void** context, int) { return give(context, &fake_device); };
  api.cuCtxGetCurrent = [](void** context) { return give(context, current_context); };
  api.cuCtxSetCurrent = [](void* context) { return give(&current_context, context); };
  api.cuThreadExchangeStreamCaptureMode = [](int*) -> int { return kSuccess; };
}

std::uint64_t free_bytes() {
  std::uint64_t used = 0;
  for (const auto& [address, allocation] : allocations()) used += allocation->pinned ? 0 : allocation->memory.bytes();
  return fake_device.options.memory_bytes - std::min(used, fake_device.options.memory_bytes);
}

int allocate(void** pointer, std::size_t bytes, bool pinned) {
  return driver_call([&] {
    if (bytes == 0) return refuse_call(kErrorInvalidValue, "an allocation is empty");
    const bool unlucky = fake_device.counts.allocations++ == fake_device.options.failing_allocation;
    if (!pinned && (unlucky || bytes > free_bytes())) return refuse_call(cuda::kErrorOutOfMemory, "out of memory");
    auto* allocation = new Allocation(bytes, pinned);
    allocations()[allocation->memory.data()] = allocation;
    return give(pointer, allocation->memory.data());
  });
}

int deallocate(void* pointer) {
  return driver_call([&]() -> int {
    const auto entry = allocations().extract(pointer);
    if (entry.empty()) return refuse_call(kErrorInvalidValue, "the pointer is no allocation");
    delete entry.mapped();
    return kSuccess;
  });
}

/// Pageable memory cannot be checked.
bool strays(const void* pointer, std::size_t bytes) {
  const Allocation* allocation = allocation_near(pointer);
  return allocation != nullptr && !allocation->memory.holds(pointer, bytes);
}

int refuse_range(const void* pointer, std::size_t bytes) {
  return refuse_call(kErrorInvalidValue, formatted("{} bytes do not fit from {}", bytes, describe_address(pointer)));
}

int describe_pointer(unsigned count, int* attributes, void** results, const void* pointer) {
  return driver_call([&]() -> int {
    const Allocation* allocation = allocation_near(pointer);
    if (allocation == nullptr || !allocation->memory.holds(pointer, 1)) return kSuccess;
    for (unsigned i = 0; i < count; ++i) {
      if (attributes[i] == cuda::kPointerMemoryType) {
        give(static_cast<unsigned*>(results[i]), allocation->pinned ? cuda::kMemoryTypeHost : cuda::kMemoryTypeDevice);
      } else if (attributes[i] == cuda::kPointerRangeStart) {
        give(static_cast<std::uintptr_t*>(results[i]), reinterpret_cast<std::uintptr_t>(allocation->memory.data()));
      } else if (attributes[i] == cuda::kPointerRangeSize) {
        give(static_cast<std::size_t*>(results[i]), allocation->memory.bytes());
      }
    }
    return kSuccess;
  });
}

void install_memory(cuda::DriverApi& api) {
  api.cuMemGetInfo = [](std::size_t* free, std::size_t* total) {
    *total = fake_device.options.memory_bytes;
    return driver_call([&] { return give(free, free_bytes()); });
  };
  api.cuMemAlloc = [](void** pointer, std::size_t bytes) { return allocate(pointer, bytes, false); };
  api.cuMemHostAlloc = [](void** pointer, std::size_t bytes, unsigned) { return allocate(pointer, bytes, true); };
  api.cuMemFree = api.cuMemFreeHost = deallocate;
  api.cuMemcpyAsync = [](void* target, const void* source, std::size_t bytes, void* stream) {
    return driver_call([&] {
      if (strays(target, bytes)) return refuse_range(target, bytes);
      if (strays(source, bytes)) return refuse_range(source, bytes);
      return enqueue(stream, [=] { std::memmove(target, source, bytes); });
    });
  };
  api.cuMemsetD8Async = [](void* target, unsigned char byte, std::size_t bytes, void* stream) {
    return driver_call([&] {
      if (allocation_near(target) == nullptr || strays(target, bytes)) return refuse_range(target, bytes);
      return enqueue(stream, [=] { std::memset(target, byte, bytes); });
    });
  };
  api.cuPointerGetAttributes = describe_pointer;
}

template <class T>
int create(void** handle, unsigned /*flags*/) {
  return driver_call([&] { return give(handle, new T()); });
}

template <class T>
int destroy(void* handle) {
  delete static_cast<T*>(handle);
  return kSuccess;
}

void install_streams(cuda::DriverApi& api) {
  api.cuStreamCreate = create<FakeStream>;
  api.cuStreamDestroy = destroy<FakeStream>;
  api.cuStreamSynchronize = [](void* stream) {
    return driver_call([&]() -> int {
      return is_being_captured(stream) ? refuse_call(kErrorCaptureUnsupported, "the stream is being captured")
                                       : kSuccess;
    });
  };
  api.cuStreamWaitEvent = [](void*, void*, unsigned) -> int { return kSuccess; };
  api.cuStreamIsCapturing = [](void* stream, int* status) { return give(status, is_being_captured(stream)); };
  // An event is the time at which it was recorded.
  api.cuEventCreate = create<double>;
  api.cuEventDestroy = destroy<double>;
  api.cuEventRecord = [](void* event, void*) {
    return driver_call([&] { return give(static_cast<double*>(event), fake_device.clock_microseconds); });
  };
  api.cuEventSynchronize = [](void*) -> int { return kSuccess; };
  api.cuEventElapsedTime = [](float* milliseconds, void* start, void* stop) {
    return give(milliseconds, (*static_cast<double*>(stop) - *static_cast<double*>(start)) / 1000);
  };
}

}  // namespace

int FakeDevice::shared_bytes_per_block() const {
  const int architecture = options.architecture;
  if (architecture == 90 || architecture == 100) return 227 << 10;
  if (architecture == 80 || architecture == 87) return 163 << 10;
  if (architecture > 80) return 99 << 10;
  if (architecture == 75) return 64 << 10;
  return (architecture >= 70 ? 96 : 48) << 10;
}

int refuse_call(int code, std::string reason) {
  last_reason = std::move(reason);
  return code;
}

int driver_call(const std::function<int()>& body) {
  if (current_context != &fake_device) return refuse_call(kErrorInvalidContext, "the context is not current");
  const std::lock_guard lock(driver_mutex);
  return body();
}

bool is_being_captured(const void* stream) {
  // The handles 1 and 2 name the default streams.
  return reinterpret_cast<std::uintptr_t>(stream) > 2 && static_cast<const FakeStream*>(stream)->capture != nullptr;
}

DriverCounts driver_counts() {
  const std::lock_guard lock(driver_mutex);
  return fake_device.counts;
}

cuda::DriverApi start_fake_driver(const GpuOptions& options) {
  fake_device = {options};
  install_synchronization();
  install_transaction_barriers();
  install_tensor_cores();
  install_copies();

  cuda::DriverApi api;
  install_device(api);
  install_memory(api);
  install_streams(api);
  install_graphs(api);
  install_map_encoders(api, [](const char* reason) { return refuse_call(kErrorInvalidValue, reason); });
#define INGOT_DROP_IF_NEWER(member, symbol, version, ...) \
  if (options.driver_version < (version)) api.member = nullptr;
  INGOT_OPTIONAL_DRIVER_FUNCTIONS(INGOT_DROP_IF_NEWER)
#undef INGOT_DROP_IF_NEWER
  return api;
}

}  // namespace ingot::emulation
