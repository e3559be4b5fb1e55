#pragma once

#include <functional>
#include <vector>

#include "graph/graph.h"

namespace ingot {

/// Evaluates one node by its operator's reference meaning, rounding its operands as `narrowed_operands` says.
/// Symbols that its results introduce are added to `bindings`.
std::vector<Tensor> evaluate(const Node& node, const std::vector<Tensor>& inputs, Bindings& bindings);

/// Binds the symbols that stand alone in `shape`, where they are not yet bound.
void bind_symbols(const Shape& shape, const Dims& dims, Bindings& bindings);

/// Throws kInvalidArgument at the first that is broken. Those with a symbol that is not yet bound are skipped.
void check_requirements(const std::vector<Requirement>& requirements, const Bindings& bindings);

/// The axis of this operand along which `weight_scales` runs, or nothing unless the operand is constant weights:
/// operand 1 of a Conv (axis 0), ConvTranspose (axis 1) or MatMul (its n axis).
std::optional<int> weight_axis(const Node& node, int operand);

/// Sees each result as it is made, and may replace it.
using ValueObserver = std::function<void(const Value& value, Tensor& tensor)>;

/// Evaluates a graph node by node, freeing each tensor after its last use. This is the oracle of every target.
std::vector<Tensor> interpret(const Graph& graph, const std::vector<Tensor>& inputs, Bindings bindings = {},
                              const ValueObserver& observer = nullptr);

}  // namespace ingot
