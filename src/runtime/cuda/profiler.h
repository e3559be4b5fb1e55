#pragma once

#include <vector>

#include "runtime/cuda/launch_graph.h"

namespace ingot::cuda {

/// Each layer's share of a run with the launches in order, in microseconds. The outputs are whole afterwards.
std::vector<double> profile_layers(const BoundSchedule& bound, void* stream);

}  // namespace ingot::cuda
