#include "graph/builder.h"

#include "graph/loops.h"
#include "graph/ops/views.h"

namespace ingot {

Node* GraphBuilder::add_node(Op op, Values inputs) {
  Node* node = graph_->add_node(std::move(op), std::move(inputs), before_);
  node->origins = origins_;
  if (origins_.empty()) return node;
  const auto* pointwise = node->as<Pointwise>();
  const std::string action = pointwise != nullptr ? to_string(pointwise->fn) : std::string(node->op().name());
  for (std::size_t i = 0; i < node->outputs().size(); ++i) {
    node->outputs()[i]->name = formatted(i == 0 ? "{} ({})" : "{} ({} {})", origins_.back(), action, i);
  }
  return node;
}

Value* GraphBuilder::constant(Tensor tensor) {
  return graph_->add_constant(std::move(tensor), origins_.empty() ? "" : origins_.back() + " (constant)");
}

Value* GraphBuilder::scalar(double value, DType dtype) { return constant(filled(dtype, {}, value)); }

Value* GraphBuilder::cast(Value* x, DType dtype) { return x->dtype() == dtype ? x : add(Cast{dtype}, {x}); }

Value* GraphBuilder::reshape(Value* x, Shape shape) {
  return x->shape() == shape ? x : add(Reshape{std::move(shape)}, {x});
}

Value* GraphBuilder::transpose(Value* x, std::vector<int> order) {
  bool in_place = static_cast<int>(order.size()) == x->rank();
  for (int axis = 0; in_place && axis < x->rank(); ++axis) in_place = order[axis] == axis;
  return in_place ? x : add(Transpose{std::move(order)}, {x});
}

Value* GraphBuilder::expand(Value* x, Shape shape) {
  return x->shape() == shape ? x : add(Expand{std::move(shape)}, {x});
}

Value* GraphBuilder::slice(Value* x, int axis, Extent start, Extent count, std::int64_t step) {
  const bool whole =
      axis >= 0 && axis < x->rank() && start == 0 && count == x->shape()[axis] && (step == 1 || count == 1);
  return whole ? x : add(Slice{axis, std::move(start), std::move(count), step}, {x});
}

}  // namespace ingot
