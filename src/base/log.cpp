#include "base/log.h"

#include <cstdio>
#include <mutex>
#include <set>

namespace ingot {
namespace {

struct LogState {
  std::recursive_mutex mutex;  // A sink may itself call Ingot.
  LogSink sink;
  int warning_scopes = 0;
  std::set<std::string> warnings_said;
};

// Never destroyed: a sink that belongs to an interpreter must not be touched after the interpreter has gone.
LogState& log_state() {
  static auto* const state = new LogState;
  return *state;
}

bool is_repeated(const std::string& line) {
  const std::lock_guard lock(log_state().mutex);
  return log_state().warning_scopes > 0 && !log_state().warnings_said.insert(line).second;
}

}  // namespace

void set_log_sink(LogSink sink) {
  const std::lock_guard lock(log_state().mutex);
  log_state().sink.swap(sink);
}

WarningScope::WarningScope() {
  const std::lock_guard lock(log_state().mutex);
  ++log_state().warning_scopes;
}

WarningScope::~WarningScope() {
  const std::lock_guard lock(log_state().mutex);
  if (--log_state().warning_scopes == 0) log_state().warnings_said.clear();
}

void log_line(Severity severity, const std::string& line) {
  const std::lock_guard lock(log_state().mutex);
  if (severity == Severity::kWarning && is_repeated(line)) return;
  if (log_state().sink) {
    log_state().sink(severity, line);
  } else if (severity <= Severity::kWarning) {
    std::fprintf(stderr, "%s: %s\n", severity == Severity::kError ? "error" : "warning", line.c_str());
  }
}

void log_info_once(const std::string& line) {
  if (!is_repeated(line)) log_line(Severity::kInfo, line);
}

}  // namespace ingot
