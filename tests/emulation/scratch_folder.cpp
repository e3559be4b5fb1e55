#include "emulation/scratch_folder.h"

#include <dirent.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "base/error.h"

namespace ingot::emulation {

ScratchFolder::ScratchFolder() {
  const char* parent = std::getenv("TMPDIR");
  path_ = formatted("{}/ingot-emulation-XXXXXX", parent != nullptr ? parent : "/tmp");
  if (mkdtemp(path_.data()) == nullptr) throw error(ErrorCode::kFile, "cannot make the folder '{}'", path_);
}

ScratchFolder::~ScratchFolder() {
  if (DIR* folder = opendir(path_.c_str())) {
    while (const dirent* entry = readdir(folder)) remove(entry->d_name);
    closedir(folder);
  }
  rmdir(path_.c_str());
}

std::string ScratchFolder::write(std::string_view name, std::string_view bytes) const {
  std::string path = formatted("{}/{}", path_, name);
  std::FILE* file = std::fopen(path.c_str(), "wbe");
  const bool written = file != nullptr && std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size();
  if (file == nullptr || std::fclose(file) != 0 || !written) throw error(ErrorCode::kFile, "cannot write '{}'", path);
  return path;
}

void ScratchFolder::remove(std::string_view name) const { unlink(formatted("{}/{}", path_, name).c_str()); }

}  // namespace ingot::emulation
