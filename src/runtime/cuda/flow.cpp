#include "runtime/cuda/flow.h"

#include <limits>

#include "base/typical.h"
#include "runtime/cuda/schedule.h"

namespace ingot::cuda {

StageFlow trace_flow(const Plan& plan) {
  Bindings bindings;
  for (const Buffer& buffer : plan.buffers) bind_typical({buffer.bytes}, bindings);
  for (const Launch& launch : plan.launches) bind_typical(launch.grid, bindings);
  const Schedule schedule = make_schedule(plan, bindings, std::numeric_limits<std::uint64_t>::max());

  StageFlow flow{.facts = {schedule.arena_bytes}};
  for (const Buffer& buffer : plan.buffers) {
    const std::size_t index = flow.buffers.size();
    StageFlow::Buffer& traced = flow.buffers.emplace_back();
    traced.facts = {buffer.name, buffer.dtype, typical_dims(buffer.shape), schedule.buffer_bytes[index]};
    if (buffer.kind == Buffer::Kind::kArena) traced.facts.arena_offset = schedule.arena_offsets[index];
    if (buffer.kind == Buffer::Kind::kInput) traced.input = buffer.index;
    if (buffer.kind == Buffer::Kind::kOutput) traced.output = buffer.index;
  }
  for (const Launch& launch : plan.launches) {
    const auto record = [&](const Address& address) {
      const Buffer::Kind kind = plan.buffers.at(address.buffer).kind;
      if (kind == Buffer::Kind::kCounters || kind == Buffer::Kind::kWeight) return;
      const Stripe part = address.part == 0 ? Stripe{} : Stripe{address.part, address.part + 1};
      flow.accesses.push_back({launch.layer, address.buffer, address.written, part});
    };
    for (const TensorMap& map : launch.maps) record(map.base);
    for (const Address& address : launch.pointers) record(address);
  }
  return flow;
}

}  // namespace ingot::cuda
