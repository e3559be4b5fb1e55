#pragma once

#include <vector>

#include "graph/op.h"
#include "ingot/options.h"
#include "onnx/proto.h"

namespace ingot::onnx {

/// The inputs that a caller feeds: those that are not also initializers.
std::vector<const ValueInfoProto*> fed_inputs(const GraphProto& graph);

/// The shape of each input, with a symbol for every axis that the profiles leave open. Axes with one name share a
/// symbol. An input with no declared rank that no profile names gets nothing. Throws if the profiles do not fit.
std::vector<std::optional<Shape>> input_shapes(const std::vector<const ValueInfoProto*>& inputs,
                                               const std::vector<Profile>& profiles);

}  // namespace ingot::onnx
