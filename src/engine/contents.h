// What an engine holds. `fields()` here are the file format: add fields freely, and never rename or reuse one.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/stage.h"
#include "graph/graph.h"
#include "ingot/report.h"

namespace ingot {

/// A tensor that enters or leaves a stage.
struct Slot {
  std::string name;
  TensorType type;

  static constexpr auto fields() { return std::tuple{Field{"name", &Slot::name}, Field{"type", &Slot::type}}; }
};

struct PlacedStage {
  CompiledStage compiled;
  std::vector<int> inputs;  ///< Slots, in the order of the stage graph's inputs.
  std::vector<int> outputs;

  static constexpr auto fields() {
    return std::tuple{Field{"compiled", &PlacedStage::compiled}, Field{"inputs", &PlacedStage::inputs},
                      Field{"outputs", &PlacedStage::outputs}};
  }
};

/// How the graph runs on one target and its fallbacks.
struct TargetPlan {
  std::string target;
  /// The graph's inputs, then its outputs, then what passes between stages. One stage writes each but the inputs.
  std::vector<Slot> slots;
  std::vector<PlacedStage> stages;
  std::vector<MovedNode> moved;
};

/// The options that still matter when the graph is planned again.
struct KeptOptions {
  int optimization_level = 3;
  std::uint64_t device_memory_bytes = 0;
  std::optional<std::uint64_t> workspace_bytes;

  static constexpr auto fields() {
    return std::tuple{Field{"optimization_level", &KeptOptions::optimization_level},
                      Field{"device_memory_bytes", &KeptOptions::device_memory_bytes},
                      Field{"workspace_bytes", &KeptOptions::workspace_bytes}};
  }
};

struct EngineContents {
  int format_version = 0;  ///< Of the file that it was read from, or the current one.
  std::string built_by;
  std::string model;
  /// Simplified, with its precision choices.
  std::shared_ptr<Graph> graph;
  std::vector<Profile> profiles;
  /// Inputs whose values were built in.
  NamedTensors fixed_inputs;
  KeptOptions options;
  PrecisionReport precision;
  std::vector<TargetPlan> plans;
};

}  // namespace ingot
