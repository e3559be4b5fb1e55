#pragma once

#include <string>
#include <vector>

namespace ingot::tools {

/// The files of one command. Empty paths stand for flags that were not given.
struct FileUse {
  std::string model;  ///< Its external data is read too.
  std::vector<std::string> read;
  std::vector<std::string> written;
};

/// Throws now what writing any output would throw later, and refuses one that is also read or is named twice.
void require_safe_outputs(const FileUse& files);

}  // namespace ingot::tools
