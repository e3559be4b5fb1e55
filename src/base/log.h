#pragma once

#include "base/format.h"
#include "ingot/log.h"

namespace ingot {

void log_line(Severity severity, const std::string& line);
/// For a line that is no warning, but like one is worth saying once within a `WarningScope`.
void log_info_once(const std::string& line);

/// While any of these lives, a warning that has been said is not said again.
class WarningScope {
 public:
  WarningScope();
  WarningScope(const WarningScope&) = delete;
  WarningScope& operator=(const WarningScope&) = delete;
  ~WarningScope();
};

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
