// Runs of the FP32 graph that find its answers and its tensors' ranges.
#pragma once

#include <map>
#include <vector>

#include "graph/interpreter.h"
#include "precision/choices.h"
#include "precision/histogram.h"
#include "precision/judge.h"
#include "precision/samples.h"
#include "precision/variety.h"

namespace ingot {

class Survey {
 public:
  /// Keeps a copy of the graph, whose annotations must be FP32's. The other arguments must outlive it.
  Survey(const Graph& graph, const Roles& roles, const Samples& samples, const BuildOptions& options,
         const Backend& backend);

  /// One pass over the samples, which gives `judge` its cases. With `find_peaks` it also reduces every tensor that may
  /// be narrowed to its largest magnitude, on the device, so that little has to be copied back. Returns the
  /// judge's warnings.
  std::vector<std::string> run(Judge& judge, bool find_peaks);

  /// For each input, what `run` saw of it.
  const std::vector<Variety>& varieties() const { return varieties_; }
  /// Gives FP32's answers again.
  Runnable truth() const { return backend_.trial(graph_); }

  /// By value id, for those that `run` looked at. Infinite if the value held an infinity or NaN.
  const std::map<int, float>& peaks() const { return peaks_; }

  /// By value id. It takes as many passes as the host's memory demands. `observer` sees each tensor too.
  std::map<int, Histogram> histograms(const Values& values, const ValueObserver& observer = nullptr) const;

  /// Chooses the power of two that keeps each group clear of both ends of float16's range.
  void fit_half_ranges(std::vector<GroupRange>& ranges) const;

 private:
  Graph graph_;
  const Roles& roles_;
  const Samples& samples_;
  const BuildOptions& options_;
  const Backend& backend_;
  std::map<int, float> peaks_;
  std::vector<Variety> varieties_;
  Bindings largest_shapes_;
};

}  // namespace ingot
