#pragma once

#include <span>
#include <string>
#include <vector>

#include "lane.h"
#include "settings.h"

namespace ingot::tools {

struct Trace {
  std::size_t warm_up_count = 0;
  double warm_up_ms = 0;
  std::vector<Query> queries;  ///< In the order of their starts.
};

struct LayerTrace {
  std::string name;
  double total_ms = 0, average_ms = 0, median_ms = 0, percent = 0;
};

struct LayerProfile {
  int runs = 0;
  std::vector<LayerTrace> layers;
};

Trace trace_inferences(std::span<Lane> lanes, const InferenceSettings& settings);
LayerProfile profile_layers(Lane& lane, const InferenceSettings& settings);

/// `values` must be sorted, and not empty.
double median_of(const std::vector<double>& values);

}  // namespace ingot::tools
