#include "report/report_page.h"

#include <algorithm>

#include "common/report_json.h"
#include "common/text.h"
#include "report/page_template.h"

namespace ingot::tools {
namespace {

std::string page_around(const std::string& subject, const PageContents& contents) {
  std::vector<std::string> warnings;
  for (const std::string& warning : contents.warnings) warnings.push_back(json_string(warning));
  const std::string data =
      fmt::format(R"({{"title": {}, "warnings": [{}], {}}})", json_string(contents.title), joined(warnings), subject);
  std::string page(page_before_data());
  // JSON has '<' only within strings, where it could otherwise end the script element.
  for (const char character : data) page += character == '<' ? "\\u003c" : std::string_view(&character, 1);
  return page.append(page_after_data());
}

/// The one that was measured or compared comes first. It need not be stored: the engine may have been planned again.
std::vector<PlanReport> plans_to_show(const Engine& engine, const PageContents& contents) {
  if (contents.measurement_json) return {engine.prepare()};
  std::vector<PlanReport> plans = engine.report().plans;
  if (!contents.comparison) return plans;
  const auto compared = std::ranges::find(plans, contents.comparison->target, &PlanReport::target);
  if (compared == plans.end()) return {engine.prepare()};
  std::iter_swap(plans.begin(), compared);
  return plans;
}

/// The one that the build's report on precision is about.
std::string checked_target(const Engine& engine) {
  const std::vector<PlanReport> stored = engine.report().plans;
  return stored.empty() ? "" : stored.front().target;
}

}  // namespace

std::string report_page(const Engine& engine, const PageContents& contents) {
  const std::vector<PlanReport> plans = plans_to_show(engine, contents);
  std::vector<std::string> flows;
  for (const PlanReport& plan : plans) flows.push_back(json_text(dataflow(engine, plan.target)));
  return page_around(
      fmt::format(R"("engine": {}, "checked_target": {}, "flows": [{}], "comparison": {}, "measurement": {})",
                  json_text(engine, plans), json_string(checked_target(engine)), joined(flows),
                  contents.comparison ? json_text(*contents.comparison) : "null",
                  contents.measurement_json.value_or("null")),
      contents);
}

std::string report_page(const ModelReport& model, const PageContents& contents) {
  return page_around(R"("model": )" + json_text(model), contents);
}

}  // namespace ingot::tools
