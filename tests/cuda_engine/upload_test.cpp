#include <unistd.h>

#include "base/host_budget.h"
#include "base/host_memory.h"
#include "base/parallel.h"
#include "emulation/emulated_gpu.h"
#include "engine/support.h"
#include "runtime/cuda/stage.h"

namespace ingot::cuda {
namespace {

TEST(WeightUpload, PackingThreadsDoNotWaitForTheBlockThatTheyFill) {
  if (available_threads() < 2) GTEST_SKIP() << "there is one core";
  const emulation::EmulatedGpu gpu(86);
  constexpr std::int64_t kCount = 12 << 20;
  constexpr std::int64_t kBytes = 4 * kCount;
  // Widening makes a tensor for each tile, so that every packing thread soon asks the budget.
  const WeightCopy widening{Tensor::zeros(DType::kFloat16, {1}), {kCount}, {0}, {1}};
  const Plan plan{86, {}, {{Buffer::Kind::kWeight, "w", {}, DType::kFloat32, kBytes, 0, {widening}}}};

  // The emulated GPU's copy and the host's block fit, unless the block counts both as resident and as claimed.
  release_free_memory();
  HostBudget budget(resident_bytes() + HostBudget::kMarginBytes + 2 * kBytes + kBytes * 3 / 4);
  const HostBudgetScope scope(&budget);
  alarm(120);  // A deadlock ends the program.
  EXPECT_NO_THROW(EXPECT_EQ(load_stage(plan)->device_weight_bytes(), kBytes));
  alarm(0);
}

}  // namespace
}  // namespace ingot::cuda
