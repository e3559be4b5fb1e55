#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ingot/engine.h"
#include "ingot/model.h"

namespace ingot {

struct CompareOptions {
  /// Without samples, the comparison uses synthetic inputs.
  SampleSource data;
  /// Unset, it is the one that the engine was built to, or 1e-3 for an FP32 engine.
  std::optional<double> tolerance;
  int threads = 0;
  ProgressCallback progress;
};

/// How far an engine is from its model in FP32. Errors are relative, as a build measures them.
struct Comparison {
  struct Output {
    std::string name;
    double error = 0;  ///< The worst of all samples.
  };
  struct Layer {
    std::string name;    ///< The model's nodes, joined by " + ".
    std::string tensor;  ///< What it writes.
    std::string storage;
    double error = 0;  ///< On the worst sample, with all that earlier layers have added.
  };

  std::string target;
  double tolerance = 0;
  std::int64_t samples = 0;
  std::int64_t worst_sample = 0;
  bool synthetic = false;
  bool simulated = false;  ///< The engine's target is not on this machine, so its rounding was imitated.
  /// The engine's graph differs from the model even in FP32: it was built from another model, or other weights.
  bool different_model = false;
  bool passed = false;
  std::vector<Output> outputs;
  std::vector<Layer> layers;
  /// Unless it passed: the index of the first layer that is beyond the tolerance, if any is.
  std::optional<std::size_t> first_wrong_layer;
};

/// Outputs come from the engine's own kernels. To see the layers, its graph is compiled again with the same fusions.
/// Throws if the model's inputs and outputs are not the engine's.
Comparison compare(const Model& model, const Engine& engine, const CompareOptions& options = {});
Comparison compare(const std::string& model_path, const Engine& engine, const CompareOptions& options = {});

}  // namespace ingot
