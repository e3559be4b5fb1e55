#include "base/disk_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <system_error>
#include <tuple>
#include <vector>

#include "base/checksum.h"
#include "base/log.h"

namespace ingot {
namespace {

// An entry is this magic, a checksum of the value seeded by the entry's name, and the value.
constexpr std::string_view kEntryMagic = "INGOTKV1";
constexpr std::size_t kEntryHeaderBytes = kEntryMagic.size() + sizeof(std::uint64_t);
constexpr std::size_t kEntryNameLength = 32;
constexpr std::uint64_t kDiskBlockBytes = 4096;

std::uint64_t bytes_on_disk(std::uint64_t bytes) { return (bytes / kDiskBlockBytes + 1) * kDiskBlockBytes; }

std::string entry_header(std::string_view name, std::string_view value) {
  const std::uint64_t sum = checksum(value, checksum(name));
  std::string header(kEntryMagic);
  header.resize(kEntryHeaderBytes);
  std::memcpy(&header[kEntryMagic.size()], &sum, sizeof sum);
  return header;
}

// Entries, and the temporary files of writers that died. Anything else in the folder is not ours to remove.
bool is_entry_name(std::string_view name) {
  return name.size() >= kEntryNameLength &&
         name.substr(0, kEntryNameLength).find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

void make_folders(const std::string& folder) {
  for (std::size_t end = 0; end != std::string::npos;) {
    end = folder.find('/', end + 1);
    mkdir(folder.substr(0, end).c_str(), S_IRWXU);  // A failure shows when the entry is written.
  }
}

// Empty if the file cannot be an entry.
std::string read_entry(int descriptor, std::uint64_t limit_bytes) {
  struct stat status {};
  if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) return {};
  if (static_cast<std::uint64_t>(status.st_size) > limit_bytes + kEntryHeaderBytes) return {};
  std::string bytes(status.st_size, '\0');
  return read(descriptor, bytes.data(), bytes.size()) == status.st_size ? bytes : std::string();
}

bool write_whole(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
  }
  return true;
}

// Returns the error number. There is no fsync: after a power cut, the checksum makes a torn entry a miss.
int write_entry(const std::string& path, std::string_view header, std::string_view value) {
  std::string temporary = path + ".XXXXXX";
  const int descriptor = mkostemp(temporary.data(), O_CLOEXEC);
  if (descriptor < 0) return errno;
  int failure = write_whole(descriptor, header) && write_whole(descriptor, value) ? 0 : errno;
  if (close(descriptor) != 0 && failure == 0) failure = errno;
  if (failure == 0 && std::rename(temporary.c_str(), path.c_str()) != 0) failure = errno;
  if (failure != 0) unlink(temporary.c_str());
  return failure;
}

}  // namespace

std::string cache_folder() {
  const char* cache_home = std::getenv("XDG_CACHE_HOME");
  if (cache_home != nullptr && *cache_home != '\0') return std::string(cache_home) + "/ingot";
  const char* home = std::getenv("HOME");
  return home != nullptr && *home != '\0' ? std::string(home) + "/.cache/ingot" : "";
}

// The count starts full, so that the first store trims: most processes store too little to get there otherwise.
DiskCache::DiskCache(std::string folder, std::uint64_t limit_bytes)
    : folder_(std::move(folder)), limit_bytes_(limit_bytes), stored_since_trim_(limit_bytes) {}

DiskCache DiskCache::named(std::string_view name, std::uint64_t limit_bytes) {
  const std::string root = cache_folder();
  return {root.empty() ? root : formatted("{}/{}", root, name), limit_bytes};
}

std::optional<std::string> DiskCache::find(std::string_view key) const {
  if (folder_.empty()) return std::nullopt;
  const std::string name = digest(key);
  const std::string path = folder_ + "/" + name;
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return std::nullopt;
  const std::string entry = read_entry(descriptor, limit_bytes_);
  futimens(descriptor, nullptr);  // Marks it as used.
  close(descriptor);

  if (entry.size() >= kEntryHeaderBytes) {
    std::string value = entry.substr(kEntryHeaderBytes);
    if (entry.starts_with(entry_header(name, value))) return value;
  }
  unlink(path.c_str());
  if (!warned_of_damage_.exchange(true)) log_warning("skipping damaged or foreign entries in the cache '{}'", folder_);
  return std::nullopt;
}

void DiskCache::store(std::string_view key, std::string_view value) const {
  if (folder_.empty() || value.size() > limit_bytes_) return;
  const std::string name = digest(key);
  make_folders(folder_);
  if (const int failure = write_entry(folder_ + "/" + name, entry_header(name, value), value); failure != 0) {
    if (!warned_of_writing_.exchange(true)) {
      log_warning("cannot write to the cache '{}' ({}), so later builds will repeat this work", folder_,
                  std::generic_category().message(failure));
    }
    return;
  }
  if ((stored_since_trim_ += bytes_on_disk(value.size())) >= limit_bytes_ / 8) {
    stored_since_trim_ = 0;
    trim();
  }
}

void DiskCache::trim() const {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(folder_.c_str()), closedir);
  if (!folder) return;
  std::vector<std::tuple<std::int64_t, std::int64_t, std::uint64_t, std::string>> entries;
  std::uint64_t total = 0;
  while (const dirent* entry = readdir(folder.get())) {
    struct stat status {};
    if (!is_entry_name(entry->d_name) || fstatat(dirfd(folder.get()), entry->d_name, &status, 0) != 0) continue;
    entries.emplace_back(status.st_mtim.tv_sec, status.st_mtim.tv_nsec, bytes_on_disk(status.st_size), entry->d_name);
    total += bytes_on_disk(status.st_size);
  }
  std::sort(entries.begin(), entries.end());
  for (const auto& [seconds, nanoseconds, bytes, name] : entries) {
    if (total <= limit_bytes_ - limit_bytes_ / 8) break;  // Leaves room for what is stored before the next trim.
    unlinkat(dirfd(folder.get()), name.c_str(), 0);
    total -= bytes;
  }
}

}  // namespace ingot
