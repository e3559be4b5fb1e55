#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/disk_cache.h"
#include "engine/stage.h"
#include "ingot/options.h"

namespace ingot {

/// The tactics timed for each problem, the chosen one first, by the digest of its key.
using Timings = std::map<std::string, std::vector<TacticRecord>>;

/// Throws kInvalidEngine on anything but a whole timing cache. No bytes at all are an empty one.
Timings parse_timings(std::string_view bytes, const std::string& subject);
std::string serialize_timings(const Timings& timings);
void save_timings(const Timings& timings, const std::string& path);

/// What a tuner has measured before: in `BuildOptions::timing_cache` first, then in the disk cache that all builds
/// share. Any thread may use it, and trouble with either store is a warning.
class TimingCache {
 public:
  explicit TimingCache(const BuildOptions& options);

  /// The key must hold all that the times depend on: the GPU, the compiler, the problem and the candidates' limits.
  std::optional<std::vector<TacticRecord>> find(const std::string& key);
  void record(const std::string& key, std::vector<TacticRecord> tactics);
  /// Adds what was found or recorded to `BuildOptions::timing_cache`, keeping what others have written since.
  void save();

 private:
  std::string path_;
  DiskCache shared_;
  std::mutex mutex_;
  Timings timings_;
  bool changed_ = false;
};

}  // namespace ingot
