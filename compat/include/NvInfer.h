#pragma once

#include "NvInferNetwork.h"
#include "NvInferRuntime.h"

namespace nvinfer1 {

enum class TacticSource : int32_t { kCUBLAS, kCUBLAS_LT, kCUDNN, kEDGE_MASK_CONVOLUTIONS, kJIT_CONVOLUTIONS };
enum class HardwareCompatibilityLevel : int32_t { kNONE, kAMPERE_PLUS, kSAME_COMPUTE_CAPABILITY };
enum class PreviewFeature : int32_t {
  kPROFILE_SHARING_0806,
  kFASTER_DYNAMIC_SHAPES_0805,
  kDISABLE_EXTERNAL_TACTIC_SOURCES_FOR_CORE_0805
};
enum class MemoryPoolType : int32_t {
  kWORKSPACE,
  kDLA_MANAGED_SRAM,
  kDLA_LOCAL_DRAM,
  kDLA_GLOBAL_DRAM,
  kTACTIC_DRAM,
  kTACTIC_SHARED_MEMORY
};
enum class CalibrationAlgoType : int32_t {
  kLEGACY_CALIBRATION,
  kENTROPY_CALIBRATION,
  kENTROPY_CALIBRATION_2,
  kMINMAX_CALIBRATION
};
/// Flags that Ingot cannot honour, such as kREFIT, are absent, so that the compiler points them out.
enum class BuilderFlag : int32_t {
  kFP16,
  kINT8,
  kDEBUG,
  kGPU_FALLBACK,
  kSTRICT_TYPES,
  kDISABLE_TIMING_CACHE,
  kTF32,
  kSPARSE_WEIGHTS,
  kOBEY_PRECISION_CONSTRAINTS,
  kPREFER_PRECISION_CONSTRAINTS,
  kDIRECT_IO,
  kREJECT_EMPTY_ALGORITHMS,
  kVERSION_COMPATIBLE,
  kBF16
};
using BuilderFlags = uint32_t;
using TacticSources = uint32_t;

/// The builder owns it.
class IOptimizationProfile : public INoCopy {
 public:
  virtual bool setDimensions(const char* name, OptProfileSelector bound, const Dims& dims) noexcept = 0;
  virtual Dims getDimensions(const char* name, OptProfileSelector bound) const noexcept = 0;
  virtual bool isValid() const noexcept = 0;
};

class IInt8Calibrator {
 public:
  virtual ~IInt8Calibrator() = default;
  virtual int32_t getBatchSize() const noexcept { return 1; }
  /// Gives the address of each input's next batch, on the GPU or the host, or returns false at the end.
  virtual bool getBatch(void* bindings[], const char* names[], int32_t count) noexcept = 0;
  virtual const void* readCalibrationCache(std::size_t& length) noexcept = 0;
  virtual void writeCalibrationCache(const void* data, std::size_t length) noexcept = 0;
  virtual CalibrationAlgoType getAlgorithm() noexcept = 0;
  /// For kLEGACY_CALIBRATION: the share of magnitudes that are not clipped.
  virtual double getQuantile() const noexcept { return 0.9999; }
};

class IInt8EntropyCalibrator : public IInt8Calibrator {
 public:
  CalibrationAlgoType getAlgorithm() noexcept override { return CalibrationAlgoType::kENTROPY_CALIBRATION; }
};

class IInt8EntropyCalibrator2 : public IInt8Calibrator {
 public:
  CalibrationAlgoType getAlgorithm() noexcept override { return CalibrationAlgoType::kENTROPY_CALIBRATION_2; }
};

class IInt8MinMaxCalibrator : public IInt8Calibrator {
 public:
  CalibrationAlgoType getAlgorithm() noexcept override { return CalibrationAlgoType::kMINMAX_CALIBRATION; }
};

class IInt8LegacyCalibrator : public IInt8Calibrator {
 public:
  CalibrationAlgoType getAlgorithm() noexcept override { return CalibrationAlgoType::kLEGACY_CALIBRATION; }
  // These are never called.
  virtual double getRegressionCutoff() const noexcept { return 1; }
  virtual const void* readHistogramCache(std::size_t& /*length*/) noexcept { return nullptr; }
  virtual void writeHistogramCache(const void* /*data*/, std::size_t /*length*/) noexcept {}
};

class ITimingCache : public INoCopy {
 public:
  virtual IHostMemory* serialize() const noexcept = 0;
  virtual bool combine(const ITimingCache& other, bool ignore_mismatch) noexcept = 0;
  virtual bool reset() noexcept = 0;
};

class IBuilderConfig : public INoCopy {
 public:
  virtual void setFlags(BuilderFlags flags) noexcept = 0;
  virtual BuilderFlags getFlags() const noexcept = 0;
  void setFlag(BuilderFlag flag) noexcept { setFlags(getFlags() | bit(flag)); }
  void clearFlag(BuilderFlag flag) noexcept { setFlags(getFlags() & ~bit(flag)); }
  bool getFlag(BuilderFlag flag) const noexcept { return (getFlags() & bit(flag)) != 0; }

