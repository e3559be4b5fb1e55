#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "builder/target_chain.h"

namespace ingot {

/// What a build's host memory depends on, as far as it is known yet.
struct ModelSize {
  std::uint64_t weight_bytes = 0;
  /// Those of the weights that lie in mapped files.
  std::uint64_t mapped_bytes = 0;
  /// The originals of weights that were copied, which become resident again when mapped ones beside them are read.
  std::uint64_t neighbour_bytes = 0;
  std::uint64_t nodes = 0;
  /// The most that a simulated run of the smallest shapes holds at once, beside the weights.
  std::uint64_t simulation_bytes = 0;
};

ModelSize measure_model(const Graph& graph);

struct HostShare {
  std::uint64_t bytes;
  const char* purpose;  ///< "for the weights".
};

/// What the slowest way to build adds to the process's memory.
std::vector<HostShare> least_host_shares(const ModelSize& model, const std::vector<TargetChain>& chains,
                                         Precision precision);

}  // namespace ingot
