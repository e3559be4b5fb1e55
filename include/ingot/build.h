#pragma once

#include <string>
#include <vector>

#include "ingot/engine.h"
#include "ingot/model.h"
#include "ingot/options.h"
#include "ingot/report.h"

namespace ingot {

Engine build(const Model& model, const BuildOptions& options = {});
/// The same from `Model::load(model_path)`.
Engine build(const std::string& model_path, const BuildOptions& options = {});

/// Reads a model and reports on it, for the options' profiles and target. What a build would refuse comes back as
/// blockers; only a file that is no ONNX model throws.
ModelReport inspect_model(const Model& model, const BuildOptions& options = {});
ModelReport inspect_model(const std::string& model_path, const BuildOptions& options = {});

/// Made-up inputs that are valid for the engine (indices in range, say). An input that `shapes` leaves out takes the
/// shape that was tuned for.
NamedTensors synthetic_inputs(const Engine& engine, const NamedShapes& shapes = {}, std::uint64_t seed = 0);

/// Joins timing caches, as `BuildOptions::timing_cache` leaves them, into one file. Earlier ones win.
void merge_timing_caches(const std::vector<std::string>& paths, const std::string& merged_path);

}  // namespace ingot
