#pragma once

#include <string>
#include <vector>

#include "grammar.h"
#include "ingot/options.h"

namespace ingot::tools {

/// Shapes as they were typed: names may still be patterns.
struct ProfileFlags {
  NamedValues min, opt, max;
};

/// Each is empty where the model's own stands.
struct BoundaryFormat {
  std::optional<DType> dtype;
  std::optional<TensorFormat::Layout> layout;
};

struct InferenceSettings {
  NamedValues shapes;
  NamedValues input_files;
  int profile_index = 0;
  int iterations = 10;
  double duration_seconds = 3;  ///< Negative means no end.
  double warm_up_ms = 200;
  double sleep_ms = 0;
  double idle_ms = 0;
  int streams = 1;
  bool thread_for_each_stream = false;
  bool transfers = true;
};

struct ReportSettings {
  int average_runs = 10;
  std::vector<double> percentiles{90, 95, 99};
  bool dump_profile = false, dump_layers = false, dump_output = false, dump_raw_bindings = false;
  bool dump_shape_ranges = false, detailed_layers = false;
  std::string times_path, profile_path, layers_path, output_path;
};

/// What a trtexec command line means to Ingot.
struct Settings {
  std::string model, engine_to_load, engine_to_save;
  BuildOptions build;
  std::vector<ProfileFlags> profiles;
  /// One for all inputs, or outputs, or one for each.
  std::vector<BoundaryFormat> input_formats, output_formats;
  std::optional<int> device;
  bool skip_inference = false;
  InferenceSettings inference;
  ReportSettings report;
};

/// Says which flags have no effect, and throws on those that cannot be honoured or are unknown.
Settings read_settings(FlagList flags);

/// In unsupported_flags.cpp: takes the flags that Ingot has no use for.
void take_unsupported_flags(FlagList& flags);

}  // namespace ingot::tools
