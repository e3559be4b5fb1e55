#pragma once

#include <cstdint>
#include <vector>

#include "graph/graph.h"

namespace ingot {

/// Made-up inputs that are valid for the graph, judged by how it uses them: indices are in range, masks are mostly
/// ones, and what goes into a root or a logarithm is positive. Symbols that `bindings` lacks take their typical values.
std::vector<Tensor> synthetic_inputs(const Graph& graph, const Bindings& bindings, std::uint64_t seed);

/// The inputs with each real number shrunk by a factor of its own, which keeps their shapes, signs, masks and settings.
/// Where that changes nothing, as with tokens, made-up inputs of the same shapes.
std::vector<Tensor> disturbed_inputs(const Graph& graph, std::vector<Tensor> inputs);

/// Whether the input is added to attention scores, so that minus infinity is a proper value in it.
bool is_additive_mask(const Value& input);
/// The same, or its name says that it is a mask.
bool is_mask(const Value& input);

}  // namespace ingot
