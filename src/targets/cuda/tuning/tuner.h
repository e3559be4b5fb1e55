#pragma once

#include <vector>

#include "ingot/options.h"
#include "targets/cuda/gpu.h"
#include "targets/cuda/tactic.h"

namespace ingot::cuda {

struct TunedLayer {
  const Layer* layer = nullptr;
  const Candidate* chosen = nullptr;
  /// The chosen one first.
  std::vector<TacticRecord> records;
};

/// Ranks each layer's candidates, compiles the best in parallel, checks and times them if the GPU is present, and takes
/// the shortcuts that pay. Equal layers are tuned once. Throws NodesRefused for layers that no tactic runs.
std::vector<TunedLayer> tune(const Lowered& lowered, const Gpu& gpu, const BuildOptions& options);

/// The candidates by their estimates, the first `count` of them chosen to differ in kind.
std::vector<const Candidate*> rank(const Candidates& candidates, std::size_t count);

}  // namespace ingot::cuda
