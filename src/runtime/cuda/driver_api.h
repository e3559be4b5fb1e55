// The part of the CUDA driver's interface that we use, declared here so that Ingot builds without the toolkit.
// A test compares it with cuda.h. Handles and device addresses are all `void*`, and enumerations are `int`.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ingot::cuda {

enum DriverResult : int {
  kSuccess = 0,
  kErrorInvalidValue = 1,
  kErrorOutOfMemory = 2,
  kErrorNoDevice = 100,
};

enum DeviceAttribute : int {
  kMultiprocessorCount = 16,
  kL2CacheSize = 38,
  kComputeCapabilityMajor = 75,
  kComputeCapabilityMinor = 76,
  kSharedMemoryPerMultiprocessor = 81,
  kSharedMemoryPerBlockOptIn = 97,
};

enum FunctionAttribute : int { kMaxDynamicSharedBytes = 8, kNonPortableClusterSizeAllowed = 14 };

enum PointerAttribute : int {
  kPointerMemoryType = 2,
  kPointerIsManaged = 8,
  kPointerDeviceOrdinal = 9,
  kPointerRangeStart = 11,
  kPointerRangeSize = 12,
};

inline constexpr unsigned kMemoryTypeHost = 1;
inline constexpr unsigned kMemoryTypeDevice = 2;
inline constexpr unsigned kStreamNonBlocking = 1;
inline constexpr int kCaptureModeRelaxed = 2;
inline constexpr unsigned kSetCaptureDependencies = 1;
inline constexpr int kNodeAttributeClusterDimension = 4;
inline constexpr unsigned char kPortProgrammatic = 1;
inline constexpr unsigned char kDependencyProgrammatic = 1;

enum MapElement : int { kMapUint8 = 0, kMapUint16 = 1, kMapUint32 = 2, kMapUint64 = 4 };
enum MapSwizzle : int { kSwizzleNone = 0, kSwizzle32 = 1, kSwizzle64 = 2, kSwizzle128 = 3 };
inline constexpr int kInterleaveNone = 0;
inline constexpr int kPromote128Bytes = 2;
inline constexpr int kFillWithZeros = 0;

struct alignas(128) EncodedMap {
  std::uint64_t words[16];
};

/// Drivers before CUDA 12 read only as far as `extra`.
struct KernelNodeParams {
  void* function;
  unsigned grid[3];
  unsigned block[3];
  unsigned shared_bytes;
  void** arguments;
  void** extra;
  void* kernel;
  void* context;
};

struct alignas(8) NodeAttributeValue {
  unsigned cluster[3];
  char padding[52];
};

struct EdgeData {
  unsigned char from_port;
  unsigned char to_port;
  unsigned char type;
  unsigned char reserved[5];
};

