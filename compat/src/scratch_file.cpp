#include "scratch_file.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>

#include "ingot/error.h"

namespace ingot::compat {

ScratchFile::ScratchFile(std::string_view bytes) : folder_(std::filesystem::temp_directory_path() / "ingot-XXXXXX") {
  if (mkdtemp(folder_.data()) == nullptr) throw Error(ErrorCode::kFile, "cannot make the folder '" + folder_ + "'");
  if (!bytes.empty() && !(std::ofstream(path(), std::ios::binary) << bytes << std::flush)) {
    std::filesystem::remove_all(folder_);
    throw Error(ErrorCode::kFile, "cannot write '" + path() + "'");
  }
}

ScratchFile::~ScratchFile() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

std::string ScratchFile::read() const {
  std::ifstream file(path(), std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace ingot::compat
