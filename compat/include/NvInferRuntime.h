#pragma once

#include "NvInferRuntimeBase.h"

namespace nvinfer1 {

class ICudaEngine;

enum class LayerInformationFormat : int32_t { kONELINE, kJSON };
/// A context always finds its own working memory, so these make no difference.
enum class ExecutionContextAllocationStrategy : int32_t { kSTATIC, kON_PROFILE_CHANGE, kUSER_MANAGED };

/// Gives an output its memory at each run: before it, or after it if the shape depends on the data.
class IOutputAllocator {
 public:
  virtual ~IOutputAllocator() = default;
  virtual void* reallocateOutput(const char* /*name*/, void* /*memory*/, uint64_t /*bytes*/,
                                 uint64_t /*alignment*/) noexcept {
    return nullptr;
  }
  virtual void* reallocateOutputAsync(const char* name, void* memory, uint64_t bytes, uint64_t alignment,
                                      cudaStream_t /*stream*/) noexcept {
    return reallocateOutput(name, memory, bytes, alignment);
  }
  virtual void notifyShape(const char* name, const Dims& dims) noexcept = 0;
};

class IProfiler {
 public:
  virtual ~IProfiler() = default;
  virtual void reportLayerTime(const char* layer_name, float milliseconds) noexcept = 0;
};

/// An engine on the GPU takes addresses of GPU memory. Where there is no GPU, the same calls take host addresses.
class IExecutionContext : public INoCopy {
 public:
  virtual const ICudaEngine& getEngine() const noexcept = 0;
  virtual bool setOptimizationProfileAsync(int32_t index, cudaStream_t stream) noexcept = 0;
  virtual int32_t getOptimizationProfile() const noexcept = 0;
  virtual void setProfiler(IProfiler* profiler) noexcept = 0;
  virtual IProfiler* getProfiler() const noexcept = 0;
  virtual void setDebugSync(bool wait_after_each_run) noexcept = 0;
  virtual bool getDebugSync() const noexcept = 0;
  /// A context finds its own working memory, so this has no effect.
  void setDeviceMemory(void* /*memory*/) noexcept {}

  virtual bool setInputShape(const char* name, const Dims& dims) noexcept = 0;
  virtual bool allInputDimensionsSpecified() const noexcept = 0;
  bool allInputShapesSpecified() const noexcept { return true; }
  /// Counts the inputs that still need a shape, and names as many as fit. -1 means that the shapes do not agree.
  virtual int32_t inferShapes(int32_t capacity, const char** names) noexcept = 0;
  virtual Dims getTensorShape(const char* name) const noexcept = 0;
  virtual Dims getTensorStrides(const char* name) const noexcept = 0;
  virtual int64_t getMaxOutputSize(const char* name) const noexcept = 0;

  virtual bool setTensorAddress(const char* name, void* data) noexcept = 0;
  bool setInputTensorAddress(const char* name, const void* data) noexcept {
    return setTensorAddress(name, const_cast<void*>(data));
  }
  bool setOutputTensorAddress(const char* name, void* data) noexcept { return setTensorAddress(name, data); }
  virtual const void* getTensorAddress(const char* name) const noexcept = 0;
  void* getOutputTensorAddress(const char* name) const noexcept { return const_cast<void*>(getTensorAddress(name)); }
  /// Null takes it away again.
  virtual bool setOutputAllocator(const char* name, IOutputAllocator* allocator) noexcept = 0;
  virtual IOutputAllocator* getOutputAllocator(const char* name) const noexcept = 0;

  virtual bool enqueueV3(cudaStream_t stream) noexcept = 0;
  /// Waits for the result.
  virtual bool executeV2(void* const* bindings) noexcept = 0;

