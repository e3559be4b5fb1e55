#include "base/host_memory.h"

#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "base/system_files.h"

namespace ingot {
namespace {

struct MemoryController {
  const char* name;
  const char* limit;
  const char* usage;
  const char* statistic_prefix;
};

std::uint64_t room_in_cgroups(const std::string& root, const MemoryController& controller) {
  std::uint64_t room = std::numeric_limits<std::uint64_t>::max();
  for (const std::string& folder : cgroup_folders(root, controller.name)) {
    if (const auto limit = number_after(read_system_file(folder + controller.limit))) {
      // Cached files count as used, but give way.
      const std::string statistics = read_system_file(folder + "memory.stat");
      const std::string prefix = controller.statistic_prefix;
      const std::uint64_t cached = number_after(statistics, prefix + "inactive_file").value_or(0) +
                                   number_after(statistics, prefix + "active_file").value_or(0);
      const std::uint64_t usage = number_after(read_system_file(folder + controller.usage)).value_or(0);
      room = std::min(room, *limit - std::min(*limit, usage - std::min(usage, cached)));
    }
  }
  return room;
}

std::uint64_t process_status_bytes(const std::string& label) {
  return number_after(read_system_file("/proc/self/status"), label).value_or(0) * 1024;
}

}  // namespace

std::uint64_t available_host_bytes(const std::string& root) {
  const auto kibibytes = number_after(read_system_file(root + "/proc/meminfo"), "MemAvailable:");
  const std::uint64_t physical = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  return std::min({kibibytes ? *kibibytes * 1024 : physical,
                   room_in_cgroups(root, {"", "memory.max", "memory.current", ""}),
                   room_in_cgroups(root, {"memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"})});
}

std::uint64_t resident_bytes() { return process_status_bytes("VmRSS:"); }
std::uint64_t peak_resident_bytes() { return process_status_bytes("VmHWM:"); }

void release_free_memory() { malloc_trim(0); }

void require_host_room(const std::string& tensor, DType dtype, const Dims& dims) {
  constexpr double kWorthAsking = 64 << 20;  // Asking the system takes tens of microseconds.
  double bytes = size_of(dtype);
  for (const std::int64_t extent : dims) bytes *= static_cast<double>(extent);
  if (bytes < kWorthAsking) return;
  const auto available = static_cast<double>(available_host_bytes());
  if (bytes <= available) return;
  throw error(ErrorCode::kOutOfMemory, "tensor '{}' of shape {} needs {} of host memory, but {} is available", tensor,
              dims, format_bytes(bytes), format_bytes(available))
      .hint("use smaller inputs");
}

}  // namespace ingot
