#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ingot/tensor.h"

namespace ingot {

enum class Precision { kFp32, kTf32, kFp16, kBf16, kInt8, kBest };

/// How an activation's INT8 range is chosen. kAuto tries the others, and keeps the one whose outputs are closest.
enum class Calibrator { kAuto, kEntropy, kMinMax, kPercentile, kLeastSquares };

/// A precision for the model's nodes whose names match `pattern`, in which * is any text and ? any character.
struct PrecisionPin {
  std::string pattern;
  Precision precision = Precision::kFp32;
};

/// The shapes that an input may take, and the one to tune for.
struct ShapeRange {
  Dims min, opt, max;
};

/// Ranges by input name.
using Profile = std::map<std::string, ShapeRange>;

/// Tensors by the model's names.
using NamedTensors = std::map<std::string, Tensor>;

/// Whatever the user wants to keep in an engine. Values may hold any bytes.
using Metadata = std::map<std::string, std::string>;

/// Gives the sample with this index, or nothing past the last. It may be walked several times.
using SampleSource = std::function<std::optional<NamedTensors>(std::size_t index)>;

/// Told how far a stage of the build has come. Returning false cancels the build.
using ProgressCallback = std::function<bool(const std::string& stage, std::size_t done, std::size_t total)>;

/// A device for the model's nodes whose names match `pattern`, which is as for a PrecisionPin.
struct DevicePin {
  std::string pattern;
  bool on_dla = true;  ///< Otherwise on the GPU.
};

/// For the targets dla:orin and dla:xavier, which are simulated.
struct DlaOptions {
  int core = 0;
  /// Whether a node goes to the DLA when no pin matches it. Where several do, the last one counts.
  bool by_default = true;
  std::vector<DevicePin> pins;
  /// The memory of one piece. Each is a power of two of at least 4 KiB, or zero for the chip's default.
  std::uint64_t sram_bytes = 0;
  std::uint64_t local_dram_bytes = 0;
  std::uint64_t global_dram_bytes = 0;
  /// Where to write the rewritten model as ONNX, for TensorRT on the board.
  std::string export_path;
};

/// One of the DLA's own formats, for an input or output [N, C, H, W]. The engine's tensor has the shape that is given
/// here, with zeros or anything else as an input's padding.
struct TensorFormat {
  enum class Layout {
    kChw16,      ///< [N, C / 16 rounded up, H, W, 16], in float16.
    kChw32,      ///< [N, C / 32 rounded up, H, W, 32], in int8.
    kDlaLinear,  ///< [N, C, H, W padded to 64 bytes].
    kDlaHwc4,    ///< [N, H, W padded to 64 bytes (32 on Xavier), 1 or 4]. For inputs of convolutions.
  };
  Layout layout = Layout::kChw16;
  /// float16, or int8 with a scale from `dynamic_ranges` or the calibration cache.
  DType dtype = DType::kFloat16;
};

struct BuildOptions {
  /// auto, cuda, cuda:sm_87, cpu, reference, dla:orin or dla:xavier. Several, joined by commas, give one engine with a
  /// plan for each; a DLA stands alone.
  std::string target = "auto";
  Precision precision = Precision::kFp32;
  std::vector<Profile> profiles;
  /// Values for inputs that decide the graph's structure, such as the axes of a reduction. Only those that the model
  /// cannot be built without are used, and the engine then accepts no other values for them.
  NamedTensors input_values;
  /// Inputs and outputs, by name, that the engine takes or gives in another type than the model. It converts them.
  std::map<std::string, DType> io_types;
  /// The same for layouts. Samples in `data` keep the model's shapes.
  std::map<std::string, TensorFormat> io_formats;

  /// Samples to calibrate and verify on. Without them, the check uses synthetic inputs.
  SampleSource data;
  /// The relative error allowed in each output. Unset, it follows from the precision.
  std::optional<double> tolerance;
  /// Where several match a node, the last one counts. No repair overrides a pin.
  std::vector<PrecisionPin> pins;

  Calibrator calibrator = Calibrator::kAuto;
  /// For kPercentile: the share of magnitudes, in percent, that are not clipped.
  double calibration_percentile = 99.99;
  /// A calibration cache in TensorRT's format, to take INT8 scales from. It must exist, and fit the model.
  std::string calibration_cache;
  /// Where to write the INT8 scales, in the same format.
  std::string calibration_cache_output;
  /// The largest magnitude of tensors, by name. These override calibration and the cache.
  std::map<std::string, float> dynamic_ranges;
  /// Without any source of scales, builds INT8 all the same. Such an engine is good for timing only, and says so.
  bool uncalibrated_int8 = false;

  /// Budgets. Zero means what the machine has.
  std::uint64_t host_memory_bytes = 0;
  std::uint64_t device_memory_bytes = 0;
  /// The most scratch memory that one tactic may ask for. Unset, only the device's budget bounds it.
  std::optional<std::uint64_t> workspace_bytes;
  int threads = 0;
  /// Tuning stops after this long, and the ranking decides the rest. Zero means no limit.
  double time_limit_seconds = 0;

  /// Whether timings are shared with other builds, under $XDG_CACHE_HOME/ingot. Compiled kernels always are.
  bool disk_cache = true;
  /// A file of timings that is read, if it exists, and written back. The same file gives the same engine.
  std::string timing_cache;

  /// From 0, which trusts the ranking of tactics, to 5, which times the most of them.
  int optimization_level = 3;
  /// The newest family of GPU instructions to use: plain, tensor or hopper. Empty means all that the GPU has.
  std::string gpu_tier;
  /// Whether nodes that the target cannot run move to the next one.
  bool fallback = true;
  DlaOptions dla;

  Metadata metadata;
  ProgressCallback progress;
};

}  // namespace ingot
