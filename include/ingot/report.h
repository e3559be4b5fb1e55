#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "ingot/options.h"

namespace ingot {

/// An input or an output of a model or an engine.
struct TensorInfo {
  std::string name;
  DType dtype = DType::kFloat32;
  /// -1 where the extent is not fixed.
  Dims dims;
  /// Each extent as an expression: "batch", "3", "2*height".
  std::vector<std::string> shape;
  /// Bounds over all profiles, and the shape that was tuned for.
  ShapeRange range;
  /// An output whose shape is known only after a run.
  bool data_dependent = false;
};

struct TacticReport {
  std::string name;
  double microseconds = 0;
  bool measured = false;  ///< Otherwise it is the cost model's estimate.
};

/// One unit of work: usually one kernel.
struct LayerReport {
  std::string name;                   ///< Its origins, joined by " + ".
  std::vector<std::string> origins;   ///< The model's nodes.
  std::vector<std::string> outputs;   ///< The tensors that it writes.
  std::vector<TacticReport> tactics;  ///< The chosen one first.
  DType arithmetic = DType::kFloat32;
  /// At the shapes that were tuned for. A multiply-add counts as two.
  double operations = 0;
  double bytes = 0;
};

/// A run of layers on one device.
struct StageReport {
  std::string device;        ///< "cuda", "cpu" or "reference".
  std::string architecture;  ///< "sm_90" for a GPU, otherwise empty.
  std::vector<LayerReport> layers;
  /// "dla:orin" if the stage only imitates that device, and then the model's nodes in it. No time is that device's.
  std::string simulates;
  std::vector<std::string> simulated_nodes;
};

/// A node that does not run on the target that was asked for.
struct MovedNode {
  std::string name;
  std::string op;
  std::string from;
  std::string to;
  std::string reason;
};

/// How the engine runs on one target.
struct PlanReport {
  std::string target;  ///< "cuda:sm_90", "cpu" or "reference".
  std::vector<StageReport> stages;
  std::vector<MovedNode> moved;
  /// For a DLA, in lines for people: its share of the arithmetic, and each piece's transfers and memory.
  std::vector<std::string> summary;
};

/// What the builder chose for precision, and how it checked the choice.
struct PrecisionReport {
  struct OutputError {
    std::string name;
    double error = 0;  ///< Relative to FP32.
  };
  struct Repair {
    std::string name;    ///< The model's node or tensor.
    std::string action;  ///< "kept in float32".
    std::string reason;
  };
  struct Range {
    std::string name;  ///< The model's tensor.
    double peak = 0;   ///< The largest magnitude on the samples, in FP32.
    /// Where the tensor reaches memory, it is held in this type, divided by the scale.
    DType dtype = DType::kFloat32;
    double scale = 1;
  };

  Precision requested = Precision::kFp32;
  double tolerance = 0;
  std::int64_t samples = 0;   ///< Zero if nothing was checked.
  bool synthetic = false;     ///< The samples were made up, for want of data.
  bool simulated = false;     ///< The check ran a simulation of the target's rounding.
  bool uncalibrated = false;  ///< INT8 with invented scales: good for timing only.
  /// The share of the arithmetic in each type, by its name.
  std::map<std::string, double> work_share;
  std::vector<OutputError> errors;
  std::vector<Repair> repairs;
  /// All of it in a few lines, for people.
  std::vector<std::string> summary;
  /// Of the tensors that might have been narrowed, in the order in which they are made.
  std::vector<Range> ranges;
};

/// Everything that an engine knows about itself.
struct EngineReport {
  int format_version = 0;
  std::string built_by;  ///< The version of Ingot.
  std::string model;     ///< The model's file name, if it had one.
  std::int64_t node_count = 0;
  std::uint64_t weight_bytes = 0;
  std::vector<PlanReport> plans;
  PrecisionReport precision;
};

/// What can be said of a model without building it.
struct ModelReport {
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  std::int64_t node_count = 0;  ///< After simplification, like the next two.
  std::uint64_t weight_bytes = 0;
  std::map<std::string, std::int64_t> op_counts;
  /// Everything that stops a build. If there is any, the rest may be incomplete.
  std::vector<std::string> blockers;
  /// The nodes that the target would hand on.
  std::vector<MovedNode> moved;
};

}  // namespace ingot
