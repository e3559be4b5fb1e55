#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "ingot/options.h"

namespace ingot {

/// The inputs that a build is measured on: the user's, or else one made-up sample.
class Samples {
 public:
  using Visit = std::function<void(std::size_t index, const std::vector<Tensor>& inputs)>;

  /// Both must outlive this.
  Samples(const Graph& graph, const BuildOptions& options);

  bool synthetic() const { return !options_.data; }
  /// Gives made-up inputs the ranges that these INT8 scales imply. Returns whether every real input had one.
  bool suit_scales(const std::map<std::string, float>& scales);
  /// Holds one sample at a time. Throws, naming the sample, if one does not fit the model or is not finite.
  void each(const std::string& stage, const Visit& visit) const;
  /// An input like the samples, in which what cancels in them by chance does not.
  std::vector<Tensor> control() const;

 private:
  std::vector<Tensor> made_up(std::uint64_t seed) const;

  const Graph& graph_;
  const BuildOptions& options_;
  /// By the input's index.
  std::map<std::size_t, float> synthetic_peaks_;
  mutable std::size_t known_count_ = 0;
};

}  // namespace ingot
