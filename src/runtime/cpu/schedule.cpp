#include "runtime/cpu/schedule.h"

#include "base/build_control.h"
#include "base/interruption.h"
#include "base/nvtx.h"

namespace ingot::cpu {
namespace {

std::unique_ptr<ImageOperation> make_image_operation(const Step& step, const Setting& setting) {
  const bool mixes_channels = step.kind == Step::Kind::kConv || step.kind == Step::Kind::kConvTranspose;
  return mixes_channels ? make_conv(step, setting) : make_channelwise(step, setting);
}

std::unique_ptr<Operation> make_operation(const Step& step, const Setting& setting) {
  if (step.tactic.winograd != 0) return make_winograd(step, setting);
  // clang-format off
  switch (step.kind) {
    case Step::Kind::kMap: return make_map(step, setting);
    case Step::Kind::kCopy: return make_copy(step, setting);
    case Step::Kind::kGather: return make_gather(step, setting);
    case Step::Kind::kResize: return make_resize(step, setting);
    case Step::Kind::kMatMul: return make_matmul(step, setting);
    case Step::Kind::kAttention: return make_attention(step, setting);
    case Step::Kind::kReference: return make_reference(step, setting);
    case Step::Kind::kConv:
    case Step::Kind::kConvTranspose:
    case Step::Kind::kDepthwise:
    case Step::Kind::kPool: return make_image_operation(step, setting);
  }
  // clang-format on
  throw error(ErrorCode::kInvalidEngine, "the CPU plan has a step of unknown kind {}", static_cast<int>(step.kind));
}

/// The steps from `first` on that run as one operation. With few lines for each thread, bands would mostly overlap.
std::span<const Step> steps_together(const Plan& plan, std::size_t first, const Bindings& bindings, int threads) {
  constexpr Index kFewestLinesForEachThread = 6;
  std::size_t last = first;
  while (plan.steps[last].chained) ++last;
  if (last > first) {
    const Dims result = evaluate(plan.steps[last].shape, bindings);
    if (result[0] * result[1] < kFewestLinesForEachThread * threads) last = first;
  }
  return std::span(plan.steps).subspan(first, last - first + 1);
}

}  // namespace

ArenaLayout lay_out_buffers(const Plan& plan, const Bindings& bindings, int threads) {
  std::vector<ArenaRequest> requests(plan.buffers.size());
  int time = 0;
  for (std::size_t first = 0; first < plan.steps.size(); ++time) {
    const std::span<const Step> steps = steps_together(plan, first, bindings, threads);
    for (const Step& step : steps) {
      for_views(step, [&](const View& view) {
        const Buffer& buffer = plan.buffers[view.buffer];
        ArenaRequest& request = requests[view.buffer];
        if (buffer.kind != Buffer::Kind::kArena) return;
        if (request.last_step < 0) request = {static_cast<std::uint64_t>(buffer.bytes.evaluate(bindings)), time};
        request.last_step = time;
      });
    }
    // What passes along a chain stays in each thread's scratch memory.
    for (const Step& link : steps.subspan(1)) requests[link.inputs[0].buffer].bytes = 0;
    first += steps.size();
  }
  return lay_out_arena(requests, {.alignment = 64});
}

Schedule::Schedule(const PackedPlan& packed, const Bindings& bindings, int threads)
    : plan_(packed.plan), arena_(lay_out_buffers(plan_, bindings, threads)) {
  const auto setting_of = [&](std::size_t step) {
    return Setting{plan_, *packed.kernels, bindings, threads, packed.weights[step]};
  };
  for (std::size_t first = 0; first < plan_.steps.size();) {
    const std::span<const Step> steps = steps_together(plan_, first, bindings, threads);
    Entry& entry = entries_.emplace_back(Entry{nullptr, steps.front().layer});
    if (steps.size() == 1) {
      entry.operation = make_operation(steps.front(), setting_of(first));
    } else {
      std::vector<std::unique_ptr<ImageOperation>> links;
      for (std::size_t i = 0; i < steps.size(); ++i) {
        links.push_back(make_image_operation(steps[i], setting_of(first + i)));
      }
      entry.operation = make_chain(steps, std::move(links), setting_of(first));
    }
    scratch_bytes_ = std::max(scratch_bytes_, entry.operation->scratch_bytes());
    first += steps.size();
  }
  // The quantised kernel reads whole words, which may reach a little past the last row.
  arena_bytes_ = pad_to(static_cast<Index>(arena_.bytes) + kFloatBytes, 64);
}

void Schedule::place(std::byte* arena, std::span<std::byte*> frame) const {
  for (std::size_t i = 0; i < frame.size(); ++i) {
    if (plan_.buffers[i].kind == Buffer::Kind::kArena) frame[i] = arena + arena_.offsets[i];
  }
}

void Schedule::run(Frame frame, const Team& team, double* microseconds,
                   std::span<const std::string> layer_names) const {
  for (const Entry& entry : entries_) {
    allow_interruption(&entry - entries_.data(), entries_.size());
    const NvtxRange range(layer_names, entry.layer);
    const double start = microseconds != nullptr ? now_seconds() : 0;
    entry.operation->run(frame, team);
    if (microseconds != nullptr) microseconds[entry.layer] += (now_seconds() - start) * 1e6;
  }
}

}  // namespace ingot::cpu
