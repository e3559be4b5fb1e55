#include "pages.h"

#include <filesystem>

#include "common/console.h"
#include "common/files.h"
#include "common/text.h"
#include "engines.h"

namespace ingot::tools {
namespace {

template <class Subject>
void write_page_of(const Subject& subject, const std::string& subject_path, PageContents contents,
                   const std::string& path) {
  contents.title = std::filesystem::path(subject_path).filename();
  contents.warnings = warnings_said();
  write_file(path, {report_page(subject, contents)});
  say(Severity::kInfo, fmt::format("wrote '{}'", path));
}

}  // namespace

std::optional<Comparison> layer_errors(const Arguments& arguments, const Engine& engine, SampleSource fallback) {
  if (engine.report().precision.samples == 0) return std::nullopt;
  return compare_with_model(arguments, engine, std::move(fallback));
}

void write_page(const Arguments& arguments, const std::string& subject_path, const Engine& engine,
                PageContents contents) {
  write_page_of(engine, subject_path, std::move(contents), arguments.html);
}

void write_page(const Arguments& arguments, const ModelReport& model) {
  write_page_of(model, arguments.source, {}, arguments.html);
}

}  // namespace ingot::tools
