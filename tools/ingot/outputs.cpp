#include "commands.h"
#include "common/files.h"
#include "common/output_guard.h"
#include "common/samples.h"

namespace ingot::tools {
namespace {

std::vector<std::string> files_read(const Arguments& arguments) {
  std::vector<std::string> read = sample_files(arguments.data);
  read.insert(read.end(), {arguments.engine, arguments.labels});
  const BuildOptions& build = arguments.build;
  // A calibration cache may be brought up to date in place.
  if (!is_same_file(build.calibration_cache, build.calibration_cache_output)) read.push_back(build.calibration_cache);
  for (const std::string& input : arguments.inputs) {
    // Both a name and a path may hold '=', so any of them could be where the path starts.
    read.push_back(input);
    for (std::size_t at = input.find('='); at != std::string::npos; at = input.find('=', at + 1)) {
      read.push_back(input.substr(at + 1));
    }
  }
  return read;
}

}  // namespace

void require_writable_outputs(const Arguments& arguments) {
  const BuildOptions& build = arguments.build;
  require_safe_outputs({.model = arguments.source,
                        .read = files_read(arguments),
                        .written = {arguments.output, arguments.json, arguments.html, arguments.trace,
                                    build.timing_cache, build.calibration_cache_output, build.dla.export_path}});
}

}  // namespace ingot::tools
