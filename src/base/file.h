#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

namespace ingot {

/// A whole file, mapped read-only. Tensors that point into it hold it as their owner.
class MappedFile {
 public:
  /// The error names the path and the cause.
  static std::shared_ptr<const MappedFile> open(const std::string& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return bytes_; }

 private:
  explicit MappedFile(std::string_view bytes) : bytes_(bytes) {}
  std::string_view bytes_;
};

bool lies_in_mapped_file(const void* data, std::size_t bytes);

/// Gives back the resident pages of this memory if it lies in a MappedFile, and otherwise does nothing. The contents
/// stay readable: they come from the file again.
void release_mapped_pages(const void* data, std::size_t bytes);
void release_all_mapped_pages();

/// Writes beside `path` and renames on `commit`, so that a failure leaves the old file whole.
class AtomicFileWriter {
 public:
  explicit AtomicFileWriter(std::string path);
  AtomicFileWriter(const AtomicFileWriter&) = delete;
  AtomicFileWriter& operator=(const AtomicFileWriter&) = delete;
  ~AtomicFileWriter();

  void write(std::string_view bytes);
  void commit();

 private:
  std::string path_;
  std::string temporary_path_;
  int descriptor_ = -1;
};

}  // namespace ingot
