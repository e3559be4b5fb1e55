#pragma once

#include <string>
#include <string_view>

namespace ingot::emulation {

/// A temporary folder of plain files, removed with its contents.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::string& path() const { return path_; }
  /// Returns the file's path.
  std::string write(std::string_view name, std::string_view bytes) const;
  void remove(std::string_view name) const;

 private:
  std::string path_;
};

}  // namespace ingot::emulation
