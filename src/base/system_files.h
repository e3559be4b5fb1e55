// What Linux says in /proc and /sys.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ingot {

/// With a newline in front, so that every line follows one. Empty if it cannot be read.
std::string read_system_file(const std::string& path);

/// The number that follows `label` at the start of a line of such a text.
std::optional<std::uint64_t> number_after(const std::string& text, const std::string& label = {});

/// The folders of this process's cgroup and of all that enclose it, each with a closing slash. `controller` names a
/// hierarchy of version 1, such as "cpu", and is empty for the one of version 2. `root` is put before /proc and /sys.
std::vector<std::string> cgroup_folders(const std::string& root, std::string_view controller);

}  // namespace ingot
