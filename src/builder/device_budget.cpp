#include "builder/device_budget.h"

#include "runtime/cuda/plan.h"
#include "runtime/loaded_plan.h"

namespace ingot {

void require_device_room(const TargetPlan& plan, std::uint64_t budget_bytes) {
  if (budget_bytes == 0) return;
  double weight_bytes = 0;
  double largest_bytes = 0;
  std::string largest;
  for (const PlacedStage& stage : plan.stages) {
    if (!runs_on_gpu(stage.compiled)) continue;
    for (const cuda::Buffer& buffer : from_datum<cuda::Plan>(stage.compiled.plan).buffers) {
      const auto bytes = static_cast<double>(buffer.bytes.bounds().min);
      if (buffer.kind == cuda::Buffer::Kind::kWeight) weight_bytes += bytes;
      if (buffer.kind != cuda::Buffer::Kind::kArena || bytes <= largest_bytes) continue;
      largest_bytes = bytes;
      largest = formatted(" and {} for tensor '{}' of shape {}", format_bytes(bytes), buffer.name, buffer.shape);
    }
  }
  if (weight_bytes + largest_bytes <= static_cast<double>(budget_bytes)) return;
  throw error(ErrorCode::kOutOfMemory, "on {} this engine needs at least {} for its weights{}, but the budget is {}",
              plan.target, format_bytes(weight_bytes), largest, format_bytes(static_cast<double>(budget_bytes)))
      .hint("raise the budget of GPU memory, or use a narrower precision or smaller shapes");
}

}  // namespace ingot
