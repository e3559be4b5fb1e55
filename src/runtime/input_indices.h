#pragma once

#include <span>
#include <vector>

#include "graph/graph.h"
#include "runtime/slot_state.h"

namespace ingot {

/// GPU kernels cannot stop a run, so they clamp their indices. Those that come straight from an input, as token ids do,
/// can still be checked on their way from host memory.
class InputIndexChecks {
 public:
  InputIndexChecks() = default;
  explicit InputIndexChecks(const Graph& graph);

  /// `slots` begins with the graph's inputs. Throws as the graph's CheckIndices nodes would.
  void run(std::span<const SlotState> slots, const Bindings& bindings) const;

 private:
  struct Check {
    std::size_t input;
    const Node* node;
  };
  std::vector<Check> checks_;
};

}  // namespace ingot
