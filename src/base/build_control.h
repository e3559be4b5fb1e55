// How the long steps of a build keep to its limits. The builder hands them options in which `threads` and
// `host_memory_bytes` are never zero, and `time_limit_seconds` is what is left.
#pragma once

#include <cstdint>
#include <string>

#include "ingot/options.h"

namespace ingot {

/// Seconds on a clock that never goes back.
double now_seconds();

class Deadline {
 public:
  /// Zero means never.
  explicit Deadline(double seconds_from_now) : end_(seconds_from_now > 0 ? now_seconds() + seconds_from_now : 0) {}
  bool passed() const { return end_ != 0 && now_seconds() >= end_; }
  /// Zero if there is no limit, and otherwise positive, however late it is.
  double seconds_left() const;

 private:
  double end_;
};

/// Throws kCancelled if the user asks for it, so call it at least every few tenths of a second. Any thread may: the
/// builder makes the calls take turns.
void report_progress(const BuildOptions& options, const std::string& stage, std::size_t done, std::size_t total);

/// What is left of the host budget now.
std::uint64_t spare_host_bytes(const BuildOptions& options);

/// How many jobs of this size may run at once, within the threads and the host budget. At least one.
int jobs_within_budget(const BuildOptions& options, std::uint64_t bytes_per_job);

}  // namespace ingot
