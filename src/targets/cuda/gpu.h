#pragma once

#include <string>

#include "graph/storage.h"

namespace ingot::cuda {

/// Families of instructions. Each includes those before it.
enum class Tier { kPlain, kTensor, kHopper };

/// The GPU that kernels are chosen for. The rates are rough: they only rank tactics.
struct Gpu {
  std::string name;
  int architecture = 0;
  /// Whether this machine has it, so that tactics can be timed.
  bool present = false;
  Tier tier = Tier::kPlain;
  int multiprocessors = 0;
  int shared_bytes_per_block = 0;
  int shared_bytes_per_multiprocessor = 0;

  double cycles_per_microsecond = 1500;
  /// Of the whole GPU.
  double memory_bytes_per_cycle = 0;
  double l2_bytes_per_cycle = 0;
  double l2_bytes = 0;
  /// Of one multiprocessor: FP16 with FP32 sums by mma.sync, and FP32.
  double tensor_operations_per_cycle = 0;
  double plain_operations_per_cycle = 0;

  /// Whether its tier multiplies this type on tensor cores.
  bool has_tensor_cores(const Storage& element) const;
  /// The same, for the kernels that take only the 16-bit floats.
  bool has_half_tensor_cores(DType element) const { return size_of(element) == 2 && has_tensor_cores({element}); }

  /// What a launch costs that does next to nothing.
  double launch_microseconds() const { return architecture >= 90 ? 0.95 : 2; }
  /// The least time in which a kernel reads and writes this much.
  double streaming_microseconds(double bytes) const;
  /// A cluster must lie within one of the GPU's parts, which leaves some multiprocessors out.
  double multiprocessors_in_clusters(int cluster) const {
    return multiprocessors * (cluster > 4 ? 0.85 : cluster > 2 ? 0.9 : 1);
  }
  /// How many blocks a multiprocessor holds at once.
  int resident_blocks(int threads, int registers, int shared_bytes) const;
};

/// This machine's GPU if `architecture` is 0 or its own, otherwise a typical one of that architecture.
Gpu describe_gpu(int architecture);

/// The GPU without the tiers above the named one. An empty name changes nothing.
Gpu limited_to_tier(Gpu gpu, const std::string& tier);

}  // namespace ingot::cuda
