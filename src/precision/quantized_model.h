// Models that bring their own quantisation, as QuantizeLinear and DequantizeLinear pairs.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "precision/choices.h"

namespace ingot {

/// Replaces each 8-bit, per-tensor pair, as the importer spells it, by SnapToGrid.
void shield_quantization(Graph& graph);

/// By value id: the values that are whole multiples of a step, from -128 to 127.
using GridSteps = std::map<int, float>;

/// Spells every SnapToGrid out again, so that its meaning holds on any target. Where an integer product follows, the
/// zero point moves behind the product, as a constant: kernels know symmetric INT8 only.
/// With `splits_weights`, the zero points of weights move behind it too.
GridSteps unshield_quantization(Graph& graph, bool splits_weights);

/// Stores those values as INT8, and lets products multiply them so wherever the weights lie on an INT8 grid too.
void adopt_grids(const Graph& graph, const Roles& roles, const GridSteps& steps, Choices& choices);

/// Says which products of the annotated graph read quantised tensors but multiply in floating point, and why.
/// One line for each reason.
std::vector<std::string> explain_float_products(const Graph& graph, const Roles& roles, const Choices& choices);

}  // namespace ingot
