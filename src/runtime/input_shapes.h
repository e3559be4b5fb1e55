#pragma once

#include <vector>

#include "graph/graph.h"
#include "ingot/options.h"

namespace ingot {

/// Throws unless this input, taken alone, may have this shape.
void check_input_shape(const Graph& graph, std::size_t index, const Dims& dims);

/// The symbols' values for one shape of each input. Throws unless the shapes agree with each other, with the graph's
/// requirements, and with one of the profiles if there are several.
Bindings bind_input_shapes(const Graph& graph, const std::vector<Dims>& shapes, const std::vector<Profile>& profiles);

/// At least one profile, each naming every input. What a profile leaves out follows from the symbols.
std::vector<Profile> complete_profiles(const Graph& graph, const std::vector<Profile>& given);

/// Saturated where an extent has no bound.
ShapeRange range_of(const Shape& shape);

/// -1 for each extent that `bindings` does not decide.
Dims known_dims(const Shape& shape, const Bindings& bindings = {});

}  // namespace ingot
