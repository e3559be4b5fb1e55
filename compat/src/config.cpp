#include "config.h"

#include <algorithm>

#include "scratch_file.h"

namespace ingot::compat {
namespace {

const Profile& ranges_of(const nv::IOptimizationProfile* profile) {
  if (profile != nullptr && profile->isValid()) return static_cast<const OptimizationProfile*>(profile)->ranges;
  throw Error(ErrorCode::kInvalidArgument, "a profile needs kMIN <= kOPT <= kMAX, of one rank, for each of its inputs");
}

}  // namespace

bool OptimizationProfile::setDimensions(const char* name, nv::OptProfileSelector bound, const nv::Dims& dims) noexcept {
  return or_logged(logger_, false, [&] {
    const_cast<Dims&>(bound_of(ranges[name_from(name)], bound)) = dims_from(dims);
    return true;
  });
}

nv::Dims OptimizationProfile::getDimensions(const char* name, nv::OptProfileSelector bound) const noexcept {
  return name != nullptr && ranges.contains(name) ? nv_dims(bound_of(ranges.at(name), bound)) : kNoDims;
}

bool OptimizationProfile::isValid() const noexcept {
  return std::ranges::all_of(ranges, [](const auto& entry) {
    const auto& [min, opt, max] = entry.second;
    return std::ranges::equal(min, opt, std::less_equal{}) && std::ranges::equal(opt, max, std::less_equal{});
  });
}

bool SerializedTimings::combine(const nv::ITimingCache& other, bool /*ignore_mismatch*/) noexcept {
  return or_logged(logger_, false, [&] {
    const std::string& added = static_cast<const SerializedTimings&>(other).bytes;
    if (bytes.empty() || added.empty()) return bytes += added, true;
    const ScratchFile first(bytes), second(added), merged;
    merge_timing_caches({first.path(), second.path()}, merged.path());
    bytes = merged.read();
    return true;
  });
}

std::size_t BuilderConfig::getMemoryPoolLimit(nv::MemoryPoolType pool) const noexcept {
  if (pools_.contains(pool)) return pools_.at(pool);
  return or_logged(logger_, 0, [] {
    const MachineInfo machine = machine_info();
    return machine.gpu ? machine.gpu->memory_bytes : machine.host_memory_bytes;
  });
}

int32_t BuilderConfig::addOptimizationProfile(const nv::IOptimizationProfile* profile) noexcept {
  return or_logged(logger_, -1, [&] {
    profiles_.push_back(ranges_of(profile));
    return getNbOptimizationProfiles() - 1;
  });
}

bool BuilderConfig::setCalibrationProfile(const nv::IOptimizationProfile* profile) noexcept {
  return or_logged(logger_, false, [&] { return calibration_profile_ = ranges_of(profile), true; });
}

nv::ITimingCache* BuilderConfig::createTimingCache(const void* data, std::size_t size) const noexcept {
  return or_logged(logger_, nullptr, [&] {
    return new SerializedTimings(data != nullptr ? std::string(static_cast<const char*>(data), size) : "", logger_);
  });
}

bool BuilderConfig::canRunOnDLA(const nv::ILayer* layer) const noexcept {
  const auto* own = static_cast<const NetworkLayer*>(layer);
  return own != nullptr && or_logged(logger_, false, [&] {
           return own->network.fits_dla(*own, profiles_, getFlag(nv::BuilderFlag::kINT8));
         });
}

bool BuilderConfig::wants_dla() const {
  const auto on_dla = [](const auto& entry) { return entry.second == nv::DeviceType::kDLA; };
  return default_device_ == nv::DeviceType::kDLA || std::ranges::any_of(devices_, on_dla);
}

Precision BuilderConfig::precision() const {
  if (getFlag(nv::BuilderFlag::kINT8)) return Precision::kInt8;
  if (getFlag(nv::BuilderFlag::kFP16) || wants_dla()) return Precision::kFp16;
  if (getFlag(nv::BuilderFlag::kBF16)) return Precision::kBf16;
  return getFlag(nv::BuilderFlag::kTF32) ? Precision::kTf32 : Precision::kFp32;
}

BuildOptions BuilderConfig::build_options() const {
  BuildOptions options{.precision = precision(), .profiles = profiles_};
  options.optimization_level = std::min(level_, 5);
  options.disk_cache = !getFlag(nv::BuilderFlag::kDISABLE_TIMING_CACHE);
  for (const auto& [pool, bytes] : pools_) {
    if (pool == nv::MemoryPoolType::kWORKSPACE) options.workspace_bytes = bytes;
    if (pool == nv::MemoryPoolType::kDLA_MANAGED_SRAM) options.dla.sram_bytes = bytes;
    if (pool == nv::MemoryPoolType::kDLA_LOCAL_DRAM) options.dla.local_dram_bytes = bytes;
    if (pool == nv::MemoryPoolType::kDLA_GLOBAL_DRAM) options.dla.global_dram_bytes = bytes;
  }
  if (wants_dla()) {
    options.target = "dla:orin";
    options.fallback = getFlag(nv::BuilderFlag::kGPU_FALLBACK);
    options.dla.core = std::max(dla_core_, 0);
    options.dla.by_default = default_device_ == nv::DeviceType::kDLA;
  }
  return options;
}

}  // namespace ingot::compat
