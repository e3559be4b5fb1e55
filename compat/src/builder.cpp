#include "calibration.h"
#include "config.h"

namespace ingot::compat {
namespace {

Engine build_network(const Network& network, const BuilderConfig& config, int threads) {
  BuildOptions options = config.build_options();
  options.threads = threads;
  if (network.getFlag(nv::NetworkDefinitionCreationFlag::kSTRONGLY_TYPED)) options.precision = Precision::kFp32;
  const Model model = network.prepare_build(config.devices(), options);

  std::optional<Calibration> calibration;
  if (options.precision == Precision::kInt8 && config.getInt8Calibrator() != nullptr) {
    calibration.emplace(*config.getInt8Calibrator(), network, config.calibration_profile(), options);
  }
  const SerializedTimings* cache = config.getTimingCache();
  std::optional<ScratchFile> timings;
  if (cache != nullptr) options.timing_cache = timings.emplace(cache->bytes).path();

  Engine engine = build(model, options);
  if (timings) cache->bytes = timings->read();
  if (calibration) calibration->finish();
  return engine;
}

class Builder final : public nv::IBuilder {
 public:
  explicit Builder(nv::ILogger& logger) : logger_(logger) {}

  nv::INetworkDefinition* createNetworkV2(nv::NetworkDefinitionCreationFlags flags) noexcept override {
    return new (std::nothrow) Network(flags, logger_);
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

  bool platformHasTf32() const noexcept override {
    return or_logged(logger_, false, [] { return machine_info().gpu.value_or(GpuInfo()).architecture >= 80; });
  }
  bool setMaxThreads(int32_t count) noexcept override {
    if (count > 0) threads_ = count;
    return count > 0;
  }

 private:
  Engine built(nv::INetworkDefinition& network, nv::IBuilderConfig& config) const {
    const LogScope scope(logger_);
    return build_network(static_cast<Network&>(network), static_cast<BuilderConfig&>(config), threads_);
  }

  int threads_ = 0;
  nv::ILogger& logger_;
  std::deque<OptimizationProfile> profiles_;
};

}  // namespace
}  // namespace ingot::compat

nvinfer1::IBuilder* nvinfer1::createInferBuilder(ILogger& logger) noexcept {
  return new (std::nothrow) ingot::compat::Builder(logger);
}
