#include "common/console.h"

#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <mutex>

#include "common/text.h"

namespace ingot::tools {
namespace {

struct Console {
  std::recursive_mutex mutex;
  Severity most = Severity::kInfo;
  LogSink writer;
  std::atomic<int> muted = 0;
  bool progress_on_screen = false;
  std::vector<std::string> warnings;

  void erase_progress() {
    if (progress_on_screen) std::fputs("\r\033[K", stderr);
    progress_on_screen = false;
  }
};

Console& console() {
  static Console instance;
  return instance;
}

std::atomic<bool> interrupted = false;

bool errors_go_to_terminal() {
  const char* kind = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

}  // namespace

double seconds_now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

void start_log(Severity most, LogSink writer) {
  console().most = most;
  console().writer = std::move(writer);
  set_log_sink(say);
}

void say(Severity severity, const std::string& line) {
  Console& out = console();
  if (severity > out.most || out.muted > 0 || !out.writer) return;
  const std::lock_guard lock(out.mutex);
  out.erase_progress();
  out.writer(severity, printable(line, /*keep_line_breaks=*/true));
  if (severity == Severity::kWarning) out.warnings.push_back(line);
}

std::vector<std::string> warnings_said() {
  const std::lock_guard lock(console().mutex);
  return console().warnings;
}

MutedLog::MutedLog() { ++console().muted; }
MutedLog::~MutedLog() { --console().muted; }

BuildMonitor::BuildMonitor() : terminal_(errors_go_to_terminal()), started_(seconds_now()), last_shown_(started_) {
  struct sigaction handler {};
  handler.sa_handler = [](int) { interrupted = true; };
  handler.sa_flags = SA_RESETHAND | SA_RESTART;  // A second Ctrl-C ends the process at once.
  sigaction(SIGINT, &handler, &previous_handler_);
}

BuildMonitor::~BuildMonitor() {
  sigaction(SIGINT, &previous_handler_, nullptr);
  const std::lock_guard lock(console().mutex);
  console().erase_progress();
}

ProgressCallback BuildMonitor::callback() {
  return [this](const std::string& stage, std::size_t done, std::size_t total) {
    show(stage, done, total);
    return !interrupted;
  };
}

void BuildMonitor::show(const std::string& stage, std::size_t done, std::size_t total) {
  Console& out = console();
  const std::lock_guard lock(out.mutex);
  const double now = seconds_now();
  if (out.most < Severity::kInfo || now - last_shown_ < (terminal_ ? 0.1 : 5.0)) return;
  last_shown_ = now;
  const std::string count = total > 1 ? fmt::format(" {}/{}", done, total) : "";
  const std::string line = fmt::format("[{:.0f} s] {}{}", now - started_, printable(stage), count);
  if (!terminal_) return say(Severity::kInfo, line);
  fmt::print(stderr, "\r\033[K{:.79}", line);
  out.progress_on_screen = true;
}

}  // namespace ingot::tools
