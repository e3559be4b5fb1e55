#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"

namespace ingot::test {

/// For each output of `graph`, how far a correct evaluation may be from the interpreter's, as a share of an element's
/// magnitude plus the root mean square of its tensor. Rounding errors add up like a random walk, so this grows with the
/// root of the number of roundings on the longest way to it: one for each term of a sum, and one for each narrowed
/// value or operand.
std::vector<double> tolerances_for(const Graph& graph, const Bindings& bindings);

/// Empty if `found` matches `wanted`; otherwise how many elements do not, and the first few. Integers and booleans must
/// be equal, and so must infinities and NaN.
std::string mismatch(const std::vector<Tensor>& found, const std::vector<Tensor>& wanted,
                     const std::vector<double>& tolerances);

}  // namespace ingot::test
