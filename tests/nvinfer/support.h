#pragma once

#include <memory>
#include <string>
#include <vector>

#include "NvOnnxParser.h"
#include "ingot/ingot.h"

namespace ingot::test {

namespace nv = nvinfer1;

struct NodeText {
  std::string name, op;
  std::vector<std::string> inputs;
  std::string output;
};

/// An ONNX file with the float input "x", and with 3x3 filters "w" for 8 channels.
std::string onnx_model(const Dims& input, const std::vector<NodeText>& nodes, const std::vector<std::string>& outputs);

struct ErrorRecorder : nv::ILogger {
  void log(Severity severity, const char* message) noexcept override {
    if (severity <= Severity::kERROR) errors += std::string(message) + "\n";
  }
  std::string errors;
};

/// The opening lines of every TensorRT program.
struct Job {
  explicit Job(const std::string& model);
  /// Empty if the build fails.
  std::string serialized() const;
  std::unique_ptr<nv::ICudaEngine> engine() const;

  ErrorRecorder logger;
  std::unique_ptr<nv::IBuilder> builder;
  std::unique_ptr<nv::INetworkDefinition> network;
  std::unique_ptr<nv::IBuilderConfig> config;
};

/// What a Job asks for before it sets anything.
BuildOptions job_options();

/// A copy of a tensor in the memory that TensorRT's API takes on this machine.
class ApiBuffer {
 public:
  explicit ApiBuffer(const Tensor& tensor);
  void* address() { return device_.data() != nullptr ? device_.data() : host_.data(); }
  const Tensor& read();

 private:
  Tensor host_;
  DeviceBuffer device_;
};

inline Dims dims_of(const nv::Dims& dims) { return {dims.d, dims.d + std::max(dims.nbDims, 0)}; }

}  // namespace ingot::test
