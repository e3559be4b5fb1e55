#pragma once

#include "network.h"
#include "scratch_file.h"

namespace ingot::compat {

/// One build's use of a calibrator: its cache if it has one, otherwise its batches.
class Calibration {
 public:
  /// Batches have the opt shapes of `batch_profile`, or else of the options' first profile. It must outlive the build.
  Calibration(nv::IInt8Calibrator& calibrator, const Network& network, const Profile& batch_profile,
              BuildOptions& options);
  /// Hands new scales to the calibrator.
  void finish();

 private:
  struct Input {
    std::string name;
    DType batch_type, engine_type;
    Dims batch_dims, sample_dims;
  };

  void describe_inputs(const Network& network, const Profile& batch_profile, const BuildOptions& options);
  void store_batches();
  std::optional<NamedTensors> sample(std::size_t index) const;

  nv::IInt8Calibrator& calibrator_;
  std::optional<ScratchFile> cache_;
  std::vector<Input> inputs_;
  // The builder walks the samples several times, and a calibrator gives them once.
  ScratchFile batches_;
  std::size_t batch_count_ = 0, samples_in_batch_ = 1;
};

}  // namespace ingot::compat
