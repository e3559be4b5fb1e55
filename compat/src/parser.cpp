#include "NvOnnxParser.h"
#include "network.h"

namespace ingot::compat {
namespace {

class ParserError final : public nvonnxparser::IParserError {
 public:
  ParserError(nvonnxparser::ErrorCode code, std::string text) : code_(code), text_(std::move(text)) {}
  nvonnxparser::ErrorCode code() const override { return code_; }
  const char* desc() const override { return text_.c_str(); }

 private:
  nvonnxparser::ErrorCode code_;
  std::string text_;
};

class Parser final : public nvonnxparser::IParser {
 public:
  Parser(Network& network, nv::ILogger& logger) : network_(network), logger_(logger) {}

  bool parse(const void* data, std::size_t size, const char* model_path) noexcept override {
    return read([&] {
      const std::string path = model_path != nullptr ? model_path : "";
      const std::size_t slash = path.rfind('/');
      return Model::deserialize({static_cast<const char*>(data), data != nullptr ? size : 0},
                                slash == std::string::npos ? "." : path.substr(0, slash + 1));
    });
  }

  bool parseFromFile(const char* path, int /*verbosity*/) noexcept override {
    return read([&] { return Model::load(name_from(path)); });
  }

  bool supportsOperator(const char* op) const noexcept override { return op != nullptr && supports_operator(op); }

  int32_t getNbErrors() const noexcept override { return static_cast<int32_t>(errors_.size()); }
  const nvonnxparser::IParserError* getError(int32_t index) const noexcept override {
    return index >= 0 && index < getNbErrors() ? &errors_[index] : nullptr;
  }
  void clearErrors() noexcept override { errors_.clear(); }

 private:
  bool read(const std::function<Model()>& open) noexcept {
    try {
      const std::vector<std::string> blockers = network_.adopt(open());
      for (const std::string& blocker : blockers) record(nvonnxparser::ErrorCode::kUNSUPPORTED_NODE, blocker);
      return blockers.empty();
    } catch (const std::exception& error) {
      record(nvonnxparser::ErrorCode::kMODEL_DESERIALIZE_FAILED, error.what());
      return false;
    }
  }

  void record(nvonnxparser::ErrorCode code, const std::string& text) {
    logger_.log(nv::ILogger::Severity::kERROR, errors_.emplace_back(code, text).desc());
  }

  Network& network_;
  nv::ILogger& logger_;
  std::deque<ParserError> errors_;
};

}  // namespace

}  // namespace ingot::compat

nvonnxparser::IParser* nvonnxparser::createParser(nvinfer1::INetworkDefinition& network,
                                                  nvinfer1::ILogger& logger) noexcept {
  return new (std::nothrow) ingot::compat::Parser(static_cast<ingot::compat::Network&>(network), logger);
}
