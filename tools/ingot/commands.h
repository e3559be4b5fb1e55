#pragma once

#include <string>
#include <vector>

#include "common/preprocess.h"
#include "ingot/options.h"

namespace ingot::tools {

/// What the command line said. Each command reads the members that it has flags for.
struct Arguments {
  std::string source;  ///< A model or an engine.
  std::string engine;  ///< To compare with the model.
  std::string output;

  BuildOptions build;
  /// Those given that mean nothing to an engine which is already built.
  std::vector<std::string> build_only_flags;
  std::string data;
  Preprocessing preprocessing;

  std::vector<std::string> inputs;
  int top = 0;
  std::string labels;
  bool dependent_launch = true;
  bool nvtx_ranges = false;

  std::string json;  ///< A path, or "-".
  std::string html;
  std::string trace;
  bool profile = false;
  double seconds = 1;
  std::string lock;
};

/// Throws now what writing any output would throw later, and refuses to write over any file that is read.
void require_writable_outputs(const Arguments& arguments);

// Each returns the exit status.
int build_command(const Arguments& arguments);
int run_command(const Arguments& arguments);
int bench_command(const Arguments& arguments);
int inspect_command(const Arguments& arguments);
int compare_command(const Arguments& arguments);
int doctor_command();

}  // namespace ingot::tools
