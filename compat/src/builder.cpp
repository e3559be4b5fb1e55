#include <algorithm>

#include "calibration.h"

namespace ingot::compat {
namespace {

class OptimizationProfile final : public nv::IOptimizationProfile {
 public:
  explicit OptimizationProfile(nv::ILogger& logger) : logger_(logger) {}

  bool setDimensions(const char* name, nv::OptProfileSelector bound, const nv::Dims& dims) noexcept override {
    return or_logged(logger_, false, [&] {
      const_cast<Dims&>(bound_of(ranges[name_from(name)], bound)) = dims_from(dims);
      return true;
    });
  }

  nv::Dims getDimensions(const char* name, nv::OptProfileSelector bound) const noexcept override {
    return name != nullptr && ranges.contains(name) ? nv_dims(bound_of(ranges.at(name), bound)) : kNoDims;
  }

  bool isValid() const noexcept override {
    return std::ranges::all_of(ranges, [](const auto& entry) {
      const auto& [min, opt, max] = entry.second;
      return std::ranges::equal(min, opt, std::less_equal{}) && std::ranges::equal(opt, max, std::less_equal{});
    });
  }

  Profile ranges;

 private:
  nv::ILogger& logger_;
};

struct TimingCache final : nv::ITimingCache {
  nv::IHostMemory* serialize() const noexcept override { return new_host_memory(bytes); }
  mutable std::string bytes;  // TensorRT's API hands the cache to the build as const.
};

struct BuilderConfig final : nv::IBuilderConfig {
  explicit BuilderConfig(nv::ILogger& log) : logger(log) {}

  void setFlags(nv::BuilderFlags given) noexcept override { flags = given; }
  nv::BuilderFlags getFlags() const noexcept override { return flags; }
  void setMemoryPoolLimit(nv::MemoryPoolType pool, std::size_t bytes) noexcept override {
    if (pool == nv::MemoryPoolType::kWORKSPACE) options.workspace_bytes = bytes;
    if (pool == nv::MemoryPoolType::kDLA_MANAGED_SRAM) options.dla.sram_bytes = bytes;
    if (pool == nv::MemoryPoolType::kDLA_LOCAL_DRAM) options.dla.local_dram_bytes = bytes;
    if (pool == nv::MemoryPoolType::kDLA_GLOBAL_DRAM) options.dla.global_dram_bytes = bytes;
  }
  void setBuilderOptimizationLevel(int32_t level) noexcept override { options.optimization_level = std::min(level, 5); }
  void setInt8Calibrator(nv::IInt8Calibrator* given) noexcept override { calibrator = given; }
  void setDefaultDeviceType(nv::DeviceType type) noexcept override { wants_dla = type == nv::DeviceType::kDLA; }
  void setDLACore(int32_t core) noexcept override { options.dla.core = std::max(core, 0); }

  int32_t addOptimizationProfile(const nv::IOptimizationProfile* profile) noexcept override {
    return or_logged(logger, -1, [&] {
      options.profiles.push_back(ranges_of(profile));
      return getNbOptimizationProfiles() - 1;
    });
  }
  int32_t getNbOptimizationProfiles() const noexcept override { return static_cast<int32_t>(options.profiles.size()); }
  bool setCalibrationProfile(const nv::IOptimizationProfile* profile) noexcept override {
    return or_logged(logger, false, [&] { return calibration_profile = ranges_of(profile), true; });
  }

  nv::ITimingCache* createTimingCache(const void* data, std::size_t size) const noexcept override {
    return or_logged(logger, nullptr, [&] {
      auto cache = std::make_unique<TimingCache>();
      if (data != nullptr) cache->bytes.assign(static_cast<const char*>(data), size);
      return cache.release();
    });
  }
  bool setTimingCache(const nv::ITimingCache& cache, bool /*ignore_mismatch*/) noexcept override {
    timings = &static_cast<const TimingCache&>(cache);
    return true;
  }
  const nv::ITimingCache* getTimingCache() const noexcept override { return timings; }

