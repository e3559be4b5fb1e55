#pragma once

#include "graph/graph.h"
#include "graph/ops/pointwise.h"

namespace ingot {

/// Adds nodes at one place in a graph, all with the same origins.
class GraphBuilder {
 public:
  explicit GraphBuilder(Graph& graph, Node* before = nullptr, std::vector<std::string> origins = {})
      : graph_(&graph), before_(before), origins_(std::move(origins)) {}

  Graph& graph() const { return *graph_; }

  /// The node's first result.
  Value* add(Op op, Values inputs) { return add_node(std::move(op), std::move(inputs))->output(); }
  Node* add_node(Op op, Values inputs);
  Value* constant(Tensor tensor);
  /// A constant of rank 0.
  Value* scalar(double value, DType dtype = DType::kFloat32);
  Value* apply(Fn fn, Values inputs) { return add(Pointwise{fn}, std::move(inputs)); }

  // These return `x` itself when they would change nothing.
  Value* cast(Value* x, DType dtype);
  Value* reshape(Value* x, Shape shape);
  Value* transpose(Value* x, std::vector<int> order);
  Value* expand(Value* x, Shape shape);
  Value* slice(Value* x, int axis, Extent start, Extent count, std::int64_t step = 1);

 private:
  Graph* graph_;
  Node* before_;
  std::vector<std::string> origins_;
};

}  // namespace ingot