  virtual void setMemoryPoolLimit(MemoryPoolType pool, std::size_t bytes) noexcept = 0;
  void setMaxWorkspaceSize(std::size_t bytes) noexcept { setMemoryPoolLimit(MemoryPoolType::kWORKSPACE, bytes); }
  virtual std::size_t getMemoryPoolLimit(MemoryPoolType pool) const noexcept = 0;
  std::size_t getMaxWorkspaceSize() const noexcept { return getMemoryPoolLimit(MemoryPoolType::kWORKSPACE); }
  virtual void setBuilderOptimizationLevel(int32_t level) noexcept = 0;
  virtual int32_t getBuilderOptimizationLevel() const noexcept = 0;

  /// Gives the profile's index, or -1 if it is not valid.
  virtual int32_t addOptimizationProfile(const IOptimizationProfile* profile) noexcept = 0;
  virtual int32_t getNbOptimizationProfiles() const noexcept = 0;
  virtual void setInt8Calibrator(IInt8Calibrator* calibrator) noexcept = 0;
  virtual IInt8Calibrator* getInt8Calibrator() const noexcept = 0;
  virtual bool setCalibrationProfile(const IOptimizationProfile* profile) noexcept = 0;

  virtual ITimingCache* createTimingCache(const void* data, std::size_t size) const noexcept = 0;
  /// The cache must outlive the build, which adds to it.
  virtual bool setTimingCache(const ITimingCache& cache, bool ignore_mismatch) noexcept = 0;
  virtual const ITimingCache* getTimingCache() const noexcept = 0;

  /// With kDLA, layers are placed as on Orin, and the DLA is simulated. Core 0 is the default.
  virtual void setDefaultDeviceType(DeviceType type) noexcept = 0;
  virtual DeviceType getDefaultDeviceType() const noexcept = 0;
  virtual void setDLACore(int32_t core) noexcept = 0;
  virtual int32_t getDLACore() const noexcept = 0;
  virtual void setDeviceType(const ILayer* layer, DeviceType type) noexcept = 0;
  virtual DeviceType getDeviceType(const ILayer* layer) const noexcept = 0;
  virtual bool isDeviceTypeSet(const ILayer* layer) const noexcept = 0;
  virtual void resetDeviceType(const ILayer* layer) noexcept = 0;
  /// Whether it keeps to Orin's rules for a layer, with the profiles and the precision that are set so far.
  virtual bool canRunOnDLA(const ILayer* layer) const noexcept = 0;

  // These have no effect.
  void setProfileStream(cudaStream_t /*stream*/) noexcept {}
  void setProfilingVerbosity(ProfilingVerbosity /*verbosity*/) noexcept {}
  void setAvgTimingIterations(int32_t /*count*/) noexcept {}
  void setMinTimingIterations(int32_t /*count*/) noexcept {}
  void setMaxAuxStreams(int32_t /*count*/) noexcept {}
  void setHardwareCompatibilityLevel(HardwareCompatibilityLevel /*level*/) noexcept {}
  void setPreviewFeature(PreviewFeature /*feature*/, bool /*enable*/) noexcept {}
  bool setTacticSources(TacticSources /*sources*/) noexcept { return true; }
  TacticSources getTacticSources() const noexcept { return 0; }

 private:
  static BuilderFlags bit(BuilderFlag flag) noexcept { return 1U << static_cast<uint32_t>(flag); }
};

class IBuilder : public INoCopy {
 public:
  virtual INetworkDefinition* createNetworkV2(NetworkDefinitionCreationFlags flags) noexcept = 0;
  virtual IBuilderConfig* createBuilderConfig() noexcept = 0;
  virtual IOptimizationProfile* createOptimizationProfile() noexcept = 0;
  virtual IHostMemory* buildSerializedNetwork(INetworkDefinition& network, IBuilderConfig& config) noexcept = 0;
  virtual ICudaEngine* buildEngineWithConfig(INetworkDefinition& network, IBuilderConfig& config) noexcept = 0;

  /// Ingot builds both on every target, so programs that ask should go on to request them.
  bool platformHasFastFp16() const noexcept { return true; }
  bool platformHasFastInt8() const noexcept { return true; }
  virtual bool platformHasTf32() const noexcept = 0;
  virtual bool setMaxThreads(int32_t count) noexcept = 0;
  /// The simulated DLA is not counted, so that no program picks it by itself.
  int32_t getNbDLACores() const noexcept { return 0; }
  int32_t getMaxDLABatchSize() const noexcept { return 4096; }
  /// It has no effect on an ONNX model, in TensorRT either.
  void setMaxBatchSize(int32_t /*batch*/) noexcept {}
  int32_t getMaxBatchSize() const noexcept { return 1; }
};

/// The logger must outlive the builder and all that comes from it.
IBuilder* createInferBuilder(ILogger& logger) noexcept;

}  // namespace nvinfer1
