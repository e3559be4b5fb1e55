#pragma once

#include "targets/cuda/lowering/site.h"

namespace ingot::cuda {

/// A kernel of map.cuh: a thread for each vector of the result.
struct MapLaunch {
  std::string name;
  std::string header = "map.cuh";
  /// The type that computes the anchor: "MaxPool<Config>".
  std::string sampler = "NoSampler";
  /// The coordinates from the slowest to the fastest, which is the vector's.
  std::vector<int> order;
  int vectors_per_thread = 1;
};

/// Adds `struct Body`, from these members, and ends the kernel.
void finish_map(KernelWriter& kernel, const Gpu& gpu, const Space& space, std::string body, const MapLaunch& launch);

/// A coordinate for each axis of the fusion's result. Vectors run along its innermost axis in memory if `may_run_along`
/// has that axis's bit, and are single elements otherwise.
Space sampler_space(const Site& site, std::uint64_t may_run_along, int most_width = 8);

/// Ends the kernel of a sampler, after the caller has set what that reads of Config beyond kRank, kWidth and Number.
void finish_sampler(const Site& site, KernelWriter& kernel, const Space& space, MapLaunch launch,
                    const Rescale& rescale = {});

/// The time of a kernel that is bound by memory, or by this many instructions in all.
double streaming_estimate(const Gpu& gpu, const Extent& bytes, double instructions = 0);

Candidates list_pointwise(const Site& site);
Candidates list_copy(const StageContext& stage, const Work& copy);

}  // namespace ingot::cuda
