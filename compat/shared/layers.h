#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "NvInferNetwork.h"
#include "ingot/model.h"

// A TensorRT network has one layer for each node of the model's outline.

namespace ingot::compat {

/// The kind of layer that TensorRT's parser would make of an ONNX operator.
nvinfer1::LayerType layer_type_of(std::string_view op);

/// For each node, whether it keeps to the rules of Orin's DLA.
std::vector<bool> nodes_fit_for_dla(const Model& model, const std::vector<Profile>& profiles, bool int8);

/// Programs set ranges on all tensors alike. This keeps those that the build has a use for, under the names it knows.
std::map<std::string, float> usable_ranges(const ModelOutline& outline, const std::map<std::string, float>& ranges);

}  // namespace ingot::compat