  // The calls of 8.x.
  bool setOptimizationProfile(int32_t index) noexcept { return setOptimizationProfileAsync(index, nullptr); }
  virtual bool setBindingDimensions(int32_t binding, const Dims& dims) noexcept = 0;
  virtual Dims getBindingDimensions(int32_t binding) const noexcept = 0;
  /// `input_consumed` must be null.
  virtual bool enqueueV2(void* const* bindings, cudaStream_t stream, cudaEvent_t* input_consumed) noexcept = 0;
  // An ONNX model's batch is in its shapes, so these two ignore theirs, as TensorRT does.
  bool execute(int32_t /*batch*/, void* const* bindings) noexcept { return executeV2(bindings); }
  bool enqueue(int32_t /*batch*/, void* const* bindings, cudaStream_t stream, cudaEvent_t* input_consumed) noexcept {
    return enqueueV2(bindings, stream, input_consumed);
  }
};

/// Its texts last as long as it does.
class IEngineInspector : public INoCopy {
 public:
  virtual const char* getLayerInformation(int32_t index, LayerInformationFormat format) const noexcept = 0;
  virtual const char* getEngineInformation(LayerInformationFormat format) const noexcept = 0;
  /// Shapes are always those that the engine was tuned for.
  bool setExecutionContext(const IExecutionContext* /*context*/) noexcept { return true; }
};

class ICudaEngine : public INoCopy {
 public:
  virtual IExecutionContext* createExecutionContext() noexcept = 0;
  IExecutionContext* createExecutionContext(ExecutionContextAllocationStrategy /*strategy*/) noexcept {
    return createExecutionContext();
  }
  IExecutionContext* createExecutionContextWithoutDeviceMemory() noexcept { return createExecutionContext(); }
  virtual IEngineInspector* createEngineInspector() const noexcept = 0;
  ProfilingVerbosity getProfilingVerbosity() const noexcept { return ProfilingVerbosity::kDETAILED; }
  bool isRefittable() const noexcept { return false; }
  virtual IHostMemory* serialize() const noexcept = 0;
  virtual int32_t getNbLayers() const noexcept = 0;
  virtual int32_t getNbOptimizationProfiles() const noexcept = 0;
  const char* getName() const noexcept { return "Unnamed Network 0"; }
  /// A context finds its own working memory, so the caller need set none aside.
  std::size_t getDeviceMemorySize() const noexcept { return 0; }

  virtual int32_t getNbIOTensors() const noexcept = 0;
  virtual const char* getIOTensorName(int32_t index) const noexcept = 0;
  virtual TensorIOMode getTensorIOMode(const char* name) const noexcept = 0;
  virtual Dims getTensorShape(const char* name) const noexcept = 0;
  virtual DataType getTensorDataType(const char* name) const noexcept = 0;
  virtual Dims getProfileShape(const char* name, int32_t profile, OptProfileSelector bound) const noexcept = 0;
  TensorFormat getTensorFormat(const char* /*name*/) const noexcept { return TensorFormat::kLINEAR; }
  int32_t getTensorVectorizedDim(const char* /*name*/) const noexcept { return -1; }
  int32_t getTensorComponentsPerElement(const char* /*name*/) const noexcept { return 1; }
  virtual int32_t getTensorBytesPerComponent(const char* name) const noexcept = 0;
  TensorLocation getTensorLocation(const char* /*name*/) const noexcept { return TensorLocation::kDEVICE; }
  bool isShapeInferenceIO(const char* /*name*/) const noexcept { return false; }

  // The calls of 8.x, in which each profile repeats all the bindings.
  int32_t getNbBindings() const noexcept { return getNbIOTensors() * getNbOptimizationProfiles(); }
  virtual int32_t getBindingIndex(const char* name) const noexcept = 0;
  virtual const char* getBindingName(int32_t binding) const noexcept = 0;
  bool bindingIsInput(int32_t binding) const noexcept {
    return getTensorIOMode(getIOTensorName(binding)) == TensorIOMode::kINPUT;
  }
  Dims getBindingDimensions(int32_t binding) const noexcept { return getTensorShape(getIOTensorName(binding)); }
  DataType getBindingDataType(int32_t binding) const noexcept { return getTensorDataType(getIOTensorName(binding)); }
  Dims getProfileDimensions(int32_t binding, int32_t profile, OptProfileSelector bound) const noexcept {
    return getProfileShape(getIOTensorName(binding), profile, bound);
  }
  TensorFormat getBindingFormat(int32_t /*binding*/) const noexcept { return TensorFormat::kLINEAR; }
  int32_t getBindingVectorizedDim(int32_t /*binding*/) const noexcept { return -1; }
  int32_t getBindingComponentsPerElement(int32_t /*binding*/) const noexcept { return 1; }
  bool isShapeBinding(int32_t /*binding*/) const noexcept { return false; }
  int32_t getMaxBatchSize() const noexcept { return 1; }
  bool hasImplicitBatchDimension() const noexcept { return false; }
};

class IRuntime : public INoCopy {
 public:
  /// Copies the bytes. The last parameter is a relic of plugins.
  virtual ICudaEngine* deserializeCudaEngine(const void* data, std::size_t size, std::nullptr_t = nullptr) noexcept = 0;
  int32_t getNbDLACores() const noexcept { return 0; }
  /// The DLA is simulated, so the core makes no difference.
  void setDLACore(int32_t core) noexcept { dla_core_ = core; }
  int32_t getDLACore() const noexcept { return dla_core_; }

 private:
  int32_t dla_core_ = -1;
};

/// The logger must outlive the runtime and all that comes from it.
IRuntime* createInferRuntime(ILogger& logger) noexcept;

}  // namespace nvinfer1
