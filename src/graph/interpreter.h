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

/// Sees each result as it is made, and may replace it.
using ValueObserver = std::function<void(const Value& value, Tensor& tensor)>;

/// Evaluates a graph node by node, freeing each tensor after its last use. This is the oracle of every target.
std::vector<Tensor> interpret(const Graph& graph, const std::vector<Tensor>& inputs, Bindings bindings = {},
                              const ValueObserver& observer = nullptr);

}  // namespace ingot
