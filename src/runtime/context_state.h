#pragma once

#include <vector>

#include "ingot/context.h"
#include "runtime/plan_runner.h"

namespace ingot {

struct Context::State {
  State(Engine shared, const ContextOptions& options);

  /// Hands the input shapes to the runner, if they have changed.
  void settle_shapes();
  /// The tensors in the model's order, after checking their names. Their shapes become the input shapes.
  std::vector<Tensor> take_inputs(const NamedTensors& inputs);

  Engine engine;
  PlanRunner runner;
  std::vector<Dims> input_shapes;
  bool shapes_settled = false;
};

}  // namespace ingot
