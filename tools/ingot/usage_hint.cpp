#include "usage_hint.h"

#include <set>

#include "common/files.h"
#include "common/text.h"

namespace ingot::tools {

std::string usage_hint(const std::string& command, const std::vector<std::string>& unexpected) {
  const std::set<std::string> precisions{"--fp32", "--tf32", "--fp16", "--bf16", "--int8", "--best"};
  const std::set<std::string> of_trtexec{"--onnx", "--saveEngine", "--loadEngine", "--shapes", "--minShapes"};
  const bool builds = command == "build" || command == "run" || command == "bench";
  for (const std::string& word : unexpected) {
    if (of_trtexec.contains(word.substr(0, word.find('=')))) return "ingotexec takes trtexec's flags";
  }
  if (command.empty()) return "start with a command: build, run, bench, inspect, compare or doctor";
  for (const std::string& word : unexpected) {
    if (builds && precisions.contains(word)) return "write --precision " + word.substr(2);
    if (command == "inspect" && word.ends_with(".json")) return "--json prints, so write --json > " + word;
    if (command == "run" && word == unexpected[0] && file_exists(word)) return "write --input " + word;
  }
  return fmt::format("see `ingot {} --help`", command);
}

}  // namespace ingot::tools
