#pragma once

#include "graph/op.h"

namespace ingot {

/// Stands in the result types of If and Loop for an extent that only the data decides.
inline constexpr std::int64_t kOpenExtent = -1;

/// Runs one of two graphs. Operands: a bool scalar, the inputs of `then_body`, the inputs of `else_body`.
/// Bodies see the symbols of the graph around them.
struct If {
  static constexpr std::string_view kName = "if";
  std::shared_ptr<Graph> then_body;
  std::shared_ptr<Graph> else_body;
  TensorTypes results;

  static constexpr auto fields() {
    return std::tuple{Field{"then_body", &If::then_body}, Field{"else_body", &If::else_body},
                      Field{"results", &If::results}};
  }
  TensorTypes infer(Inference& inference) const;
  void evaluate(Evaluation& evaluation) const;
};

/// Runs a graph while a condition holds, up to a number of times.
///
///     operands      most iterations (int64), whether to start (bool), states..., further inputs...
///     body inputs   iteration (int64),       true,                    states..., further inputs...
///     body outputs                           whether to go on,        states..., slices...
///     results                                                         states..., the slices stacked...
struct Loop {
  static constexpr std::string_view kName = "loop";
  std::shared_ptr<Graph> body;
  int state_count = 0;
  TensorTypes results;

  static constexpr auto fields() {
    return std::tuple{Field{"body", &Loop::body}, Field{"state_count", &Loop::state_count},
                      Field{"results", &Loop::results}};
  }
  TensorTypes infer(Inference& inference) const;
  void evaluate(Evaluation& evaluation) const;
};

}  // namespace ingot
