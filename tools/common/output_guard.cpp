#include "common/output_guard.h"

#include <filesystem>
#include <set>

#include "common/files.h"
#include "common/text.h"
#include "ingot/model.h"

namespace ingot::tools {
namespace {

std::vector<std::string> files_of_model(const std::string& path) {
  try {
    return Model::load(path).files();
  } catch (const Error&) {
    return {path};  // It is an engine, or the command will say what is wrong with it.
  }
}

void require_unread(const std::string& path, const std::vector<std::string>& read) {
  for (const std::string& source : read) {
    if (!is_same_file(path, source)) continue;
    throw bad_argument("writing '{}' would destroy a file that is being read", path).hint("choose another name");
  }
}

}  // namespace

void require_safe_outputs(const FileUse& files) {
  std::set<std::filesystem::path> taken;
  for (const std::string& path : files.written) {
    if (path.empty()) continue;
    require_writable(path);
    std::error_code ignored;
    if (std::filesystem::is_character_file(path, ignored)) continue;
    if (path != "-" && file_exists(path)) {
      require_unread(path, files.read);
      require_unread(path, files_of_model(files.model));
    }
    if (!taken.insert(std::filesystem::weakly_canonical(std::filesystem::absolute(path), ignored)).second) {
      throw bad_argument("'{}' is named for two outputs", path).hint("give each a file of its own");
    }
  }
}

}  // namespace ingot::tools
