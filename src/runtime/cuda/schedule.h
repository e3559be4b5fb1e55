// What follows from a plan and one set of shapes, with no GPU involved: which launches run, after which others, and
// where their tensors lie.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "runtime/cuda/plan.h"

namespace ingot::cuda {

inline constexpr std::uint64_t kBufferAlignment = 256;

inline std::uint64_t padded_buffer_bytes(std::uint64_t bytes) {
  return (bytes + kBufferAlignment - 1) / kBufferAlignment * kBufferAlignment;
}

/// A launch whose grid is not empty.
struct Step {
  const Launch* launch = nullptr;
  std::array<unsigned, 3> grid{};
  /// The steps that it waits for, without those that these wait for in turn. The latest comes first.
  std::vector<int> after;
};

struct Schedule {
  Bindings bindings;
  std::vector<Step> steps;
  std::vector<std::uint64_t> buffer_bytes;
  std::vector<std::uint64_t> arena_offsets;  ///< By buffer.
  std::uint64_t arena_bytes = 0;
  int largest_buffer = -1;  ///< The one to blame if the arena does not fit.
};

/// Memory is reused only where that orders no two steps that were free to overlap, unless the arena would then be
/// large or exceed `roomy_bytes`. The schedule points into `plan`.
Schedule make_schedule(const Plan& plan, const Bindings& bindings, std::uint64_t roomy_bytes);

/// Where each run of steps from one layer ends.
std::vector<int> layer_ends(const Schedule& schedule);

std::uint64_t weight_bytes(const Plan& plan);
/// The counters and the tightest arena that an executor needs for these shapes.
std::uint64_t least_working_bytes(const Plan& plan, const Bindings& bindings);

}  // namespace ingot::cuda
