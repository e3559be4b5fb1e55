#include "runtime/input_indices.h"

#include <algorithm>

#include "engine/symbols.h"
#include "graph/ops/check_indices.h"
#include "graph/ops/pointwise.h"
#include "graph/ops/views.h"

namespace ingot {
namespace {

/// The value whose elements these are, in the same order.
const Value* source_of_indices(const Value* value) {
  for (;;) {
    const bool widens = value->produced_by<Cast>() != nullptr && value->producer()->input(0)->dtype() == DType::kInt32;
    if (!widens && value->produced_by<Reshape>() == nullptr) return value;
    value = value->producer()->input(0);
  }
}

}  // namespace

InputIndexChecks::InputIndexChecks(const Graph& graph) {
  const SymbolNames given = input_symbols(graph);
  for (const Node& node : graph.nodes()) {
    const auto* check = node.as<CheckIndices>();
    if (check == nullptr || !uses_only(check->extents, given)) continue;
    const auto input = std::ranges::find(graph.inputs(), source_of_indices(node.input(0)));
    if (input != graph.inputs().end())
      checks_.push_back({static_cast<std::size_t>(input - graph.inputs().begin()), &node});
  }
}

void InputIndexChecks::run(std::span<const SlotState> slots, const Bindings& bindings) const {
  for (const auto& [input, node] : checks_) {
    const SlotState& slot = slots[input];
    if (!slot.on_host()) continue;
    try {
      node->as<CheckIndices>()->check(slot.slot().type.dtype, slot.dims(), slot.host_data(), bindings);
    } catch (Error& failure) {
      failure.during(formatted("checking {} for node '{}'", slot.describe(), join(node->origins, " + ")));
      throw;
    }
  }
}

}  // namespace ingot