  static const Profile& ranges_of(const nv::IOptimizationProfile* profile) {
    if (profile != nullptr && profile->isValid()) return static_cast<const OptimizationProfile*>(profile)->ranges;
    throw Error(ErrorCode::kInvalidArgument,
                "a profile needs kMIN <= kOPT <= kMAX, of one rank, for each of its inputs");
  }

  Precision precision() const {
    if (getFlag(nv::BuilderFlag::kINT8)) return Precision::kInt8;
    if (getFlag(nv::BuilderFlag::kFP16)) return Precision::kFp16;
    if (getFlag(nv::BuilderFlag::kBF16)) return Precision::kBf16;
    return getFlag(nv::BuilderFlag::kTF32) ? Precision::kTf32 : Precision::kFp32;
  }

  nv::ILogger& logger;
  BuildOptions options;
  nv::BuilderFlags flags = 0;
  nv::IInt8Calibrator* calibrator = nullptr;
  Profile calibration_profile;
  const TimingCache* timings = nullptr;
  bool wants_dla = false;
};

Engine build_network(const Network& network, const BuilderConfig& config) {
  if (!network.source) {
    throw Error(ErrorCode::kInvalidArgument, "the network is empty")
        .hint("parse a model, and check the parser's errors");
  }
  const LogScope scope(config.logger);
  BuildOptions options = config.options;
  options.precision = network.strongly_typed ? Precision::kFp32 : config.precision();
  options.disk_cache = !config.getFlag(nv::BuilderFlag::kDISABLE_TIMING_CACHE);
  if (config.wants_dla) {
    options.target = "dla:orin";
    options.fallback = config.getFlag(nv::BuilderFlag::kGPU_FALLBACK);
    if (options.precision == Precision::kTf32) options.precision = Precision::kFp16;
  }
  network.apply_to(options);

  std::optional<Calibration> calibration;
  if (options.precision == Precision::kInt8 && config.calibrator != nullptr) {
    calibration.emplace(*config.calibrator, network, config.calibration_profile, options);
  }
  std::optional<ScratchFile> timings;
  if (config.timings != nullptr) options.timing_cache = timings.emplace(config.timings->bytes).path();

  const auto& [path, bytes] = *network.source;
  Engine engine = bytes ? build_from_bytes(*bytes, options, path) : build(path, options);
  if (timings) config.timings->bytes = timings->read();
  if (calibration) calibration->finish();
  return engine;
}

class Builder final : public nv::IBuilder {
 public:
  explicit Builder(nv::ILogger& logger) : logger_(logger) {}

  nv::INetworkDefinition* createNetworkV2(nv::NetworkDefinitionCreationFlags flags) noexcept override {
    return new (std::nothrow)
        Network((flags >> static_cast<int>(nv::NetworkDefinitionCreationFlag::kSTRONGLY_TYPED) & 1) != 0);
  }
  nv::IBuilderConfig* createBuilderConfig() noexcept override { return new (std::nothrow) BuilderConfig(logger_); }
  nv::IOptimizationProfile* createOptimizationProfile() noexcept override {
    return or_logged(logger_, nullptr, [&] { return &profiles_.emplace_back(logger_); });
  }

  nv::IHostMemory* buildSerializedNetwork(nv::INetworkDefinition& network,
                                          nv::IBuilderConfig& config) noexcept override {
    return or_logged(logger_, nullptr, [&] { return new_host_memory(built(network, config).serialize()); });
  }
  nv::ICudaEngine* buildEngineWithConfig(nv::INetworkDefinition& network,
                                         nv::IBuilderConfig& config) noexcept override {
    return or_logged(logger_, nullptr, [&] { return new_engine(built(network, config), logger_); });
  }

 private:
  static Engine built(nv::INetworkDefinition& network, nv::IBuilderConfig& config) {
    return build_network(static_cast<Network&>(network), static_cast<BuilderConfig&>(config));
  }

  nv::ILogger& logger_;
  std::deque<OptimizationProfile> profiles_;
};

}  // namespace
}  // namespace ingot::compat

nvinfer1::IBuilder* nvinfer1::createInferBuilder(ILogger& logger) noexcept {
  return new (std::nothrow) ingot::compat::Builder(logger);
}
