#include "base/system_files.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>

#include "base/format.h"

namespace ingot {
namespace {

// Each line reads "4:cpu,cpuacct:/outer/inner".
std::optional<std::string> group_under(std::string_view lines, std::string_view controller) {
  const std::string wanted = formatted(",{},", controller);
  while (!lines.empty()) {
    const std::string_view line = lines.substr(0, lines.find('\n'));
    lines.remove_prefix(std::min(line.size() + 1, lines.size()));
    const std::size_t names = line.find(':') + 1;
    const std::size_t end = line.find(':', names);
    if (end == std::string_view::npos) continue;
    if (formatted(",{},", line.substr(names, end - names)).find(wanted) != std::string::npos) {
      return std::string(line.substr(end + 1));
    }
  }
  return std::nullopt;
}

}  // namespace

std::string read_system_file(const std::string& path) {
  std::string text(16384, '\n');
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return {};
  const ssize_t length = read(descriptor, &text[1], text.size() - 1);
  close(descriptor);
  text.resize(1 + std::max<ssize_t>(length, 0));
  return text;
}

std::optional<std::uint64_t> number_after(const std::string& text, const std::string& label) {
  std::size_t start = text.find("\n" + label);
  if (start != std::string::npos) start = text.find_first_not_of(" \t", start + 1 + label.size());
  if (start == std::string::npos) return std::nullopt;
  std::uint64_t number = 0;
  if (std::from_chars(&text[start], text.data() + text.size(), number).ec != std::errc()) return std::nullopt;
  return number;
}

std::vector<std::string> cgroup_folders(const std::string& root, std::string_view controller) {
  std::optional<std::string> group = group_under(read_system_file(root + "/proc/self/cgroup"), controller);
  std::vector<std::string> folders;
  // In a container the mount may begin at the process's own group, and then only the last of these exists.
  while (group) {
    folders.push_back(formatted("{}/sys/fs/cgroup/{}{}/", root, controller, *group));
    const std::size_t slash = group->rfind('/');
    if (slash == std::string::npos) break;
    group->resize(slash);
  }
  return folders;
}

}  // namespace ingot
