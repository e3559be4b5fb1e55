#include <algorithm>
#include <utility>

#include "bridge.h"
#include "shared/raw_memory.h"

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
  nv::IProfiler* getProfiler() const noexcept override { return profiler_; }
  bool getDebugSync() const noexcept override { return always_wait_; }

  bool setInputShape(const char* name, const nv::Dims& dims) noexcept override {
    return succeeds([&] { context_.set_input_shape(name_from(name), dims_from(dims)); });
  }
  bool setBindingDimensions(int32_t binding, const nv::Dims& dims) noexcept override {
    return setInputShape(owner_.getIOTensorName(binding), dims);
  }
  bool allInputDimensionsSpecified() const noexcept override { return context_.all_shapes_set(); }

  int32_t inferShapes(int32_t capacity, const char** names) noexcept override {
    return or_logged(logger_, -1, [&] {
      int32_t missing = 0;
      for (const TensorInfo& input : context_.engine().inputs()) {
        if (std::ranges::count(context_.input_shape(input.name), -1) == 0) continue;
        if (missing < capacity && names != nullptr) names[missing] = input.name.c_str();
        ++missing;
      }
      if (missing == 0) context_.output_shape(context_.engine().outputs().front().name);
      return missing;
    });
  }

  nv::Dims getTensorStrides(const char* name) const noexcept override {
    nv::Dims strides = getTensorShape(name);
    int64_t stride = 1;
    for (int32_t axis = strides.nbDims - 1; axis >= 0; --axis) {
      const int64_t extent = std::exchange(strides.d[axis], stride);
      stride = extent < 0 || stride < 0 ? -1 : stride * extent;
    }
    return strides;
  }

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

  bool setOutputAllocator(const char* name, nv::IOutputAllocator* allocator) noexcept override {
    return succeeds([&] {
      const TensorInfo& output = context_.engine().output(name_from(name));
      allocators_.erase(output.name);
      if (allocator != nullptr) allocators_[output.name] = allocator;
      bind(name, getOutputTensorAddress(name));
    });
  }
  nv::IOutputAllocator* getOutputAllocator(const char* name) const noexcept override {
    const auto found = name != nullptr ? allocators_.find(name) : allocators_.end();
    return found != allocators_.end() ? found->second : nullptr;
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

  /// Such an output is copied after the run, when its size is known, so no buffer of the caller's can overflow.
  bool is_allocated_late(const std::string& name) const {
    return allocators_.contains(name) && context_.engine().output(name).data_dependent;
  }

  void bind(const char* name, void* data) {
    const Memory memory = context_.preferred_memory() == Memory::kDevice ? Memory::kDevice : memory_of(data);
    if (is_input(name)) {
      context_.bind_input(name, data, memory);
    } else {
      context_.bind_output(name_from(name), is_allocated_late(name_from(name)) ? nullptr : data, memory);
    }
    addresses_[name] = data;
  }

  void* allocate(const std::string& name, cudaStream_t stream) {
    constexpr uint64_t kAlignment = 256;
    const Dims dims = context_.output_shape(name);
    const uint64_t bytes = std::max<uint64_t>(element_count(dims) * size_of(context_.engine().output(name).dtype), 1);
    nv::IOutputAllocator& allocator = *allocators_.at(name);
    void* memory =
        allocator.reallocateOutputAsync(name.c_str(), getOutputTensorAddress(name.c_str()), bytes, kAlignment, stream);
    if (memory == nullptr) throw Error(ErrorCode::kOutOfMemory, "the allocator of '" + name + "' gave no memory");
    allocator.notifyShape(name.c_str(), nv_dims(dims));
    return memory;
  }

  void bind_all(void* const* bindings) {
    if (bindings == nullptr) throw Error(ErrorCode::kInvalidArgument, "the list of bindings is null");
    const int32_t count = owner_.getNbIOTensors();
    for (int32_t i = 0; i < count; ++i) bind(owner_.getIOTensorName(i), bindings[profile_ * count + i]);
  }

  void run(cudaStream_t stream, bool wait) {
    std::vector<std::string> late;
    for (const auto& [name, allocator] : allocators_) {
      if (is_allocated_late(name)) {
        late.push_back(name);
      } else {
        bind(name.c_str(), allocate(name, stream));
      }
    }
    if (profiler_ == nullptr) {
      context_.enqueue(stream);
    } else {
      for (const LayerTime& layer : context_.profile(stream)) {
        profiler_->reportLayerTime(layer.name.c_str(), static_cast<float>(layer.microseconds / 1000));
      }
    }
    if (wait || !late.empty()) context_.synchronize();
    for (const std::string& name : late) store_late_output(context_, name, allocate(name, stream), stream);
  }

  const nv::ICudaEngine& owner_;
  nv::ILogger& logger_;
  mutable Context context_;  // It works out shapes when they are first asked for.
  std::map<std::string, void*, std::less<>> addresses_;
  std::map<std::string, nv::IOutputAllocator*, std::less<>> allocators_;
  nv::IProfiler* profiler_ = nullptr;
  int32_t profile_ = 0;
  bool always_wait_ = false;
};

}  // namespace

nv::IExecutionContext* new_context(const nv::ICudaEngine& owner, const Engine& engine, nv::ILogger& logger) {
  return new ExecutionContext(owner, engine, logger);
}

}  // namespace ingot::compat
