#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ingot {

/// $XDG_CACHE_HOME/ingot, else ~/.cache/ingot. Empty if neither is known.
std::string cache_folder();

/// Values by key, a file each, for any number of threads and processes at once. Trouble with the disk never throws:
/// a damaged entry is a miss, a failed store is dropped, and each kind of trouble is one warning.
class DiskCache {
 public:
  /// The folder is made when first needed; if it is empty, nothing is kept. Past about `limit_bytes`, the entries
  /// used longest ago are removed.
  DiskCache(std::string folder, std::uint64_t limit_bytes);
  /// A folder under `cache_folder()`: `DiskCache::named("kernels", 512 << 20)`.
  static DiskCache named(std::string_view name, std::uint64_t limit_bytes);

  /// A key may be long, and must hold everything that the value depends on.
  std::optional<std::string> find(std::string_view key) const;
  void store(std::string_view key, std::string_view value) const;

 private:
  void trim() const;

  std::string folder_;
  std::uint64_t limit_bytes_;
  mutable std::atomic<std::uint64_t> stored_since_trim_;
  mutable std::atomic<bool> warned_of_damage_ = false;
  mutable std::atomic<bool> warned_of_writing_ = false;
};

}  // namespace ingot
