#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::tools {

struct FileContents {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

/// Maps a regular file, and reads anything else (a pipe, say) to its end.
FileContents read_file(const std::string& path);
/// Without line ends, a byte-order mark, surrounding spaces or blank lines.
std::vector<std::string> read_lines(const std::string& path);

/// `fill` writes a temporary file, which then takes the place of `path`. A failure leaves the old file whole.
void replace_file(const std::string& path, const std::function<void(const std::string& temporary_path)>& fill);
/// The same from pieces of memory. The path "-" is standard output.
void write_file(const std::string& path, const std::vector<std::string_view>& pieces);
/// Throws now what writing would throw after a long build.
void require_writable(const std::string& path);

bool file_exists(const std::string& path);
bool is_same_file(const std::string& first, const std::string& second);
bool is_folder(const std::string& path);
/// Every file under a folder, sorted, but for hidden ones.
std::vector<std::string> list_files(const std::string& folder);
/// In lower case, with its dot.
std::string extension_of(const std::string& path);

/// Holds an advisory lock on a file, which it creates if need be.
class FileLock {
 public:
  explicit FileLock(const std::string& path);
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

 private:
  int descriptor_;
};

}  // namespace ingot::tools
