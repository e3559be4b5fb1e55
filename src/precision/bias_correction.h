#pragma once

#include <map>
#include <vector>

#include "graph/graph.h"

namespace ingot {

/// Rounding weights to INT8 shifts each output channel by the weights' error times the input's mean. Such shifts do not
/// average out over pixels as other rounding errors do, so they are measured and taken out of the bias.
class BiasCorrection {
 public:
  /// Adds to the means of the products that read `value`.
  void observe(const Value& value, const Tensor& tensor);

  /// Changes the biases of the observed products that are annotated as INT8. The graph is the observed one or a clone.
  void apply(Graph& graph);

 private:
  struct Product {
    std::vector<double> sums;  // For each input channel.
    double count = 0;
    Tensor correction;
  };

  std::map<int, Product> products_;  // By node id.
};

}  // namespace ingot
