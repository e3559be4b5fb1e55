// Compares our declarations of the driver with the toolkit's, at compile time.
#if __has_include(<cudaTypedefs.h>)
#include <cudaTypedefs.h>
#endif

#if CUDA_VERSION >= 13000

#include <cstddef>
#include <type_traits>

#include "runtime/cuda/driver_api.h"

namespace ingot::cuda {
namespace {

/// We pass handles and device addresses as `void*`, and enumerations as `int`.
template <class Ours, class Theirs>
constexpr bool passes_alike() {
  if constexpr (std::is_void_v<std::remove_pointer_t<Ours>>) {
    return std::is_pointer_v<Theirs> || std::is_same_v<Theirs, CUdeviceptr>;
  } else if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
    return passes_alike<std::remove_cv_t<std::remove_pointer_t<Ours>>,
                        std::remove_cv_t<std::remove_pointer_t<Theirs>>>();
  } else {
    return sizeof(Ours) == sizeof(Theirs) && std::is_pointer_v<Ours> == std::is_pointer_v<Theirs> &&
           std::is_floating_point_v<Ours> == std::is_floating_point_v<Theirs>;
  }
}

template <class... Ours, class... Theirs>
constexpr bool called_alike(int (*)(Ours...), CUresult (*)(Theirs...)) {
  return (passes_alike<Ours, Theirs>() && ...);
}

#define INGOT_COMPARE(member, symbol, version, ...) \
  static_assert(called_alike(static_cast<int (*)(__VA_ARGS__)>(nullptr), PFN_##member##_v##version{}), #symbol);
INGOT_DRIVER_FUNCTIONS(INGOT_COMPARE)
INGOT_OPTIONAL_DRIVER_FUNCTIONS(INGOT_COMPARE)

constexpr bool same(int ours, int theirs) { return ours == theirs; }

static_assert(same(kSuccess, CUDA_SUCCESS) && same(kErrorInvalidValue, CUDA_ERROR_INVALID_VALUE));
static_assert(same(kErrorOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY) && same(kErrorNoDevice, CUDA_ERROR_NO_DEVICE));
static_assert(same(kMultiprocessorCount, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
static_assert(same(kL2CacheSize, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE));
static_assert(same(kComputeCapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR));
static_assert(same(kComputeCapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
static_assert(same(kSharedMemoryPerMultiprocessor, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR));
static_assert(same(kSharedMemoryPerBlockOptIn, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
static_assert(same(kMaxDynamicSharedBytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES));
static_assert(same(kNonPortableClusterSizeAllowed, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED));
static_assert(same(kPointerMemoryType, CU_POINTER_ATTRIBUTE_MEMORY_TYPE));
static_assert(same(kPointerIsManaged, CU_POINTER_ATTRIBUTE_IS_MANAGED));
static_assert(same(kPointerDeviceOrdinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL));
static_assert(same(kPointerRangeStart, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR));
static_assert(same(kPointerRangeSize, CU_POINTER_ATTRIBUTE_RANGE_SIZE));
static_assert(same(kMemoryTypeHost, CU_MEMORYTYPE_HOST) && same(kMemoryTypeDevice, CU_MEMORYTYPE_DEVICE));
static_assert(same(kStreamNonBlocking, CU_STREAM_NON_BLOCKING));
static_assert(same(kCaptureModeRelaxed, CU_STREAM_CAPTURE_MODE_RELAXED));
static_assert(same(kSetCaptureDependencies, CU_STREAM_SET_CAPTURE_DEPENDENCIES));
static_assert(same(kNodeAttributeClusterDimension, CU_KERNEL_NODE_ATTRIBUTE_CLUSTER_DIMENSION));
static_assert(same(kPortProgrammatic, CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC));
static_assert(same(kDependencyProgrammatic, CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC));
static_assert(same(kMapUint8, CU_TENSOR_MAP_DATA_TYPE_UINT8) && same(kMapUint16, CU_TENSOR_MAP_DATA_TYPE_UINT16));
static_assert(same(kMapUint32, CU_TENSOR_MAP_DATA_TYPE_UINT32) && same(kMapUint64, CU_TENSOR_MAP_DATA_TYPE_UINT64));
static_assert(same(kSwizzleNone, CU_TENSOR_MAP_SWIZZLE_NONE) && same(kSwizzle32, CU_TENSOR_MAP_SWIZZLE_32B));
static_assert(same(kSwizzle64, CU_TENSOR_MAP_SWIZZLE_64B) && same(kSwizzle128, CU_TENSOR_MAP_SWIZZLE_128B));
static_assert(same(kInterleaveNone, CU_TENSOR_MAP_INTERLEAVE_NONE));
static_assert(same(kPromote128Bytes, CU_TENSOR_MAP_L2_PROMOTION_L2_128B));
static_assert(same(kFillWithZeros, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));

static_assert(alignof(EncodedMap) % alignof(CUtensorMap) == 0);
static_assert(offsetof(KernelNodeParams, grid) == offsetof(CUDA_KERNEL_NODE_PARAMS, gridDimX));
static_assert(offsetof(KernelNodeParams, block) == offsetof(CUDA_KERNEL_NODE_PARAMS, blockDimX));
static_assert(offsetof(KernelNodeParams, shared_bytes) == offsetof(CUDA_KERNEL_NODE_PARAMS, sharedMemBytes));
static_assert(offsetof(KernelNodeParams, arguments) == offsetof(CUDA_KERNEL_NODE_PARAMS, kernelParams));
static_assert(offsetof(KernelNodeParams, extra) == offsetof(CUDA_KERNEL_NODE_PARAMS_v1, extra));
static_assert(offsetof(KernelNodeParams, kernel) == sizeof(CUDA_KERNEL_NODE_PARAMS_v1));
static_assert(offsetof(NodeAttributeValue, cluster) == offsetof(CUlaunchAttributeValue, clusterDim));
static_assert(offsetof(EdgeData, from_port) == offsetof(CUgraphEdgeData, from_port));
static_assert(offsetof(EdgeData, type) == offsetof(CUgraphEdgeData, type));

}  // namespace
}  // namespace ingot::cuda

#endif