// X(member, symbol, the CUDA version that gave the symbol this meaning, parameters...). A symbol with a suffix falls
// back on the plain one only for the two kernel node functions, whose older forms read a prefix of the same struct.
// clang-format off
#define INGOT_DRIVER_FUNCTIONS(X)                                                                                      \
  X(cuInit, cuInit, 2000, unsigned)                                                                                    \
  X(cuDriverGetVersion, cuDriverGetVersion, 2020, int*)                                                                \
  X(cuGetErrorName, cuGetErrorName, 6000, int, const char**)                                                           \
  X(cuGetErrorString, cuGetErrorString, 6000, int, const char**)                                                       \
  X(cuDeviceGet, cuDeviceGet, 2000, int*, int)                                                                         \
  X(cuDeviceGetName, cuDeviceGetName, 2000, char*, int, int)                                                           \
  X(cuDeviceGetAttribute, cuDeviceGetAttribute, 2000, int*, int, int)                                                  \
  X(cuDevicePrimaryCtxRetain, cuDevicePrimaryCtxRetain, 7000, void**, int)                                             \
  X(cuCtxGetCurrent, cuCtxGetCurrent, 4000, void**)                                                                    \
  X(cuCtxSetCurrent, cuCtxSetCurrent, 4000, void*)                                                                     \
  X(cuCtxGetDevice, cuCtxGetDevice, 2000, int*)                                                                        \
  X(cuMemGetInfo, cuMemGetInfo_v2, 3020, std::size_t*, std::size_t*)                                                   \
  X(cuMemAlloc, cuMemAlloc_v2, 3020, void**, std::size_t)                                                              \
  X(cuMemFree, cuMemFree_v2, 3020, void*)                                                                              \
  X(cuMemHostAlloc, cuMemHostAlloc, 2020, void**, std::size_t, unsigned)                                               \
  X(cuMemFreeHost, cuMemFreeHost, 2000, void*)                                                                         \
  X(cuMemcpyAsync, cuMemcpyAsync, 4000, void*, const void*, std::size_t, void*)                                        \
  X(cuMemsetD8Async, cuMemsetD8Async, 3020, void*, unsigned char, std::size_t, void*)                                  \
  X(cuPointerGetAttributes, cuPointerGetAttributes, 7000, unsigned, int*, void**, const void*)                         \
  X(cuStreamCreate, cuStreamCreate, 2000, void**, unsigned)                                                            \
  X(cuStreamDestroy, cuStreamDestroy_v2, 4000, void*)                                                                  \
  X(cuStreamSynchronize, cuStreamSynchronize, 2000, void*)                                                             \
  X(cuStreamWaitEvent, cuStreamWaitEvent, 3020, void*, void*, unsigned)                                                \
  X(cuStreamIsCapturing, cuStreamIsCapturing, 10000, void*, int*)                                                      \
  X(cuStreamGetCaptureInfo, cuStreamGetCaptureInfo_v2, 11030, void*, int*, std::uint64_t*, void**, void* const**,      \
    std::size_t*)                                                                                                      \
  X(cuStreamUpdateCaptureDependencies, cuStreamUpdateCaptureDependencies, 11030, void*, void**, std::size_t, unsigned) \
  X(cuThreadExchangeStreamCaptureMode, cuThreadExchangeStreamCaptureMode, 10010, int*)                                 \
  X(cuEventCreate, cuEventCreate, 2000, void**, unsigned)                                                              \
  X(cuEventDestroy, cuEventDestroy_v2, 4000, void*)                                                                    \
  X(cuEventRecord, cuEventRecord, 2000, void*, void*)                                                                  \
  X(cuEventSynchronize, cuEventSynchronize, 2000, void*)                                                               \
  X(cuEventElapsedTime, cuEventElapsedTime, 2000, float*, void*, void*)                                                \
  X(cuModuleLoadData, cuModuleLoadData, 2000, void**, const void*)                                                     \
  X(cuModuleUnload, cuModuleUnload, 2000, void*)                                                                       \
  X(cuModuleGetFunction, cuModuleGetFunction, 2000, void**, void*, const char*)                                        \
  X(cuFuncSetAttribute, cuFuncSetAttribute, 9000, void*, int, int)                                                     \
  X(cuGraphCreate, cuGraphCreate, 10000, void**, unsigned)                                                             \
  X(cuGraphDestroy, cuGraphDestroy, 10000, void*)                                                                      \
  X(cuGraphAddKernelNode, cuGraphAddKernelNode_v2, 12000, void**, void*, void* const*, std::size_t,                    \
    const KernelNodeParams*)                                                                                           \
  X(cuGraphKernelNodeSetAttribute, cuGraphKernelNodeSetAttribute, 11000, void*, int, const NodeAttributeValue*)        \
  X(cuGraphInstantiateWithFlags, cuGraphInstantiateWithFlags, 11040, void**, void*, unsigned long long)                \
  X(cuGraphExecKernelNodeSetParams, cuGraphExecKernelNodeSetParams_v2, 12000, void*, void*, const KernelNodeParams*)   \
  X(cuGraphExecDestroy, cuGraphExecDestroy, 10000, void*)                                                              \
  X(cuGraphLaunch, cuGraphLaunch, 10000, void*, void*)

/// Null in older drivers.
#define INGOT_OPTIONAL_DRIVER_FUNCTIONS(X)                                                                             \
  X(cuGraphAddDependencies, cuGraphAddDependencies_v2, 12030, void*, void* const*, void* const*, const EdgeData*,      \
    std::size_t)                                                                                                       \
  X(cuFuncGetParamInfo, cuFuncGetParamInfo, 12040, void*, std::size_t, std::size_t*, std::size_t*)                     \
  X(cuTensorMapEncodeTiled, cuTensorMapEncodeTiled, 12000, EncodedMap*, int, unsigned, void*, const std::uint64_t*,    \
    const std::uint64_t*, const unsigned*, const unsigned*, int, int, int, int)                                        \
  X(cuTensorMapEncodeIm2col, cuTensorMapEncodeIm2col, 12000, EncodedMap*, int, unsigned, void*, const std::uint64_t*,  \
    const std::uint64_t*, const int*, const int*, unsigned, unsigned, const unsigned*, int, int, int, int)
// clang-format on

struct DriverApi {
#define INGOT_DECLARE(member, symbol, version, ...) int (*member)(__VA_ARGS__) = nullptr;
  INGOT_DRIVER_FUNCTIONS(INGOT_DECLARE)
  INGOT_OPTIONAL_DRIVER_FUNCTIONS(INGOT_DECLARE)
#undef INGOT_DECLARE
};

/// For tests: from now on, new objects use this table instead of libcuda. Null restores libcuda.
void replace_driver(const DriverApi* api);

}  // namespace ingot::cuda
