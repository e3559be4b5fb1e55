#include "runtime/cpu/kernels.h"

#include <cstdlib>

#include "base/error.h"

#if defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace ingot::cpu {

// Each of these is a file of kernels/, compiled for one instruction set.
// clang-format off
namespace portable { extern const Kernels kKernels; }
namespace avx2 { extern const Kernels kKernels; }
namespace avx512 { extern const Kernels kKernels; }
namespace avx512_vnni { extern const MultiplyKernel kMultiplyQuantized; }
namespace neon { extern const Kernels kKernels; }
namespace neon_dot { extern const MultiplyKernel kMultiplyQuantized; }
// clang-format on

namespace {

[[maybe_unused]] Kernels with_dot_product(Kernels kernels, const char* name, MultiplyKernel multiply) {
  kernels.name = name;
  kernels.multiply_quantized = multiply;
  kernels.has_byte_dot_product = true;
  return kernels;
}

std::vector<Kernels> detect_kernels() {
#if defined(__x86_64__)
  std::vector<Kernels> sets{portable::kKernels};
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2")) return sets;
  sets.push_back(avx2::kKernels);
  if (!__builtin_cpu_supports("avx512vl") || !__builtin_cpu_supports("avx512dq") ||
      !__builtin_cpu_supports("avx512bw")) {
    return sets;
  }
  sets.push_back(avx512::kKernels);
  if (__builtin_cpu_supports("avx512vnni")) {
    sets.push_back(with_dot_product(avx512::kKernels, "avx512_vnni", avx512_vnni::kMultiplyQuantized));
  }
  return sets;
#elif defined(__aarch64__)
  std::vector<Kernels> sets{neon::kKernels};
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) {
    sets.push_back(with_dot_product(neon::kKernels, "neon_dot", neon_dot::kMultiplyQuantized));
  }
  return sets;
#else
  return {portable::kKernels};
#endif
}

}  // namespace

const std::vector<Kernels>& supported_kernels() {
  static const std::vector<Kernels> sets = detect_kernels();
  return sets;
}

const Kernels& chosen_kernels() {
  const char* wanted = std::getenv("INGOT_CPU_ISA");
  if (wanted == nullptr || *wanted == '\0') return supported_kernels().back();
  std::vector<std::string> names;
  for (const Kernels& kernels : supported_kernels()) {
    if (std::string_view(kernels.name) == wanted) return kernels;
    names.emplace_back(kernels.name);
  }
  throw error(ErrorCode::kInvalidArgument, "INGOT_CPU_ISA is '{}', but this processor runs only {}", wanted,
              join(names));
}

}  // namespace ingot::cpu
