#include "runtime/cpu/flow.h"

#include <map>

#include "base/typical.h"
#include "runtime/cpu/schedule.h"

namespace ingot::cpu {
namespace {

// An operand of a concatenation is a run of elements that comes again at the joined tensor's next stride.
Stripe stripe_of(const View& view) {
  std::map<Index, Index> extents_by_stride;
  for (int axis = 0; axis < view.rank(); ++axis) {
    const Index stride = view.strides[axis].typical();
    const Index extent = view.shape[axis].typical();
    if (stride < 0) return {};
    if (stride > 0 && extent > 1) extents_by_stride[stride] = std::max(extents_by_stride[stride], extent);
  }
  Index run = 1;
  Index period = 0;
  for (const auto& [stride, extent] : extents_by_stride) {
    if (period == 0 && stride > run) period = stride;
    if (period == 0) run += stride * (extent - 1);
    if (period != 0 && stride % period != 0) return {};
  }
  const Index begin = period == 0 ? view.offset.typical() : view.offset.typical() % period;
  return period != 0 && begin + run > period ? Stripe{} : Stripe{begin, begin + run, period};
}

}  // namespace

StageFlow trace_flow(const Datum& stored_plan) {
  const auto plan = from_datum<Plan>(stored_plan);
  Bindings bindings;
  for (const Buffer& buffer : plan.buffers) bind_typical({buffer.bytes}, bindings);
  for (const Step& step : plan.steps) bind_typical(step.shape, bindings);
  const ArenaLayout arena = lay_out_buffers(plan, bindings, 1);

  StageFlow flow{.facts = {arena.bytes, plan.items.typical()}};
  for (const Buffer& buffer : plan.buffers) {
    const std::size_t index = flow.buffers.size();
    StageFlow::Buffer& traced = flow.buffers.emplace_back();
    traced.facts = {buffer.name, {}, typical_dims(buffer.shape), static_cast<std::uint64_t>(buffer.bytes.typical())};
    if (buffer.kind == Buffer::Kind::kArena) traced.facts.arena_offset = arena.offsets[index];
    if (buffer.kind == Buffer::Kind::kInput) traced.input = buffer.index;
    if (buffer.kind == Buffer::Kind::kOutput) traced.output = buffer.index;
  }

  int passed_along = -1;  // Within a chain, a tensor is never whole.
  for (std::size_t i = 0; i < plan.steps.size(); ++i) {
    const Step& step = plan.steps[i];
    const int passed_on = step.chained ? plan.steps.at(i + 1).inputs.at(0).buffer : -1;
    const auto record = [&](const View& view, bool written) {
      if (plan.buffers.at(view.buffer).kind == Buffer::Kind::kConstant) return;
      if (view.buffer == passed_along || view.buffer == passed_on) return;
      flow.buffers[view.buffer].facts.dtype = view.scale != 0 ? DType::kInt8 : view.dtype;
      flow.accesses.push_back({step.layer, view.buffer, written, stripe_of(view)});
    };
    for (const View& view : step.inputs) record(view, false);
    for (const View& view : step.outputs) record(view, true);
    for (const Instruction& instruction : step.program) {
      if (instruction.view) record(*instruction.view, instruction.kind == Instruction::Kind::kStore);
    }
    passed_along = passed_on;
  }
  return flow;
}

}  // namespace ingot::cpu
