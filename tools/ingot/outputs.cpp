#include "commands.h"
#include "common/files.h"

namespace ingot::tools {

void require_writable_outputs(const Arguments& arguments) {
  std::vector<std::string> read{arguments.source, arguments.data, arguments.labels};
  for (const std::string& input : arguments.inputs) {
    // Both a name and a path may hold '=', so any of them could be where the path starts.
    read.push_back(input);
    for (std::size_t at = input.find('='); at != std::string::npos; at = input.find('=', at + 1)) {
      read.push_back(input.substr(at + 1));
    }
  }
  for (const std::string& path : read) {
    require_writable(arguments.output, path);
    require_writable(arguments.json, path);
  }
}

}  // namespace ingot::tools
