#include "network.h"

#include <algorithm>

#include "NvOnnxParser.h"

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
      return Network::Source{slash == std::string::npos ? "." : path.substr(0, slash + 1),
                             data != nullptr ? std::string(static_cast<const char*>(data), size) : ""};
    });
  }

  bool parseFromFile(const char* path, int /*verbosity*/) noexcept override {
    return read([&] { return Network::Source{name_from(path)}; });
  }

  int32_t getNbErrors() const noexcept override { return static_cast<int32_t>(errors_.size()); }
  const nvonnxparser::IParserError* getError(int32_t index) const noexcept override {
    return index >= 0 && index < getNbErrors() ? &errors_[index] : nullptr;
  }
  void clearErrors() noexcept override { errors_.clear(); }

 private:
  bool read(const std::function<Network::Source()>& make_source) noexcept {
    try {
      if (network_.source) throw Error(ErrorCode::kUnsupported, "the network already holds a model");
      const LogScope scope(logger_);
      Network::Source source = make_source();
      const BuildOptions options{.target = "reference"};
      const ModelReport report =
          source.bytes ? inspect_model_bytes(*source.bytes, options, source.path) : inspect_model(source.path, options);
      for (const std::string& blocker : report.blockers) record(nvonnxparser::ErrorCode::kUNSUPPORTED_NODE, blocker);
      if (!report.blockers.empty()) return false;
      for (const TensorInfo& input : report.inputs) network_.inputs.emplace_back(input, logger_);
      for (const TensorInfo& output : report.outputs) network_.outputs.emplace_back(output, logger_);
      network_.source = std::move(source);
      return true;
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

nv::Dims NetworkTensor::getDimensions() const noexcept {
  return chosen_dims ? *chosen_dims : or_logged(logger_, kNoDims, [&] { return nv_dims(info.dims); });
}

nv::DataType NetworkTensor::getType() const noexcept {
  return chosen_type ? *chosen_type : or_logged(logger_, nv::DataType::kFLOAT, [&] { return nv_type(info.dtype); });
}

void Network::apply_to(BuildOptions& options) const {
  for (const auto* tensors : {&inputs, &outputs}) {
    for (const NetworkTensor& tensor : *tensors) {
      if (!tensor.chosen_type || dtype_from(*tensor.chosen_type) == tensor.info.dtype) continue;
      if (*tensor.chosen_type == nv::DataType::kINT8) {  // To TensorRT, that means scaled integers.
        throw Error(ErrorCode::kUnsupported, "'" + tensor.info.name + "' cannot be quantised at the boundary");
      }
      options.io_types[tensor.info.name] = dtype_from(*tensor.chosen_type);
    }
  }
  for (const NetworkTensor& input : inputs) {
    if (!input.chosen_dims) continue;
    const Dims dims = dims_from(*input.chosen_dims);
    if (std::ranges::count(dims, -1) > 0) continue;  // A profile gives the range.
    if (options.profiles.empty()) options.profiles.emplace_back();
    for (Profile& profile : options.profiles) profile[input.info.name] = {dims, dims, dims};
  }
}

}  // namespace ingot::compat

nvonnxparser::IParser* nvonnxparser::createParser(nvinfer1::INetworkDefinition& network,
                                                  nvinfer1::ILogger& logger) noexcept {
  return new (std::nothrow) ingot::compat::Parser(static_cast<ingot::compat::Network&>(network), logger);
}
