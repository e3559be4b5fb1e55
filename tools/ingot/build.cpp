#include "commands.h"
#include "common/console.h"
#include "common/files.h"
#include "common/text.h"
#include "engines.h"
#include "pages.h"

namespace ingot::tools {

int build_command(const Arguments& arguments) {
  if (Engine::is_engine_file(arguments.source)) {
    throw bad_argument("'{}' is an engine, not an ONNX model", arguments.source)
        .hint("build from the model that it came from");
  }
  require_writable_outputs(arguments);
  const double started = seconds_now();
  const Engine engine = build_engine(arguments, arguments.build);
  engine.save(arguments.output);

  std::vector<std::string> targets;
  for (const PlanReport& plan : engine.report().plans) targets.push_back(plan.target);
  say(Severity::kInfo,
      fmt::format("wrote '{}' for {} in {:.1f} s", arguments.output, joined(targets), seconds_now() - started));
  if (!arguments.html.empty()) {
    write_page(arguments, arguments.output, engine, {.comparison = layer_errors(arguments, engine)});
  }
  return 0;
}

}  // namespace ingot::tools
