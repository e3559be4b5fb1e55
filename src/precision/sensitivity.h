// Finds the few layers to widen, in a number of trials that hardly grows with the model.
#pragma once

#include <functional>
#include <vector>

namespace ingot {

struct WideningProblem {
  /// What widening each layer costs.
  std::vector<double> costs;
  /// The error with only layers `first` to `last - 1` narrow. It may use fewer samples than `error_with`.
  std::function<double(std::size_t first, std::size_t last)> error_of_only;
  /// The error with these layers wide.
  std::function<double(const std::vector<std::size_t>& layers)> error_with;
  /// Of widening all of them, which meets the target.
  double least_error = 0;
  double target = 0;
};

struct Widening {
  std::size_t layer;
  /// The error that it causes alone, or its share of what its neighbours and it do.
  double error;
};

/// Layers with which `error_with` meets the target, the most sensitive first. Leaving all narrow is known to miss it.
std::vector<Widening> find_widening(const WideningProblem& problem);

}  // namespace ingot
