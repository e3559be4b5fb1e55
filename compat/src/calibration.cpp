#include "calibration.h"

#include <algorithm>
#include <fstream>

#include "shared/raw_memory.h"

namespace ingot::compat {
namespace {

Dims opt_dims_in(const Profile& profile, const std::string& name, const Dims& otherwise) {
  return profile.contains(name) ? profile.at(name).opt : otherwise;
}

void choose_method(nv::IInt8Calibrator& calibrator, BuildOptions& options) {
  const bool min_max = calibrator.getAlgorithm() == nv::CalibrationAlgoType::kMINMAX_CALIBRATION;
  options.calibrator = min_max ? Calibrator::kMinMax : Calibrator::kEntropy;
  if (calibrator.getAlgorithm() != nv::CalibrationAlgoType::kLEGACY_CALIBRATION) return;
  options.calibrator = Calibrator::kPercentile;
  options.calibration_percentile = 100 * calibrator.getQuantile();
}

}  // namespace

Calibration::Calibration(nv::IInt8Calibrator& calibrator, const Network& network, const Profile& batch_profile,
                         BuildOptions& options)
    : calibrator_(calibrator) {
  std::size_t length = 0;
  if (const void* cache = calibrator.readCalibrationCache(length); cache != nullptr && length > 0) {
    options.calibration_cache = cache_.emplace(std::string_view(static_cast<const char*>(cache), length)).path();
    return;
  }
  describe_inputs(network, batch_profile, options);
  store_batches();
  choose_method(calibrator, options);
  options.calibration_cache_output = cache_.emplace().path();
  options.data = [this](std::size_t index) { return sample(index); };
}

void Calibration::describe_inputs(const Network& network, const Profile& batch_profile, const BuildOptions& options) {
  for (const NetworkTensor* tensor : network.inputs()) {
    const TensorInfo info{tensor->name, tensor->described().dtype, tensor->described().dims};
    const Dims tuned = options.profiles.empty() ? info.dims : opt_dims_in(options.profiles[0], info.name, info.dims);
    const Dims given = opt_dims_in(batch_profile, info.name, tuned);
    if (std::ranges::count(given, -1) > 0) {
      throw Error(ErrorCode::kInvalidArgument, "input '" + info.name + "' is dynamic, so calibration needs a profile");
    }
    // A calibration profile may have a larger batch than the engine takes.
    Dims piece = given;
    if (!given.empty() && !tuned.empty() && tuned[0] > 0 && given[0] > tuned[0] && given[0] % tuned[0] == 0) {
      piece[0] = tuned[0];
      samples_in_batch_ = std::max<std::size_t>(samples_in_batch_, given[0] / tuned[0]);
    }
    const DType engine_type = options.io_types.contains(info.name) ? options.io_types.at(info.name) : info.dtype;
    inputs_.push_back({info.name, info.dtype, engine_type, given, piece});
  }
}

void Calibration::store_batches() {
  std::vector<const char*> names;
  names.reserve(inputs_.size());
  for (const Input& input : inputs_) names.push_back(input.name.c_str());
  std::vector<void*> addresses(names.size());
  std::ofstream file(batches_.path(), std::ios::binary);
  for (; calibrator_.getBatch(addresses.data(), names.data(), static_cast<int32_t>(names.size())); ++batch_count_) {
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      const Tensor batch = read_memory(addresses[i], inputs_[i].batch_type, inputs_[i].batch_dims);
      file.write(static_cast<const char*>(batch.data()), static_cast<std::streamsize>(batch.bytes()));
    }
  }
  if (!file.flush()) throw Error(ErrorCode::kFile, "cannot write '" + batches_.path() + "'");
  if (batch_count_ == 0) throw Error(ErrorCode::kInvalidArgument, "the calibrator gave neither a cache nor a batch");
}

std::optional<NamedTensors> Calibration::sample(std::size_t index) const {
  if (index >= batch_count_ * samples_in_batch_) return std::nullopt;
  const auto bytes_of = [](const Input& input) { return element_count(input.batch_dims) * size_of(input.batch_type); };
  std::size_t offset = 0;
  for (const Input& input : inputs_) offset += index / samples_in_batch_ * bytes_of(input);

  std::ifstream file(batches_.path(), std::ios::binary);
  NamedTensors tensors;
  for (const Input& input : inputs_) {
    Tensor tensor(input.batch_type, input.sample_dims);
    const std::size_t within = tensor.bytes() == 0 ? 0 : index % samples_in_batch_ * tensor.bytes() % bytes_of(input);
    file.seekg(static_cast<std::streamoff>(offset + within));
    file.read(static_cast<char*>(tensor.data()), static_cast<std::streamsize>(tensor.bytes()));
    tensors[input.name] = tensor.converted(input.engine_type);
    offset += bytes_of(input);
  }
  if (!file) throw Error(ErrorCode::kFile, "cannot read '" + batches_.path() + "'");
  return tensors;
}

void Calibration::finish() {
  const std::string scales = batch_count_ > 0 ? cache_->read() : "";
  if (!scales.empty()) calibrator_.writeCalibrationCache(scales.data(), scales.size());
}

}  // namespace ingot::compat
