#include "builder/graph_copy.h"

namespace ingot {

Value* GraphCopy::adopt(const Value& original, Value* copy) {
  copy->name = original.name;
  copy->narrowed = original.narrowed;
  return copies_[&original] = copy;
}

Value* GraphCopy::of(const Value& original) {
  const auto found = copies_.find(&original);
  if (found != copies_.end()) return found->second;
  ensure(original.constant() != nullptr, "a value is copied before its readers");
  return adopt(original, graph_.add_constant(*original.constant()));
}

void GraphCopy::add(const Node& original) {
  Values inputs;
  for (const Value* input : original.inputs()) inputs.push_back(of(*input));
  TensorTypes results;
  for (const Value* output : original.outputs()) results.push_back(output->type());
  Node* copy = graph_.add_typed_node(original.op(), std::move(inputs), results);
  copy->origins = original.origins;
  copy->narrowed_operands = original.narrowed_operands;
  for (std::size_t i = 0; i < results.size(); ++i) adopt(*original.outputs()[i], copy->outputs()[i]);
}

}  // namespace ingot
