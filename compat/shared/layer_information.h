#pragma once

#include <string>
#include <vector>

#include "ingot/engine.h"

namespace ingot::compat {

/// An engine's layers in the layout of TensorRT's inspector and of trtexec's --exportLayerInfo.
struct LayerInformation {
  std::vector<std::string> lines;    ///< One for each layer.
  std::vector<std::string> objects;  ///< The same in JSON.
  std::string text;                  ///< All lines, and the bindings.
  std::string json;
};

/// Without `detailed`, a layer is only its name.
LayerInformation layer_information(const Engine& engine, const PlanReport& plan, bool detailed = true);

/// "fp16", "int32".
std::string trtexec_type_name(DType dtype);

}  // namespace ingot::compat
