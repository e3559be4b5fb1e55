#include "builder/rounding.h"

namespace ingot {

Graph without_rounding(const Graph& graph) {
  Graph wide = graph.clone();
  for (Node& node : wide.nodes()) {
    node.narrowed_operands.clear();
    for (const Values* values : {&node.inputs(), &node.outputs()}) {
      for (Value* value : *values) value->narrowed.reset();
    }
  }
  return wide;
}

}  // namespace ingot
