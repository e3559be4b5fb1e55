#include "runtime/cuda/driver.h"

#include <dlfcn.h>

#include <array>
#include <atomic>
#include <list>
#include <mutex>

#include "base/error.h"

namespace ingot::cuda {
namespace {

DriverApi load_libcuda() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw error(ErrorCode::kDevice, "no NVIDIA driver was found ({})", dlerror());
  DriverApi api;
#define INGOT_LOAD(member, symbol, ...) api.member = reinterpret_cast<decltype(api.member)>(dlsym(library, #symbol));
  INGOT_DRIVER_FUNCTIONS(INGOT_LOAD)
  INGOT_OPTIONAL_DRIVER_FUNCTIONS(INGOT_LOAD)
  if (api.cuGraphAddKernelNode == nullptr) {
    INGOT_LOAD(cuGraphAddKernelNode, cuGraphAddKernelNode, 10000)
    INGOT_LOAD(cuGraphExecKernelNodeSetParams, cuGraphExecKernelNodeSetParams, 10010)
  }
#undef INGOT_LOAD
  return api;
}

void require_function(bool present, const char* name) {
  if (!present) throw error(ErrorCode::kDevice, "the NVIDIA driver is older than CUDA 11.4: it lacks {}", name);
}

Driver open_driver(const DriverApi& api) {
#define INGOT_REQUIRE(member, ...) require_function(api.member != nullptr, #member);
  INGOT_DRIVER_FUNCTIONS(INGOT_REQUIRE)
#undef INGOT_REQUIRE
  Driver opened{api};
  const int started = api.cuInit(0);
  if (started == kErrorNoDevice) throw error(ErrorCode::kDevice, "the NVIDIA driver sees no GPU");
  opened.check(started, "start");

  DeviceInfo& info = opened.device;
  void* current = nullptr;
  opened.check(api.cuCtxGetCurrent(&current), "find its context");
  opened.check(current != nullptr ? api.cuCtxGetDevice(&info.ordinal) : api.cuDeviceGet(&info.ordinal, 0),
               "find a GPU");
  const auto attribute = [&](DeviceAttribute which) {
    int value = 0;
    opened.check(api.cuDeviceGetAttribute(&value, which, info.ordinal), "describe the GPU");
    return value;
  };
  std::array<char, 256> name{};
  opened.check(api.cuDeviceGetName(name.data(), name.size() - 1, info.ordinal), "name the GPU");
  info.name = name.data();
  info.architecture = 10 * attribute(kComputeCapabilityMajor) + attribute(kComputeCapabilityMinor);
  info.multiprocessors = attribute(kMultiprocessorCount);
  info.shared_bytes_per_block = attribute(kSharedMemoryPerBlockOptIn);
  info.shared_bytes_per_multiprocessor = attribute(kSharedMemoryPerMultiprocessor);
  info.l2_bytes = attribute(kL2CacheSize);
  opened.check(api.cuDriverGetVersion(&info.driver_version), "give its version");
  opened.check(api.cuDevicePrimaryCtxRetain(&opened.context, info.ordinal), "open the GPU");
  return opened;
}

std::atomic<const Driver*> replacement_driver{nullptr};

}  // namespace

void Driver::fail(int result, const char* action) const {
  const char* name = nullptr;
  const char* text = nullptr;
  cuGetErrorName(result, &name);
  cuGetErrorString(result, &text);
  throw error(result == kErrorOutOfMemory ? ErrorCode::kOutOfMemory : ErrorCode::kDevice,
              "the GPU driver could not {}: {} ({})", action, text != nullptr ? text : "unknown error",
              name != nullptr ? std::string(name) : std::to_string(result));
}

const Driver& driver() {
  if (const Driver* replacement = replacement_driver.load()) return *replacement;
  // Never destroyed, because static objects may give handles back while the process exits.
  static const Driver* const real = new Driver(open_driver(load_libcuda()));
  return *real;
}

void replace_driver(const DriverApi* api) {
  static std::mutex mutex;
  static auto* const opened = new std::list<Driver>;
  const std::lock_guard lock(mutex);
  replacement_driver = api != nullptr ? &opened->emplace_back(open_driver(*api)) : nullptr;
}

// A failure to switch shows in the next call, which is checked.
ContextScope::ContextScope(const Driver& driver) noexcept : driver_(driver) {
  void* current = nullptr;
  driver_.cuCtxGetCurrent(&current);
  if (current == driver_.context) return;
  foreign_ = current;
  driver_.cuCtxSetCurrent(driver_.context);
}

ContextScope::~ContextScope() {
  if (foreign_ != nullptr) driver_.cuCtxSetCurrent(foreign_);
}

}  // namespace ingot::cuda
