#include "base/host_memory.h"

#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <limits>
#include <optional>

#include "base/error.h"

namespace ingot {
namespace {

constexpr std::uint64_t kNoMemoryLimit = std::numeric_limits<std::uint64_t>::max();

// With a newline in front, so that every line follows one.
std::string read_system_file(const std::string& path) {
  std::string text(16384, '\n');
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return {};
  const ssize_t length = read(descriptor, &text[1], text.size() - 1);
  close(descriptor);
  text.resize(1 + std::max<ssize_t>(length, 0));
  return text;
}

std::optional<std::uint64_t> number_after(const std::string& text, const std::string& label = {}) {
  std::size_t start = text.find("\n" + label);
  if (start != std::string::npos) start = text.find_first_not_of(" \t", start + 1 + label.size());
  if (start == std::string::npos) return std::nullopt;
  std::uint64_t number = 0;
  if (std::from_chars(&text[start], text.data() + text.size(), number).ec != std::errc()) return std::nullopt;
  return number;
}

struct MemoryController {
  const char* marker;  // Stands before the group's path in /proc/self/cgroup.
  const char* mount;
  const char* limit;
  const char* usage;
  const char* statistic_prefix;
};

std::uint64_t room_in_cgroups(const std::string& root, const MemoryController& controller) {
  const std::string groups = read_system_file(root + "/proc/self/cgroup");
  std::size_t start = groups.find(controller.marker);
  if (start == std::string::npos) return kNoMemoryLimit;
  start += std::string_view(controller.marker).size();

  std::uint64_t room = kNoMemoryLimit;
  for (std::string group = groups.substr(start, groups.find('\n', start) - start);;) {
    const std::string folder = formatted("{}{}{}/", root, controller.mount, group);
    if (const auto limit = number_after(read_system_file(folder + controller.limit))) {
      // Cached files count as used, but give way.
      const std::string statistics = read_system_file(folder + "memory.stat");
      const std::string prefix = controller.statistic_prefix;
      const std::uint64_t cached = number_after(statistics, prefix + "inactive_file").value_or(0) +
                                   number_after(statistics, prefix + "active_file").value_or(0);
      const std::uint64_t usage = number_after(read_system_file(folder + controller.usage)).value_or(0);
      room = std::min(room, *limit - std::min(*limit, usage - std::min(usage, cached)));
    }
    const std::size_t slash = group.rfind('/');
    if (slash == std::string::npos) return room;
    group.resize(slash);
  }
}

std::uint64_t process_status_bytes(const std::string& label) {
  return number_after(read_system_file("/proc/self/status"), label).value_or(0) * 1024;
}

}  // namespace

std::uint64_t available_host_bytes(const std::string& root) {
  const auto kibibytes = number_after(read_system_file(root + "/proc/meminfo"), "MemAvailable:");
  const std::uint64_t physical = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  return std::min({kibibytes ? *kibibytes * 1024 : physical,
                   room_in_cgroups(root, {"\n0::", "/sys/fs/cgroup", "memory.max", "memory.current", ""}),
                   room_in_cgroups(root, {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes",
                                          "memory.usage_in_bytes", "total_"})});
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
