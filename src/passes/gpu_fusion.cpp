#include "passes/gpu_fusion.h"

#include "graph/ops/movement.h"
#include "graph/ops/window.h"

namespace ingot {

FusionPolicy gpu_fusion_policy() {
  FusionPolicy policy;
  policy.fuses_stores = [](const Node& /*anchor*/) { return true; };
  policy.fuses_loads = [](const Node& anchor, int /*operand*/) {
    return anchor.as<Pool>() != nullptr || anchor.as<Pad>() != nullptr || anchor.as<Gather>() != nullptr;
  };
  policy.holds_rows = [](const Node& /*reduction*/) { return true; };
  return policy;
}

}  // namespace ingot
