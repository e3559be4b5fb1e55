#pragma once

#include "network.h"

namespace ingot::compat {

class OptimizationProfile final : public nv::IOptimizationProfile {
 public:
  explicit OptimizationProfile(nv::ILogger& logger) : logger_(logger) {}

  bool setDimensions(const char* name, nv::OptProfileSelector bound, const nv::Dims& dims) noexcept override;
  nv::Dims getDimensions(const char* name, nv::OptProfileSelector bound) const noexcept override;
  bool isValid() const noexcept override;

  Profile ranges;

 private:
  nv::ILogger& logger_;
};

class SerializedTimings final : public nv::ITimingCache {
 public:
  SerializedTimings(std::string given, nv::ILogger& logger) : bytes(std::move(given)), logger_(logger) {}

  nv::IHostMemory* serialize() const noexcept override { return new_host_memory(bytes); }
  bool combine(const nv::ITimingCache& other, bool ignore_mismatch) noexcept override;
  bool reset() noexcept override { return bytes.clear(), true; }

  mutable std::string bytes;  // TensorRT's API hands the cache to the build as const.

 private:
  nv::ILogger& logger_;
};

class BuilderConfig final : public nv::IBuilderConfig {
 public:
  explicit BuilderConfig(nv::ILogger& logger) : logger_(logger) {}

  void setFlags(nv::BuilderFlags flags) noexcept override { flags_ = flags; }
  nv::BuilderFlags getFlags() const noexcept override { return flags_; }
  void setMemoryPoolLimit(nv::MemoryPoolType pool, std::size_t bytes) noexcept override { pools_[pool] = bytes; }
  std::size_t getMemoryPoolLimit(nv::MemoryPoolType pool) const noexcept override;
  void setBuilderOptimizationLevel(int32_t level) noexcept override { level_ = level; }
  int32_t getBuilderOptimizationLevel() const noexcept override { return level_; }

  int32_t addOptimizationProfile(const nv::IOptimizationProfile* profile) noexcept override;
  int32_t getNbOptimizationProfiles() const noexcept override { return static_cast<int32_t>(profiles_.size()); }
  void setInt8Calibrator(nv::IInt8Calibrator* calibrator) noexcept override { calibrator_ = calibrator; }
  nv::IInt8Calibrator* getInt8Calibrator() const noexcept override { return calibrator_; }
  bool setCalibrationProfile(const nv::IOptimizationProfile* profile) noexcept override;

  nv::ITimingCache* createTimingCache(const void* data, std::size_t size) const noexcept override;
  bool setTimingCache(const nv::ITimingCache& cache, bool /*ignore_mismatch*/) noexcept override {
    timings_ = &static_cast<const SerializedTimings&>(cache);
    return true;
  }
  const SerializedTimings* getTimingCache() const noexcept override { return timings_; }

  void setDefaultDeviceType(nv::DeviceType type) noexcept override { default_device_ = type; }
  nv::DeviceType getDefaultDeviceType() const noexcept override { return default_device_; }
  void setDLACore(int32_t core) noexcept override { dla_core_ = core; }
  int32_t getDLACore() const noexcept override { return dla_core_; }
  void setDeviceType(const nv::ILayer* layer, nv::DeviceType type) noexcept override { devices_[layer] = type; }
  nv::DeviceType getDeviceType(const nv::ILayer* layer) const noexcept override {
    return isDeviceTypeSet(layer) ? devices_.at(layer) : default_device_;
  }
  bool isDeviceTypeSet(const nv::ILayer* layer) const noexcept override { return devices_.contains(layer); }
  void resetDeviceType(const nv::ILayer* layer) noexcept override { devices_.erase(layer); }
  bool canRunOnDLA(const nv::ILayer* layer) const noexcept override;

  /// All but what needs the network, the calibrator or the timing cache.
  BuildOptions build_options() const;
  const LayerDevices& devices() const { return devices_; }
  const Profile& calibration_profile() const { return calibration_profile_; }

 private:
  Precision precision() const;
  bool wants_dla() const;

  nv::ILogger& logger_;
  nv::BuilderFlags flags_ = 0;
  std::map<nv::MemoryPoolType, std::size_t> pools_;
  int32_t level_ = BuildOptions().optimization_level;
  std::vector<Profile> profiles_;
  nv::IInt8Calibrator* calibrator_ = nullptr;
  Profile calibration_profile_;
  const SerializedTimings* timings_ = nullptr;
  nv::DeviceType default_device_ = nv::DeviceType::kGPU;
  int32_t dla_core_ = -1;
  LayerDevices devices_;
};

}  // namespace ingot::compat
