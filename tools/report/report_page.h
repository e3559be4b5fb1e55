// One HTML file that shows an engine or a model, and works offline.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ingot/compare.h"
#include "ingot/engine.h"

namespace ingot::tools {

struct PageContents {
  std::string title;
  std::vector<std::string> warnings;
  std::optional<Comparison> comparison;
  /// What `ingot bench --profile --json` writes. The page then shows only the plan that ran.
  std::optional<std::string> measurement_json;
};

std::string report_page(const Engine& engine, const PageContents& contents);
std::string report_page(const ModelReport& model, const PageContents& contents);

}  // namespace ingot::tools
