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

void Assembler::look_ahead(std::int64_t most_bytes) {
  // A launch fetches less than this on its own while it waits for its inputs.
  constexpr std::int64_t kFewestBytes = 256 << 10;
  int next = -1;
  for (std::size_t index = plan_.launches.size(); index-- > 0;) {
    Launch& launch = plan_.launches[index];
    const int later = next;
    if (takes_hints_[index]) next = -1;
    for_each_address(launch, [&](const Address& address) {
      const Buffer& buffer = plan_.buffers[address.buffer];
      if (buffer.kind != Buffer::Kind::kWeight) return;
      if (buffer.bytes.constant() >= kFewestBytes && buffer.bytes.constant() <= most_bytes) next = address.buffer;
    });
    if (!takes_hints_[index] || later < 0) continue;
    launch.pointers.back() = {later};
    launch.extents.back() = plan_.buffers[later].bytes.constant() / 16 * 16;
  }
}

void Assembler::alternate_directions() {
  bool backwards = false;
  for (std::size_t index = 0; index < plan_.launches.size(); ++index) {
    backwards = takes_hints_[index] && !backwards;
    if (backwards) plan_.launches[index].extents.rbegin()[1] = 1;
  }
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
    takes_hints_.push_back(source.takes_hints);
  }
  ++plan_.layer_count;
}

}  // namespace ingot::cuda
