#include <algorithm>

#include "bridge.h"
#include "shared/layer_information.h"

namespace ingot::compat {
namespace {

class EngineInspector final : public nv::IEngineInspector {
 public:
  EngineInspector(const Engine& engine, nv::ILogger& logger)
      : information_(layer_information(engine, engine.report().plans.at(0))), logger_(logger) {}

  const char* getLayerInformation(int32_t index, nv::LayerInformationFormat format) const noexcept override {
    return or_logged(logger_, nullptr, [&] {
      const auto& texts = format == nv::LayerInformationFormat::kJSON ? information_.objects : information_.lines;
      if (index >= 0 && index < std::ssize(texts)) return texts[index].c_str();
      throw Error(ErrorCode::kInvalidArgument, "the engine has no layer " + std::to_string(index));
    });
  }
  const char* getEngineInformation(nv::LayerInformationFormat format) const noexcept override {
    return (format == nv::LayerInformationFormat::kJSON ? information_.json : information_.text).c_str();
  }

 private:
  LayerInformation information_;
  nv::ILogger& logger_;
};

class CudaEngine final : public nv::ICudaEngine {
 public:
  CudaEngine(Engine engine, nv::ILogger& logger)
      : engine_(std::move(engine)), logger_(logger), tensors_(engine_.inputs()) {
    tensors_.insert(tensors_.end(), engine_.outputs().begin(), engine_.outputs().end());
    for (std::size_t profile = 0; profile < engine_.profiles().size(); ++profile) {
      const std::string suffix = profile == 0 ? "" : " [profile " + std::to_string(profile) + "]";
      for (const TensorInfo& tensor : tensors_) binding_names_.push_back(tensor.name + suffix);
    }
  }

  nv::IExecutionContext* createExecutionContext() noexcept override {
    return or_logged(logger_, nullptr, [&] {
      const LogScope scope(logger_);
      return new_context(*this, engine_, logger_);
    });
  }

  nv::IEngineInspector* createEngineInspector() const noexcept override {
    return or_logged(logger_, nullptr, [&] { return new EngineInspector(engine_, logger_); });
  }

  nv::IHostMemory* serialize() const noexcept override {
    return or_logged(logger_, nullptr, [&] { return new_host_memory(engine_.serialize()); });
  }

  int32_t getNbLayers() const noexcept override {
    return or_logged(logger_, 0, [&] {
      const EngineReport report = engine_.report();
      std::size_t count = 0;
      for (const StageReport& stage : report.plans.at(0).stages) count += stage.layers.size();
      return static_cast<int32_t>(count);
    });
  }

  int32_t getNbOptimizationProfiles() const noexcept override {
    return static_cast<int32_t>(engine_.profiles().size());
  }
  int32_t getNbIOTensors() const noexcept override { return static_cast<int32_t>(tensors_.size()); }

  const char* getIOTensorName(int32_t index) const noexcept override {
    return getBindingName(index) != nullptr ? tensors_[index % tensors_.size()].name.c_str() : nullptr;
  }

  nv::TensorIOMode getTensorIOMode(const char* name) const noexcept override {
    const int32_t index = getBindingIndex(name);
    if (index < 0) return nv::TensorIOMode::kNONE;
    return index % tensors_.size() < engine_.inputs().size() ? nv::TensorIOMode::kINPUT : nv::TensorIOMode::kOUTPUT;
  }

  nv::Dims getTensorShape(const char* name) const noexcept override {
    return or_logged(logger_, kNoDims, [&] { return nv_dims(tensor_named(name).dims); });
  }

  nv::DataType getTensorDataType(const char* name) const noexcept override {
    return or_logged(logger_, nv::DataType::kFLOAT, [&] { return nv_type(tensor_named(name).dtype); });
  }

  int32_t getTensorBytesPerComponent(const char* name) const noexcept override {
    return or_logged(logger_, 0, [&] { return size_of(tensor_named(name).dtype); });
  }

  nv::Dims getProfileShape(const char* name, int32_t profile, nv::OptProfileSelector bound) const noexcept override {
    return or_logged(logger_, kNoDims, [&] {
      if (profile < 0 || profile >= getNbOptimizationProfiles()) {
        throw Error(ErrorCode::kInvalidArgument, "the engine has no profile " + std::to_string(profile));
      }
      return nv_dims(bound_of(engine_.profiles()[profile].at(engine_.input(name_from(name)).name), bound));
    });
  }

  int32_t getBindingIndex(const char* name) const noexcept override {
    if (name == nullptr) return -1;
    const auto found = std::ranges::find(binding_names_, std::string_view(name));
    return found == binding_names_.end() ? -1 : static_cast<int32_t>(found - binding_names_.begin());
  }

  const char* getBindingName(int32_t binding) const noexcept override {
    return or_logged(logger_, nullptr, [&] {
      if (binding >= 0 && binding < std::ssize(binding_names_)) return binding_names_[binding].c_str();
      throw Error(ErrorCode::kInvalidArgument, "the engine has no binding " + std::to_string(binding));
    });
  }

 private:
  const TensorInfo& tensor_named(const char* name) const {
    if (const int32_t index = getBindingIndex(name); index >= 0) return tensors_[index % tensors_.size()];
    std::string names;
    for (const TensorInfo& tensor : tensors_) names += " '" + tensor.name + "'";
    throw Error(ErrorCode::kInvalidArgument, "the engine has no tensor '" + name_from(name) + "'")
        .hint("it has" + names);
  }

  Engine engine_;
  nv::ILogger& logger_;
  std::vector<TensorInfo> tensors_;
  std::vector<std::string> binding_names_;
};

class Runtime final : public nv::IRuntime {
 public:
  explicit Runtime(nv::ILogger& logger) : logger_(logger) {}

  nv::ICudaEngine* deserializeCudaEngine(const void* data, std::size_t size, std::nullptr_t) noexcept override {
    return or_logged(logger_, nullptr, [&] {
      const LogScope scope(logger_);
      return new_engine(Engine::deserialize({static_cast<const char*>(data), data != nullptr ? size : 0}), logger_);
    });
  }

 private:
  nv::ILogger& logger_;
};

}  // namespace

nv::ICudaEngine* new_engine(const Engine& engine, nv::ILogger& logger) { return new CudaEngine(engine, logger); }

}  // namespace ingot::compat

nvinfer1::IRuntime* nvinfer1::createInferRuntime(ILogger& logger) noexcept {
  return new (std::nothrow) ingot::compat::Runtime(logger);
}
