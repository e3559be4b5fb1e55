#pragma once

#include <deque>
#include <optional>

#include "NvInfer.h"
#include "bridge.h"

namespace ingot::compat {

class Network;

/// Records what is set on it. The network applies that to the model when it is built.
class NetworkTensor final : public nv::ITensor {
 public:
  NetworkTensor(const Network& network, const std::string& name_in_model)
      : model_name(name_in_model), name(name_in_model), network_(network) {}

  const char* getName() const noexcept override { return name.c_str(); }
  void setName(const char* given) noexcept override { name = given != nullptr ? given : ""; }
  nv::Dims getDimensions() const noexcept override;
  void setDimensions(const nv::Dims& dims) noexcept override;
  nv::DataType getType() const noexcept override;
  void setType(nv::DataType type) noexcept override { chosen_type = type; }
  nv::TensorFormats getAllowedFormats() const noexcept override { return formats_; }
  void setAllowedFormats(nv::TensorFormats formats) noexcept override { formats_ = formats; }

  bool setDynamicRange(float min, float max) noexcept override;
  bool dynamicRangeIsSet() const noexcept override { return range_.has_value(); }
  float getDynamicRangeMin() const noexcept override { return range_ ? range_->first : 0; }
  float getDynamicRangeMax() const noexcept override { return range_ ? range_->second : 0; }
  void resetDynamicRange() noexcept override { range_.reset(); }

  bool isNetworkInput() const noexcept override;
  bool isNetworkOutput() const noexcept override;

  /// Its type in the model, and its shape given those that were set on the inputs.
  const ModelOutline::Tensor& described() const;

  const std::string model_name;
  std::string name;
  std::optional<Dims> chosen_dims;
  std::optional<nv::DataType> chosen_type;

 private:
  const Network& network_;
  nv::TensorFormats formats_ = 1U << static_cast<int>(nv::TensorFormat::kLINEAR);
  std::optional<std::pair<float, float>> range_;
};

class NetworkLayer final : public nv::ILayer {
 public:
  NetworkLayer(Network& owner, std::size_t node_index, const ModelOutline::Node& node);

  const char* getName() const noexcept override { return name.c_str(); }
  void setName(const char* given) noexcept override { name = given != nullptr ? given : ""; }
  nv::LayerType getType() const noexcept override { return type_; }
  int32_t getNbInputs() const noexcept override { return static_cast<int32_t>(inputs_.size()); }
  int32_t getNbOutputs() const noexcept override { return static_cast<int32_t>(outputs_.size()); }
  nv::ITensor* getInput(int32_t position) const noexcept override { return at_or_null(inputs_, position); }
  nv::ITensor* getOutput(int32_t position) const noexcept override { return at_or_null(outputs_, position); }

  void setPrecision(nv::DataType type) noexcept override { precision_ = type; }
  nv::DataType getPrecision() const noexcept override { return precision_.value_or(nv::DataType::kFLOAT); }
  bool precisionIsSet() const noexcept override { return precision_.has_value(); }
  void resetPrecision() noexcept override { precision_.reset(); }
  void setOutputType(int32_t position, nv::DataType type) noexcept override { output_types_[position] = type; }
  nv::DataType getOutputType(int32_t position) const noexcept override;
  bool outputTypeIsSet(int32_t position) const noexcept override { return output_types_.contains(position); }
  void resetOutputType(int32_t position) noexcept override { output_types_.erase(position); }

  /// Integers keep the model's types, so they give none.
  std::optional<Precision> pinned_precision() const;

  const Network& network;
  const std::size_t index;
  std::string name;

 private:
  nv::LayerType type_;
  std::vector<NetworkTensor*> inputs_, outputs_;
  std::optional<nv::DataType> precision_;
  std::map<int32_t, nv::DataType> output_types_;
};

using LayerDevices = std::map<const nv::ILayer*, nv::DeviceType>;

class Network final : public nv::INetworkDefinition {
 public:
  Network(nv::NetworkDefinitionCreationFlags flags, nv::ILogger& log) : logger(log), flags_(flags) {}

  const char* getName() const noexcept override { return name_.c_str(); }
  void setName(const char* given) noexcept override { name_ = given != nullptr ? given : ""; }
  bool getFlag(nv::NetworkDefinitionCreationFlag flag) const noexcept override {
    return (flags_ >> static_cast<int>(flag) & 1) != 0;
  }

  int32_t getNbInputs() const noexcept override { return static_cast<int32_t>(inputs_.size()); }
  int32_t getNbOutputs() const noexcept override { return static_cast<int32_t>(outputs_.size()); }
  int32_t getNbLayers() const noexcept override { return static_cast<int32_t>(layers_.size()); }
  nv::ITensor* getInput(int32_t index) const noexcept override { return at_or_null(inputs_, index); }
  nv::ITensor* getOutput(int32_t index) const noexcept override { return at_or_null(outputs_, index); }
  nv::ILayer* getLayer(int32_t index) const noexcept override {
    return index >= 0 && index < getNbLayers() ? &layers_[index] : nullptr;
  }
  void markOutput(nv::ITensor& tensor) noexcept override;
  void unmarkOutput(nv::ITensor& tensor) noexcept override { std::erase(outputs_, &tensor); }

  /// Gives the model's blockers. If there are any, the network stays empty.
  std::vector<std::string> adopt(const Model& model);
  NetworkTensor& tensor(const std::string& model_name);
  const std::vector<NetworkTensor*>& inputs() const { return inputs_; }
  const std::vector<NetworkTensor*>& outputs() const { return outputs_; }
  /// Under the model's own names, with the shapes that were set.
  const ModelOutline& outline() const;
  bool fits_dla(const NetworkLayer& layer, const std::vector<Profile>& profiles, bool int8) const;

  /// Gives the edited model, and adds what was set on tensors and layers to options that have their profiles.
  Model prepare_build(const LayerDevices& devices, BuildOptions& options) const;

  nv::ILogger& logger;

 private:
  /// Programs ask about every layer in turn, so the last answer is kept.
  struct DlaAnswer {
    ModelEdits edits;
    std::size_t profile_count;
    bool int8;
    std::vector<bool> fit;
  };

  const Model& model() const;
  ModelEdits edits_of_shapes() const;
  ModelEdits edits_of_tensors() const;
  void set_border_types(BuildOptions& options) const;

  nv::NetworkDefinitionCreationFlags flags_;
  std::string name_ = "Unnamed Network 0";
  std::optional<Model> model_;
  std::map<std::string, NetworkTensor> tensors_;
  std::vector<NetworkTensor*> inputs_, outputs_;
  mutable std::deque<NetworkLayer> layers_;
  mutable ModelOutline outline_;
  mutable ModelEdits outlined_edits_;
  mutable std::optional<DlaAnswer> dla_answer_;
};

}  // namespace ingot::compat
