#pragma once

#include <gtest/gtest.h>

#include <random>

#include "engine/stage.h"
#include "graph/builder.h"
#include "graph/ops/window.h"
#include "ingot/options.h"

namespace ingot::cpu {

/// A graph under test. It runs on every instruction set of this machine, alone and with threads, against the reference.
class CpuModel : public ::testing::Test {
 protected:
  Value* input(const Shape& shape, DType dtype = DType::kFloat32);
  /// Uniform between `-reach` and `reach`.
  Tensor random(const Dims& dims, float reach = 1);
  Value* weights(const Dims& dims, float reach = 1) { return b.constant(random(dims, reach)); }

  static Window window(int rank, std::int64_t size, std::int64_t stride, std::int64_t pad, std::int64_t dilation = 1);
  /// With weights that keep the size of the activations, padded to keep their extents, and with a bias.
  Value* conv(Value* x, std::int64_t channels, std::int64_t size, std::int64_t stride = 1, std::int64_t groups = 1);
  Value* relu(Value* x) { return b.apply(Fn::kRelu, {x}); }
  Value* add(Value* x, Value* y) { return b.apply(Fn::kAdd, {x, y}); }

  void compile(const Values& outputs);
  /// The chosen tactic of each layer, joined by spaces.
  std::string tactics() const;
  /// Compiles if that is not done. One executor takes all the bindings in turn.
  void check(const Values& outputs, const std::vector<Bindings>& all_bindings = {{}});

  Graph graph;
  GraphBuilder b{graph};
  BuildOptions options;
  CompiledStage stage;
  /// Of each element's error, over the largest magnitude in its tensor.
  double tolerance = 1e-5;
  /// Inputs to use in place of random ones.
  std::vector<Tensor> given;

 private:
  std::mt19937 generator_{1};
};

/// Runs a compiled stage once, with the best kernels.
Tensor run_once(const CompiledStage& stage, const Tensor& input, int threads = 1);

}  // namespace ingot::cpu
