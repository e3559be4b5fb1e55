#include "engine/timing_cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/checksum.h"
#include "base/file.h"
#include "base/log.h"
#include "engine/container.h"

namespace ingot {
namespace {

constexpr ContainerKind kTimingFile{"\x89INTIME\n", "timing cache", 1};
constexpr std::uint64_t kSharedTimingBytes = 256 << 20;

// Holds the folder of a file against other writers. The file itself cannot be locked, since saving replaces it.
class FolderLock {
 public:
  explicit FolderLock(const std::string& path)
      : descriptor_(open((path.substr(0, path.rfind('/') + 1) + ".").c_str(), O_RDONLY | O_CLOEXEC)) {
    if (descriptor_ >= 0) flock(descriptor_, LOCK_EX);
  }
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock() {
    if (descriptor_ >= 0) close(descriptor_);
  }

 private:
  int descriptor_;
};

struct TimingFile {
  Timings timings;
  bool foreign = false;  // It holds something that saving would destroy.
};

TimingFile read_timing_file(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || status.st_size == 0) return {};
  bool foreign = true;
  try {
    const auto file = MappedFile::open(path);
    foreign = !starts_like(kTimingFile, file->bytes());
    return {parse_timings(file->bytes(), formatted("'{}'", path))};
  } catch (const Error& fault) {
    log_warning("skipping the timing cache{}: {}", foreign ? ", and leaving it as it is" : "", fault.message());
    return {{}, foreign};
  }
}

}  // namespace

Timings parse_timings(std::string_view bytes, const std::string& subject) {
  if (bytes.empty()) return {};
  return from_datum<Timings>(read_container(kTimingFile, bytes, nullptr, subject).contents);
}

std::string serialize_timings(const Timings& timings) {
  std::string bytes;
  write_container(kTimingFile, to_datum(timings), [&](std::string_view piece) { bytes += piece; });
  return bytes;
}

void save_timings(const Timings& timings, const std::string& path) {
  AtomicFileWriter file(path);
  file.write(serialize_timings(timings));
  file.commit();
}

TimingCache::TimingCache(const BuildOptions& options)
    : path_(options.timing_cache),
      shared_(options.disk_cache ? DiskCache::named("timings", kSharedTimingBytes) : DiskCache({}, 0)) {
  if (path_.empty()) return;
  TimingFile file = read_timing_file(path_);
  timings_ = std::move(file.timings);
  if (file.foreign) path_.clear();
}

std::optional<std::vector<TacticRecord>> TimingCache::find(const std::string& key) {
  const std::lock_guard lock(mutex_);
  const std::string name = digest(key);
  if (!timings_.contains(name)) {
    try {
      timings_.merge(parse_timings(shared_.find(key).value_or(""), "an entry"));
      changed_ = true;
    } catch (const Error& fault) {
      log_verbose("skipping a cached timing: {}", fault.message());  // Whole, so a later release wrote it.
    }
  }
  const auto found = timings_.find(name);
  if (found == timings_.end()) return std::nullopt;
  return found->second;
}

void TimingCache::record(const std::string& key, std::vector<TacticRecord> tactics) {
  const std::string name = digest(key);
  shared_.store(key, serialize_timings({{name, tactics}}));
  const std::lock_guard lock(mutex_);
  timings_[name] = std::move(tactics);
  changed_ = true;
}

void TimingCache::save() {
  const std::lock_guard lock(mutex_);
  if (path_.empty() || !changed_) return;
  const FolderLock folder(path_);
  TimingFile file = read_timing_file(path_);
  if (file.foreign) return;
  timings_.merge(file.timings);
  try {
    save_timings(timings_, path_);
    changed_ = false;
  } catch (const Error& fault) {
    log_warning("the timing cache was not saved: {}", fault.message());
  }
}

}  // namespace ingot
