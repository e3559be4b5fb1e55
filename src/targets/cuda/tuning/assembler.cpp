#include "targets/cuda/tuning/assembler.h"

#include "base/checksum.h"
#include "targets/cuda/compiler.h"

namespace ingot::cuda {
namespace {

/// Equal for buffers that are packed in the same way from the very same elements.
std::string packing_key(const Buffer& buffer) {
  std::string key = formatted("{} {}", buffer.dtype, buffer.bytes);
  for (const WeightCopy& copy : buffer.copies) {
    key += formatted("|{} {} {} {} {} {}", reinterpret_cast<std::uintptr_t>(copy.source.data()), copy.extents,
                     copy.source_strides, copy.target_strides, copy.source_offset, copy.target_offset);
    key += digest({reinterpret_cast<const char*>(copy.scales.data()), copy.scales.size() * sizeof(float)});
  }
  return key;
}

}  // namespace

Assembler::Assembler(const std::vector<Buffer>& stage_buffers, int architecture) : stage_buffers_(stage_buffers) {
  plan_.architecture = architecture;
}

int Assembler::stage_buffer(int number) {
  const auto [entry, is_new] = stage_numbers_.emplace(number, plan_.buffers.size());
  if (is_new) plan_.buffers.push_back(stage_buffers_[number]);
  return entry->second;
}

int Assembler::add_own(const Buffer& buffer) {
  const auto next = static_cast<int>(plan_.buffers.size());
  const int number =
      buffer.kind == Buffer::Kind::kWeight ? weights_.emplace(packing_key(buffer), next).first->second : next;
  if (number == next) plan_.buffers.push_back(buffer);
  return number;
}

void Assembler::add(const Tactic& tactic) {
  std::vector<int> own;
  for (const Buffer& buffer : tactic.buffers) own.push_back(add_own(buffer));
  for (Launch launch : tactic.launches) {
    const KernelSource& source = tactic.kernels[launch.kernel];
    const auto [kernel, is_new] = kernels_.emplace(digest(source.text), plan_.kernels.size());
    if (is_new) plan_.kernels.push_back({source.entry, compile_kernel(source.text, plan_.architecture).image});
    launch.kernel = kernel->second;
    launch.layer = plan_.layer_count;
    for_each_address(launch, [&](Address& address) {
      address.buffer = address.buffer < 0 ? own[Tactic::own_buffer(address.buffer)] : stage_buffer(address.buffer);
    });
    plan_.launches.push_back(std::move(launch));
  }
  ++plan_.layer_count;
}

}  // namespace ingot::cuda
