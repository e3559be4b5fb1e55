#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <system_error>
#include <utility>

#include "base/error.h"

namespace ingot {
namespace {

Error file_error(std::string_view action, const std::string& path, int number = errno) {
  return error(ErrorCode::kFile, "cannot {} '{}': {}", action, path, std::generic_category().message(number));
}

// Dropping pages would zero any other memory, so the live mappings are on record.
struct Mappings {
  std::mutex mutex;
  std::map<const char*, std::size_t> sizes;

  bool hold(const void* data, std::size_t bytes) const {
    auto found = sizes.upper_bound(static_cast<const char*>(data));
    if (found == sizes.begin()) return false;
    const auto [base, size] = *--found;
    const auto offset = reinterpret_cast<std::uintptr_t>(data) - reinterpret_cast<std::uintptr_t>(base);
    return offset < size && bytes <= size - offset;
  }
};

Mappings& mappings() {
  static auto* const all = new Mappings;
  return *all;
}

struct ClosesDescriptor {
  int descriptor;
  ~ClosesDescriptor() { close(descriptor); }
};

}  // namespace

std::shared_ptr<const MappedFile> MappedFile::open(const std::string& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) throw file_error("read", path);
  const ClosesDescriptor guard{descriptor};
  struct stat status {};
  if (fstat(descriptor, &status) != 0) throw file_error("read", path);
  if (S_ISDIR(status.st_mode)) throw file_error("read", path, EISDIR);
  if (!S_ISREG(status.st_mode)) throw error(ErrorCode::kFile, "cannot read '{}': it is not a regular file", path);

  const auto size = static_cast<std::size_t>(status.st_size);
  if (size == 0) return std::shared_ptr<const MappedFile>(new MappedFile({}));
  const void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (address == MAP_FAILED) throw file_error("map", path);
  std::shared_ptr<const MappedFile> file(new MappedFile({static_cast<const char*>(address), size}));
  const std::lock_guard lock(mappings().mutex);
  mappings().sizes[file->bytes().data()] = size;
  return file;
}

MappedFile::~MappedFile() {
  if (bytes_.empty()) return;
  const std::lock_guard lock(mappings().mutex);
  mappings().sizes.erase(bytes_.data());
  munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

bool lies_in_mapped_file(const void* data, std::size_t bytes) {
  const std::lock_guard lock(mappings().mutex);
  return mappings().hold(data, bytes);
}

void release_mapped_pages(const void* data, std::size_t bytes) {
  const std::lock_guard lock(mappings().mutex);
  if (!mappings().hold(data, bytes)) return;
  const std::size_t slack = reinterpret_cast<std::uintptr_t>(data) % static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  madvise(static_cast<char*>(const_cast<void*>(data)) - slack, bytes + slack, MADV_DONTNEED);
}

void release_all_mapped_pages() {
  const std::lock_guard lock(mappings().mutex);
  for (const auto& [base, size] : mappings().sizes) madvise(const_cast<char*>(base), size, MADV_DONTNEED);
}

AtomicFileWriter::AtomicFileWriter(std::string path) : path_(std::move(path)) {
  struct stat status {};
  const bool exists = stat(path_.c_str(), &status) == 0;
  if (exists && !S_ISREG(status.st_mode)) {
    // A rename would replace the device or pipe itself, so /dev/null and its like are written in place.
    descriptor_ = ::open(path_.c_str(), O_WRONLY | O_CLOEXEC);
  } else {
    if (char* target = exists ? realpath(path_.c_str(), nullptr) : nullptr) {
      path_ = target;  // A symbolic link stays one.
      std::free(target);
    }
    static std::atomic<unsigned> serial = 0;
    do {
      temporary_path_ = formatted("{}.{}-{}.partial", path_, getpid(), serial++);
      descriptor_ = ::open(temporary_path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    } while (descriptor_ < 0 && errno == EEXIST);
    if (descriptor_ >= 0 && exists) fchmod(descriptor_, status.st_mode & 0777);
  }
  if (descriptor_ < 0) throw file_error("write", path_);
}

AtomicFileWriter::~AtomicFileWriter() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_path_.empty()) unlink(temporary_path_.c_str());
}

void AtomicFileWriter::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) throw file_error("write", path_);
    if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
  }
}

void AtomicFileWriter::commit() {
  const bool in_place = temporary_path_.empty();
  if (!in_place && fsync(descriptor_) != 0 && errno != EINVAL) throw file_error("write", path_);
  if (close(std::exchange(descriptor_, -1)) != 0) throw file_error("write", path_);
  if (!in_place && std::rename(temporary_path_.c_str(), path_.c_str()) != 0) throw file_error("write", path_);
  temporary_path_.clear();
}

}  // namespace ingot
