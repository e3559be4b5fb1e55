#pragma once

#include <string>
#include <vector>

#include "ingot/context.h"

namespace ingot::tools {

struct LayerMeasurement {
  std::string name;
  std::string device;
  std::string tactic;
  DType arithmetic = DType::kFloat32;
  double microseconds = 0;
  double share = 0;
  /// Zero where unknown: the engine counts work only at the shapes that it was tuned for.
  double teraflops = 0;
  double gigabytes_per_second = 0;
};

/// What `ingot bench` found.
struct Measurement {
  std::string target;
  bool simulated = false;  ///< The target is a DLA, and the times are those of the devices that imitate it.
  NamedShapes shapes;
  BenchmarkResult times;
  std::size_t layer_count = 0;
  std::uint64_t working_bytes = 0;
  std::vector<LayerMeasurement> layers;  ///< Only with --profile.
};

}  // namespace ingot::tools
