#pragma once

#include <string>
#include <string_view>

namespace ingot::compat {

/// Ingot's builder keeps caches in files, and TensorRT's API passes them as bytes. This is such a file, in a private
/// temporary folder that goes with it.
class ScratchFile {
 public:
  /// With no bytes, the file does not exist yet.
  explicit ScratchFile(std::string_view bytes = {});
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile();

  std::string path() const { return folder_ + "/cache"; }
  /// Empty if the file does not exist.
  std::string read() const;

 private:
  std::string folder_;
};

}  // namespace ingot::compat
