#include "common/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>

#include "common/text.h"

namespace ingot::tools {
namespace {

namespace fs = std::filesystem;
using OpenFile = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

Error file_error(std::string_view action, const std::string& path, int number = errno) {
  return Error(ErrorCode::kFile, fmt::format("cannot {} '{}': {}", action, path, std::strerror(number)));
}

void write_pieces(std::FILE* file, const std::vector<std::string_view>& pieces, const std::string& path) {
  for (const std::string_view piece : pieces) {
    if (!piece.empty() && std::fwrite(piece.data(), piece.size(), 1, file) != 1) throw file_error("write", path);
  }
  if (std::fflush(file) != 0) throw file_error("write", path);
}

/// A device or a pipe is written to, since renaming would put a plain file in its place.
bool is_special_file(const std::string& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored) || path.starts_with("/dev/std") || path.starts_with("/dev/fd/");
}

}  // namespace

FileContents read_file(const std::string& path) {
  const OpenFile file(std::fopen(path.c_str(), "rb"), std::fclose);
  struct stat status {};
  if (!file || fstat(fileno(file.get()), &status) != 0) throw file_error("read", path);

  if (S_ISREG(status.st_mode) && status.st_size > 0) {
    const auto size = static_cast<std::size_t>(status.st_size);
    void* data = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fileno(file.get()), 0);
    if (data == MAP_FAILED) throw file_error("read", path);
    return {{static_cast<const char*>(data), size}, std::shared_ptr<void>(data, [size](void* p) { munmap(p, size); })};
  }
  auto text = std::make_shared<std::string>();
  std::array<char, 65536> block;
  while (const std::size_t count = std::fread(block.data(), 1, block.size(), file.get())) {
    text->append(block.data(), count);
  }
  if (std::ferror(file.get())) throw file_error("read", path);
  return {*text, text};
}

std::vector<std::string> read_lines(const std::string& path) {
  const FileContents contents = read_file(path);
  std::string_view text = contents.bytes;
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    throw bad_argument("'{}' is UTF-16 text", path).hint("save it as UTF-8");
  }
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  std::vector<std::string> lines;
  for (const std::string& line : split(text, '\n')) {
    if (!trimmed(line).empty()) lines.emplace_back(trimmed(line));
  }
  return lines;
}

void replace_file(const std::string& path, const std::function<void(const std::string&)>& fill) {
  if (is_special_file(path)) return fill(path);
  const std::string temporary_path = fmt::format("{}.{}.part", path, getpid());
  try {
    fill(temporary_path);
    if (std::rename(temporary_path.c_str(), path.c_str()) != 0) throw file_error("write", path);
  } catch (...) {
    std::remove(temporary_path.c_str());
    throw;
  }
}

void write_file(const std::string& path, const std::vector<std::string_view>& pieces) {
  if (path == "-") return write_pieces(stdout, pieces, "standard output");
  replace_file(path, [&](const std::string& temporary_path) {
    const OpenFile file(std::fopen(temporary_path.c_str(), "wb"), std::fclose);
    if (!file) throw file_error("write", path);
    write_pieces(file.get(), pieces, path);
  });
}

void require_writable(const std::string& path) {
  if (path == "-" || is_special_file(path)) return;
  if (is_folder(path)) throw file_error("write", path, EISDIR);
  const fs::path folder = fs::path(path).parent_path();
  if (access(folder.empty() ? "." : folder.c_str(), W_OK) != 0) throw file_error("write", path);
}

bool file_exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

bool is_same_file(const std::string& first, const std::string& second) {
  std::error_code ignored;
  return fs::equivalent(first, second, ignored);
}

bool is_folder(const std::string& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

std::vector<std::string> list_files(const std::string& folder) {
  std::vector<std::string> paths;
  std::error_code problem;
  for (fs::recursive_directory_iterator entry(folder, problem), end; !problem && entry != end;
       entry.increment(problem)) {
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (!is_folder(entry->path())) {
      paths.push_back(entry->path());
    }
  }
  if (problem) throw file_error("list", folder, problem.value());
  std::ranges::sort(paths);
  return paths;
}

std::string extension_of(const std::string& path) { return lower_case(fs::path(path).extension().string()); }

FileLock::FileLock(const std::string& path) : descriptor_(open(path.c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) throw file_error("lock", path);
  if (flock(descriptor_, LOCK_EX) != 0) {
    const int number = errno;
    close(descriptor_);
    throw file_error("lock", path, number);
  }
}

FileLock::~FileLock() { close(descriptor_); }

}  // namespace ingot::tools
