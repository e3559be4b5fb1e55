#pragma once

#include <string>
#include <vector>

#include "runtime/cuda/driver.h"
#include "runtime/cuda/plan.h"
#include "runtime/executor.h"

namespace ingot::cuda {

/// A plan whose kernels and weights are on the GPU.
struct LoadedPlan {
  const Driver* gpu = nullptr;
  Plan plan;                         ///< Without images and copies.
  std::vector<std::string> symbols;  ///< All that it depends on.
  std::vector<Handle> modules;
  std::vector<void*> functions;  ///< By kernel.
  DeviceMemory weights;
  std::vector<char*> weight_bases;  ///< By buffer; null for other kinds.
};

std::unique_ptr<Executor> make_graph_executor(const LoadedPlan& loaded, const ExecutorOptions& options);

}  // namespace ingot::cuda
