#pragma once

#include <functional>
#include <string>

namespace ingot {

enum class Severity { kError, kWarning, kInfo, kVerbose };

using LogSink = std::function<void(Severity, const std::string& line)>;

/// Sends every line to `sink`, one call at a time. With an empty sink, warnings and errors go to standard error.
void set_log_sink(LogSink sink);

}  // namespace ingot
