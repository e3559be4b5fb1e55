#include "bridge.h"

namespace ingot::compat {
namespace {

class ExecutionContext final : public nv::IExecutionContext {
 public:
  ExecutionContext(const nv::ICudaEngine& owner, const Engine& engine, nv::ILogger& logger)
      : owner_(owner), logger_(logger), context_(engine) {}

  const nv::ICudaEngine& getEngine() const noexcept override { return owner_; }

  // Ingot takes any shape that fits some profile, so the index only counts bindings.
  bool setOptimizationProfileAsync(int32_t index, cudaStream_t /*stream*/) noexcept override {
    return succeeds([&] {
      if (index < 0 || index >= owner_.getNbOptimizationProfiles()) {
        throw Error(ErrorCode::kInvalidArgument, "the engine has no profile " + std::to_string(index));
      }
      profile_ = index;
    });
  }
  int32_t getOptimizationProfile() const noexcept override { return profile_; }
  void setProfiler(nv::IProfiler* profiler) noexcept override { profiler_ = profiler; }
  void setDebugSync(bool wait) noexcept override { always_wait_ = wait; }

  bool setInputShape(const char* name, const nv::Dims& dims) noexcept override {
    return succeeds([&] { context_.set_input_shape(name_from(name), dims_from(dims)); });
  }
  bool setBindingDimensions(int32_t binding, const nv::Dims& dims) noexcept override {
    return setInputShape(owner_.getIOTensorName(binding), dims);
  }
  bool allInputDimensionsSpecified() const noexcept override { return context_.all_shapes_set(); }

  nv::Dims getTensorShape(const char* name) const noexcept override {
    return or_logged(logger_, kNoDims, [&] {
      if (is_input(name)) return nv_dims(context_.input_shape(name));
      return context_.all_shapes_set() ? nv_dims(context_.output_shape(name_from(name))) : owner_.getTensorShape(name);
    });
  }
  nv::Dims getBindingDimensions(int32_t binding) const noexcept override {
    return getTensorShape(owner_.getIOTensorName(binding));
  }

  int64_t getMaxOutputSize(const char* name) const noexcept override {
    return or_logged(logger_, -1, [&] {
      const TensorInfo& output = context_.engine().output(name_from(name));
      return element_count(context_.max_output_shape(output.name)) * size_of(output.dtype);
    });
  }

  bool setTensorAddress(const char* name, void* data) noexcept override {
    return succeeds([&] { bind(name, data); });
  }
  const void* getTensorAddress(const char* name) const noexcept override {
    const auto found = name != nullptr ? addresses_.find(name) : addresses_.end();
    return found != addresses_.end() ? found->second : nullptr;
  }

  bool enqueueV3(cudaStream_t stream) noexcept override {
    return succeeds([&] { run(stream, always_wait_); });
  }
  bool executeV2(void* const* bindings) noexcept override {
    return succeeds([&] {
      bind_all(bindings);
      run(nullptr, true);
    });
  }
  bool enqueueV2(void* const* bindings, cudaStream_t stream, cudaEvent_t* input_consumed) noexcept override {
    return succeeds([&] {
      if (input_consumed != nullptr) {
        throw Error(ErrorCode::kUnsupported, "Ingot does not signal an event when the inputs are consumed")
            .hint("pass null, and record the event after the call");
      }
      bind_all(bindings);
      run(stream, always_wait_);
    });
  }

 private:
  template <class Work>
  bool succeeds(const Work& work) noexcept {
    return or_logged(logger_, false, [&] { return work(), true; });
  }

  bool is_input(const char* name) const { return owner_.getTensorIOMode(name) == nv::TensorIOMode::kINPUT; }

  void bind(const char* name, void* data) {
    if (data != nullptr && getTensorAddress(name) == data) return;
    const Memory memory = context_.preferred_memory() == Memory::kDevice ? Memory::kDevice : memory_of(data);
    if (is_input(name)) {
      context_.bind_input(name, data, memory);
    } else {
      context_.bind_output(name_from(name), data, memory);
    }
    addresses_[name] = data;
  }

  void bind_all(void* const* bindings) {
    if (bindings == nullptr) throw Error(ErrorCode::kInvalidArgument, "the list of bindings is null");
    const int32_t count = owner_.getNbIOTensors();
    for (int32_t i = 0; i < count; ++i) bind(owner_.getIOTensorName(i), bindings[profile_ * count + i]);
  }

  void run(cudaStream_t stream, bool wait) {
    if (profiler_ == nullptr) {
      context_.enqueue(stream);
    } else {
      for (const LayerTime& layer : context_.profile(stream)) {
        profiler_->reportLayerTime(layer.name.c_str(), static_cast<float>(layer.microseconds / 1000));
      }
    }
    if (wait) context_.synchronize();
  }

  const nv::ICudaEngine& owner_;
  nv::ILogger& logger_;
  mutable Context context_;  // It works out shapes when they are first asked for.
  std::map<std::string, void*, std::less<>> addresses_;
  nv::IProfiler* profiler_ = nullptr;
  int32_t profile_ = 0;
  bool always_wait_ = false;
};

}  // namespace

nv::IExecutionContext* new_context(const nv::ICudaEngine& owner, const Engine& engine, nv::ILogger& logger) {
  return new ExecutionContext(owner, engine, logger);
}

}  // namespace ingot::compat
