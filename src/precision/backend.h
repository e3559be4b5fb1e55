#pragma once

#include <functional>
#include <vector>

#include "graph/graph.h"

namespace ingot {

/// A compiled graph. It does not refer to the graph that it came from.
struct Runnable {
  /// Host tensors in the graph's order. The results are the caller's to keep.
  std::function<std::vector<Tensor>(const std::vector<Tensor>& inputs)> run;
  /// What the target expects one run to take. Zero if it cannot tell.
  double microseconds = 0;
};

/// The ways to run a graph that the builder lends to the precision stage.
struct Backend {
  /// Compiles as quickly as it can, and runs as quickly as it can, while rounding as the graph's annotations say.
  std::function<Runnable(const Graph& graph)> trial;
  /// Compiles in earnest. The stage's last call of this is on a copy of the graph as it leaves it, so the builder keeps
  /// that plan.
  std::function<Runnable(const Graph& graph)> finish;
  /// Whether the last result of `finish` only imitates the target's rounding, because the target is not on this machine
  /// or had no room for the samples.
  std::function<bool()> simulated = [] { return false; };
  /// Whether the target has float16, bfloat16 and TF32. Without them, all that is not INT8 is FP32.
  bool has_short_floats = true;
};

}  // namespace ingot
