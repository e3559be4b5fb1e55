#pragma once

#include <cstddef>
#include <span>

#include "runtime/cuda/plan.h"

namespace ingot::cuda {

struct WeightTarget {
  const Buffer* buffer = nullptr;
  std::byte* zeros = nullptr;  ///< Host memory of the buffer's size.
};

/// Carries out the buffers' copies, on several threads if they are large. Throws kInvalidEngine on one that strays.
void pack_weights(std::span<const WeightTarget> targets);

}  // namespace ingot::cuda
