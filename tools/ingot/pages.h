// What `--html` writes.
#pragma once

#include "commands.h"
#include "report/report_page.h"

namespace ingot::tools {

/// For a page about an engine that was just built: its error by layer, unless it is all FP32.
std::optional<Comparison> layer_errors(const Arguments& arguments, const Engine& engine, SampleSource fallback = {});

/// Adds the warnings so far, and takes the title from `subject_path`.
void write_page(const Arguments& arguments, const std::string& subject_path, const Engine& engine,
                PageContents contents = {});
void write_page(const Arguments& arguments, const ModelReport& model);

}  // namespace ingot::tools
