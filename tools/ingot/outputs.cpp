#include <filesystem>
#include <set>

#include "commands.h"
#include "common/files.h"
#include "common/text.h"

namespace ingot::tools {
namespace {

std::vector<std::string> files_read(const Arguments& arguments) {
  std::vector<std::string> read{arguments.source, arguments.engine, arguments.data, arguments.labels};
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
  std::set<std::filesystem::path> taken;
  for (const std::string& path : {arguments.output, arguments.json, arguments.html, arguments.trace, build.timing_cache,
                                  build.calibration_cache_output, build.dla.export_path}) {
    if (path.empty()) continue;
    for (const std::string& source : files_read(arguments)) require_writable(path, source);
    if (path != build.calibration_cache_output) require_writable(path, build.calibration_cache);
    if (!taken.insert(std::filesystem::weakly_canonical(std::filesystem::absolute(path))).second) {
      throw bad_argument("'{}' is named for two outputs", path).hint("give each a file of its own");
    }
  }
}

}  // namespace ingot::tools
