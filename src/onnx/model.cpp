#include "base/file.h"
#include "base/log.h"
#include "onnx/import.h"
#include "onnx/rules/rules.h"
#include "onnx/weights.h"

namespace ingot {

Model Model::load(const std::string& path) {
  const auto file = MappedFile::open(path);
  const std::size_t slash = path.rfind('/');
  const std::string folder = slash == std::string::npos ? "." : path.substr(0, slash + 1);
  return Model(std::make_shared<State>(State{file->bytes(), file, formatted("'{}'", path), folder, path}));
}

Model Model::deserialize(std::string_view bytes, const std::string& folder) {
  const auto copy = std::make_shared<const std::string>(bytes);
  return Model(std::make_shared<State>(State{*copy, copy, "the given buffer", folder}));
}

Model Model::with_edits(ModelEdits edits) const {
  const auto edited = std::make_shared<State>(*state_);
  edited->edits = std::move(edits);
  return Model(edited);
}

ModelOutline Model::outline(const std::vector<Profile>& profiles) const {
  const WarningScope warnings;
  return onnx::import_outline(*this, profiles);
}

std::vector<std::string> Model::files() const {
  std::vector<std::string> paths;
  if (!state_->path.empty()) paths.push_back(state_->path);
  const std::string& folder = state_->folder;
  for (const std::string& location : onnx::external_locations(onnx::parse_model(state_->bytes, state_->label))) {
    paths.push_back(folder + (folder.empty() || folder.ends_with('/') ? "" : "/") + location);
  }
  return paths;
}

bool supports_operator(std::string_view op) { return onnx::find_rule(op) != nullptr; }

}  // namespace ingot
