#pragma once

#include <csignal>
#include <string>
#include <vector>

#include "ingot/log.h"
#include "ingot/options.h"

namespace ingot::tools {

/// On a clock that never goes back.
double seconds_now();

/// Hands the library's lines, and those of `say`, to `writer`, up to the severity `most`.
void start_log(Severity most, LogSink writer);
void say(Severity severity, const std::string& line);
/// All so far, in order.
std::vector<std::string> warnings_said();

/// Drops all lines while it lives.
class MutedLog {
 public:
  MutedLog();
  MutedLog(const MutedLog&) = delete;
  MutedLog& operator=(const MutedLog&) = delete;
  ~MutedLog();
};

/// While it lives, a build's progress is shown, as one changing line on a terminal and as occasional lines in a log,
/// and Ctrl-C cancels the build.
class BuildMonitor {
 public:
  BuildMonitor();
  BuildMonitor(const BuildMonitor&) = delete;
  BuildMonitor& operator=(const BuildMonitor&) = delete;
  ~BuildMonitor();

  ProgressCallback callback();

 private:
  void show(const std::string& stage, std::size_t done, std::size_t total);

  struct sigaction previous_handler_ {};
  bool terminal_;
  double started_, last_shown_;
};

}  // namespace ingot::tools
