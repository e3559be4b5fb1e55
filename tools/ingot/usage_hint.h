#pragma once

#include <string>
#include <vector>

namespace ingot::tools {

/// What to try after a command line that did not parse. `command` is empty if it named none, and `unexpected` has the
/// words that nothing took.
std::string usage_hint(const std::string& command, const std::vector<std::string>& unexpected);

}  // namespace ingot::tools
