#pragma once

#include "base/format.h"
#include "ingot/log.h"

namespace ingot {

void log_line(Severity severity, const std::string& line);

template <class... Args>
void log_warning(std::string_view pattern, const Args&... args) {
  log_line(Severity::kWarning, formatted(pattern, args...));
}

template <class... Args>
void log_info(std::string_view pattern, const Args&... args) {
  log_line(Severity::kInfo, formatted(pattern, args...));
}

template <class... Args>
void log_verbose(std::string_view pattern, const Args&... args) {
  log_line(Severity::kVerbose, formatted(pattern, args...));
}

}  // namespace ingot
