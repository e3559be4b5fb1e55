#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace ingot::cuda {

/// The host memory that NVRTC takes: once for its code, and for each compilation while it lasts.
inline constexpr std::uint64_t kCompilerCodeBytes = 80 << 20;
inline constexpr std::uint64_t kCompilationBytes = 80 << 20;

struct CompiledKernel {
  std::string image;  ///< A cubin.
  int registers = 0;  ///< Of each thread.
  int spill_bytes = 0;
  /// ptxas made every warpgroup product wait for the one before (C7509, C7510).
  bool serialized_products = false;
  std::string log;
};

/// Compiles source that defines one kernel and may `#include "name.cuh"` from the kernels folder. `architecture` is 87
/// for sm_87; 90 means sm_90a. Results are cached in memory and on disk, and any thread may call.
/// Throws kDevice, with the compiler's log.
CompiledKernel compile_kernel(const std::string& source, int architecture);

/// Why `compile_kernel` cannot serve this architecture here, or nothing if it can.
std::optional<std::string> compiler_refusal(int architecture);

/// Changes with the compiler and with the kernels folder, so that it can key a cache of timings.
std::string compiler_identity(int architecture);

struct NvrtcInfo {
  std::string version;  ///< "13.0".
  std::string path;
};

/// The first NVRTC that is found, or nothing, and then `why_not` says where it was sought.
std::optional<NvrtcInfo> find_nvrtc(std::string* why_not = nullptr);

struct KernelHeader {
  std::string_view name;
  std::string_view text;  ///< A null follows both.
};

/// The kernels folder, as embedded in the library.
std::span<const KernelHeader> kernel_headers();

/// What turns source into images: NVRTC, unless a test has put another in its place.
class KernelCompiler {
 public:
  virtual ~KernelCompiler() = default;
  /// Differs between any two compilers whose results may differ.
  virtual std::string version(int architecture) const = 0;
  virtual std::optional<std::string> refusal(int architecture) const = 0;
  virtual CompiledKernel compile(const std::string& source, int architecture) const = 0;
};

const KernelCompiler& nvrtc_compiler();

/// Null restores NVRTC. Returns the replacement that was in use.
const KernelCompiler* replace_compiler(const KernelCompiler* compiler);

}  // namespace ingot::cuda
