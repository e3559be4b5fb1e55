#include "operators/backends.h"

#include "emulation/emulated_gpu.h"
#include "runtime/cuda/device.h"
#include "targets/cuda/compiler.h"

namespace ingot::test {
namespace {

bool is_narrowed(const Combination& c) { return c.variant.arithmetic != DType::kFloat32; }
/// bfloat16, scaled storage and wide extents share nearly all their code with others, so a third of the cases will do.
bool is_common(const Combination& c) {
  return c.sampled || (c.variant.arithmetic != DType::kBfloat16 && c.variant.scale == 1 && !c.variant.wide) ||
         c.number % 3 == 0;
}

bool on_cpu(const Combination& c) { return (!is_narrowed(c) && !c.variant.wide) || c.sampled; }
bool on_plain_gpu(const Combination& c) { return (!is_narrowed(c) && is_common(c)) || c.sampled; }
bool on_tensor_cores(const Combination& c) {
  return is_narrowed(c) ? is_common(c) : c.sampled || (!c.has_products && !c.variant.wide);
}
bool on_hopper(const Combination& c) { return c.has_products && is_narrowed(c) ? is_common(c) : c.sampled; }

// The slow back ends share the sampled combinations out. Turing has no bfloat16.
bool suits_turing(const Combination& c) { return c.variant.arithmetic != DType::kBfloat16; }
bool emulated_plain(const Combination& c) { return c.sampled && !is_narrowed(c); }
bool emulated_turing(const Combination& c) {
  return c.sampled && is_narrowed(c) && suits_turing(c) && c.number % 4 == 0;
}
bool emulated_hopper(const Combination& c) { return c.sampled && is_narrowed(c) && c.number % 4 == 1; }
bool emulated_ampere(const Combination& c) {
  return c.sampled && is_narrowed(c) && !emulated_turing(c) && !emulated_hopper(c);
}
template <std::size_t kShare>
bool compiled(const Combination& c) {
  return c.sampled && c.number % 4 == kShare && (kShare != 0 || suits_turing(c));
}

}  // namespace

std::optional<std::string> Backend::absence() const {
  if (machine == Machine::kHost) return std::nullopt;
  if (machine == Machine::kEmulatedGpu) return emulation::emulation_refusal();
  if (machine == Machine::kNone) return cuda::compiler_refusal(architecture);
  std::string why_not;
  const auto device = cuda::find_device(&why_not);
  if (!device) return why_not;
  if ((gpu_tier == "tensor" && device->architecture < 75) || (gpu_tier == "hopper" && device->architecture != 90)) {
    return formatted("sm_{} lacks the {} tier", device->architecture, gpu_tier);
  }
  return cuda::compiler_refusal(device->architecture);
}

std::shared_ptr<void> Backend::set_up() const {
  return machine == Machine::kEmulatedGpu ? std::make_shared<emulation::EmulatedGpu>(architecture) : nullptr;
}

std::unique_ptr<Target> Backend::make_target() const {
  if (machine != Machine::kHost) return make_cuda_target(architecture);
  return name == "cpu" ? make_cpu_target() : make_reference_target();
}

const std::vector<Backend>& all_backends() {
  using Machine = Backend::Machine;
  static const std::vector<Backend> backends{
      {"reference", Machine::kHost,
       [](const Combination& c) { return is_common(c) && (c.sampled || !c.variant.dynamic); }},
      {"cpu", Machine::kHost, on_cpu},
      {"gpu_plain", Machine::kGpu, on_plain_gpu, "plain"},
      {"gpu_tensor", Machine::kGpu, on_tensor_cores, "tensor"},
      {"gpu_hopper", Machine::kGpu, on_hopper, "hopper"},
      {"emulated_plain", Machine::kEmulatedGpu, emulated_plain, "plain", 86},
      {"emulated_sm75", Machine::kEmulatedGpu, emulated_turing, "tensor", 75},
      {"emulated_sm86", Machine::kEmulatedGpu, emulated_ampere, "tensor", 86},
      {"emulated_sm90", Machine::kEmulatedGpu, emulated_hopper, "hopper", 90},
      {"compiled_sm75", Machine::kNone, compiled<0>, "", 75},
      {"compiled_sm86", Machine::kNone, compiled<1>, "", 86},
      {"compiled_sm87", Machine::kNone, compiled<2>, "", 87},
      {"compiled_sm90", Machine::kNone, compiled<3>, "", 90},
  };
  return backends;
}

}  // namespace ingot::test
