// Where the INT8 scales of activations come from.
#pragma once

#include <map>
#include <vector>

#include "precision/calibration_cache.h"
#include "precision/choices.h"
#include "precision/histogram.h"
#include "precision/model_names.h"

namespace ingot {

class Int8Scales {
 public:
  /// Finds the groups that products in INT8 would read. `roles` must outlive this.
  Int8Scales(const Graph& graph, const Roles& roles, const Choices& choices);

  /// The values whose histograms `calibrate` needs.
  Values observed() const;

  void calibrate(const std::map<int, Histogram>& histograms, Calibrator calibrator, double percentile,
                 Choices& choices) const;
  /// Sets those that are named. Returns the names of the tensors that are left with no scale.
  std::vector<std::string> adopt(const NamedScales& scales, Choices& choices) const;
  /// The same from a file, which must cover the model.
  void adopt_cache(const NamedScales& scales, const std::string& path, Choices& choices) const;
  /// Throws if the cache's scales are far from the peaks that were measured, as those of other weights would be.
  void require_cache_fits(const Choices& choices, const std::string& path, bool synthetic) const;
  void invent(Choices& choices) const;

  /// For a cache: the scale of every tensor of the model that has one, or else a measured peak, in the graph's order.
  ListedScales by_name(const Choices& choices, const ModelNames& names) const;

 private:
  const Roles& roles_;
  /// By group, in the graph's order: the members that something outside the group reads.
  std::map<int, Values> read_members_;
};

/// Throws if the file is missing or damaged, or names a tensor that the model does not have.
NamedScales read_calibration_cache(const std::string& path, const ModelNames& names);

}  // namespace ingot
