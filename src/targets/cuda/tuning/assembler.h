#pragma once

#include <map>
#include <string>
#include <vector>

#include "targets/cuda/tactic.h"

namespace ingot::cuda {

/// Joins tactics into a plan, with each kernel and each packed weight in it once, and only the buffers that are used.
class Assembler {
 public:
  Assembler(const std::vector<Buffer>& stage_buffers, int architecture);

  /// Adds the tactic as the next layer, compiling what has not been compiled.
  void add(const Tactic& tactic);
  /// Has each launch that can do so prefetch the next large weights, unless they are larger than `most_bytes`.
  void look_ahead(std::int64_t most_bytes);
  /// Has each launch that can do so start where the one before it ended, since that much is still in L2.
  void alternate_directions();
  /// The plan's number for one of the stage's buffers, which is added if need be.
  int stage_buffer(int number);
  /// The plan's number for each of the stage's buffers that it uses.
  const std::map<int, int>& stage_buffers() const { return stage_numbers_; }
  Plan& plan() { return plan_; }

 private:
  int add_own(const Buffer& buffer);

  const std::vector<Buffer>& stage_buffers_;
  Plan plan_;
  std::map<int, int> stage_numbers_;
  std::map<std::string, int> kernels_;
  std::map<std::string, int> weights_;
  std::vector<bool> takes_hints_;  // By launch.
};

}  // namespace ingot::cuda
