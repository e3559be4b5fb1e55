#pragma once

#include <functional>
#include <string>
#include <vector>

#include "sketch/sketch.h"

namespace ingot::test {

/// A small graph that every back end must get right, in each variant that suits it (see variants.h).
struct Case {
  std::string name;
  /// The variants that also run on the slow back ends, separated by spaces. Each should reach code that no other does.
  std::string sampled;
  /// Returns the last output, or null if it has named them all itself.
  std::function<Value*(Sketch& s)> draw;
};
using Cases = std::vector<Case>;

Cases conv_cases();
Cases matmul_cases();
Cases reduction_cases();
Cases movement_cases();
Cases ordering_cases();
Cases pointwise_cases();
Cases block_cases();
/// Each family of kernels, on awkward views and on sizes far from those that it was tuned for.
Cases edge_cases();
/// "random_0" and so on, each from its seed.
Cases random_cases(int count);

}  // namespace ingot::test
