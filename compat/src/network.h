#pragma once

#include <deque>
#include <optional>

#include "NvInfer.h"
#include "bridge.h"

namespace ingot::compat {

class NetworkTensor final : public nv::ITensor {
 public:
  NetworkTensor(TensorInfo model_info, nv::ILogger& logger) : info(std::move(model_info)), logger_(logger) {}

  const char* getName() const noexcept override { return info.name.c_str(); }
  nv::Dims getDimensions() const noexcept override;
  void setDimensions(const nv::Dims& dims) noexcept override { chosen_dims = dims; }
  nv::DataType getType() const noexcept override;
  void setType(nv::DataType type) noexcept override { chosen_type = type; }

  const TensorInfo info;
  // The build checks these.
  std::optional<nv::Dims> chosen_dims;
  std::optional<nv::DataType> chosen_type;

 private:
  nv::ILogger& logger_;
};

class Network final : public nv::INetworkDefinition {
 public:
  struct Source {
    std::string path;  ///< With `bytes`, the folder of the external data.
    std::optional<std::string> bytes;
  };

  explicit Network(bool types_from_model) : strongly_typed(types_from_model) {}

  int32_t getNbInputs() const noexcept override { return static_cast<int32_t>(inputs.size()); }
  int32_t getNbOutputs() const noexcept override { return static_cast<int32_t>(outputs.size()); }
  nv::ITensor* getInput(int32_t i) const noexcept override {
    return i >= 0 && i < getNbInputs() ? &inputs[i] : nullptr;
  }
  nv::ITensor* getOutput(int32_t i) const noexcept override {
    return i >= 0 && i < getNbOutputs() ? &outputs[i] : nullptr;
  }

  /// Adds what was set on the tensors.
  void apply_to(BuildOptions& options) const;

  const bool strongly_typed;
  std::optional<Source> source;
  mutable std::deque<NetworkTensor> inputs, outputs;
};

}  // namespace ingot::compat
