#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "runtime/cuda/loaded_plan.h"
#include "runtime/cuda/schedule.h"

namespace ingot::cuda {

/// A schedule on particular buffers.
struct BoundSchedule {
  const LoadedPlan& loaded;
  const Schedule& schedule;
  std::span<char* const> bases;  ///< The address of each buffer.
  bool dependent_launch = false;
};

/// An instantiated CUDA graph. The context must be current in all of these.
class LaunchGraph {
 public:
  /// The whole schedule, with its branches side by side.
  explicit LaunchGraph(const BoundSchedule& bound);
  /// Steps `first` to `end - 1`, one after another.
  LaunchGraph(const BoundSchedule& bound, int first, int end);

  std::span<char* const> bases() const { return bases_; }
  /// Moves a graph of the whole schedule to other buffers. Launches in flight keep the old ones.
  void rebind(const BoundSchedule& bound);
  void launch(void* stream) const;

 private:
  void build(const BoundSchedule& bound, int first, int end, bool serial);

  const Driver* gpu_;
  std::vector<char*> bases_;
  std::vector<void*> nodes_;
  Handle graph_;
  Handle executable_;
};

/// Adds the schedule to the graph that `stream` is being captured into.
void add_to_capture(const BoundSchedule& bound, void* stream);

}  // namespace ingot::cuda
