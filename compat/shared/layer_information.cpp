#include "shared/layer_information.h"

#include <set>

#include "common/json.h"
#include "common/text.h"
#include "ingot/dataflow.h"

namespace ingot::compat {
namespace {

using tools::Json;

/// Tools look for these words in a tensor's description.
std::string inspector_type_name(DType dtype) {
  if (dtype == DType::kBfloat16) return "BFloat16";
  if (is_float(dtype)) return fmt::format("FP{}", 8 * size_of(dtype));
  if (dtype == DType::kBool) return "Bool";
  return fmt::format("{}Int{}", is_signed(dtype) ? "" : "U", 8 * size_of(dtype));
}

/// A layer's scratch memory is neither input nor output: it lies in the arena, and no other layer touches it.
Dataflow without_scratch(Dataflow flow) {
  std::vector<std::set<const Dataflow::Layer*>> users(flow.buffers.size());
  for (const Dataflow::Layer& layer : flow.layers) {
    for (const std::size_t buffer : layer.reads) users[buffer].insert(&layer);
    for (const std::size_t buffer : layer.writes) users[buffer].insert(&layer);
  }
  const auto is_scratch = [&](std::size_t buffer) {
    return flow.buffers[buffer].arena_offset && users[buffer].size() == 1;
  };
  for (Dataflow::Layer& layer : flow.layers) {
    std::erase_if(layer.reads, is_scratch);
    std::erase_if(layer.writes, is_scratch);
  }
  return flow;
}

Json buffer_details(const Dataflow& flow, const std::vector<std::size_t>& indices, const StageReport& stage) {
  Json buffers = Json::array();
  for (const std::size_t index : indices) {
    const Dataflow::Buffer& buffer = flow.buffers[index];
    buffers.push_back({{"Name", buffer.name},
                       {"Location", stage.device == "cuda" ? "Device" : "Host"},
                       {"Dimensions", buffer.dims},
                       {"Format/Datatype", inspector_type_name(buffer.dtype)}});
  }
  return buffers;
}

Json layer_details(const StageReport& stage, const LayerReport& layer, const Dataflow& flow, std::size_t index) {
  std::string nodes;
  for (const std::string& origin : layer.origins) nodes += fmt::format("[ONNX Layer: {}]", origin);
  return {{"Name", layer.name},
          {"LayerType", stage.simulates.empty() ? stage.device : "simulated " + stage.simulates},
          {"Inputs", buffer_details(flow, flow.layers.at(index).reads, stage)},
          {"Outputs", buffer_details(flow, flow.layers.at(index).writes, stage)},
          {"Precision", trtexec_type_name(layer.arithmetic)},
          {"TacticName", layer.tactics.empty() ? "" : layer.tactics[0].name},
          {"Metadata", nodes}};
}

std::string one_line(const Json& details) {
  std::vector<std::string> items;
  for (const char* key : {"Name", "LayerType", "Precision", "TacticName"}) {
    items.push_back(fmt::format("{}: {}", key, details[key].get<std::string>()));
  }
  return tools::joined(items);
}

}  // namespace

std::string trtexec_type_name(DType dtype) {
  if (dtype == DType::kBfloat16) return "bf16";
  return is_float(dtype) ? fmt::format("fp{}", 8 * size_of(dtype)) : to_string(dtype);
}

LayerInformation layer_information(const Engine& engine, const PlanReport& plan, bool detailed) {
  LayerInformation information;
  const Dataflow flow = detailed ? without_scratch(dataflow(engine, plan.target)) : Dataflow();
  Json layers = Json::array();
  for (const StageReport& stage : plan.stages) {
    for (const LayerReport& layer : stage.layers) {
      layers.push_back(detailed ? layer_details(stage, layer, flow, layers.size()) : Json(layer.name));
      information.lines.push_back(detailed ? one_line(layers.back()) : layer.name);
      information.objects.push_back(tools::dumped(layers.back()));
    }
  }
  std::vector<std::string> bindings;
  for (const auto* tensors : {&engine.inputs(), &engine.outputs()}) {
    for (const TensorInfo& tensor : *tensors) bindings.push_back(tensor.name);
  }
  information.text = fmt::format("Layers:\n{}\n\nBindings:\n{}", tools::joined(information.lines, "\n"),
                                 tools::joined(bindings, "\n"));
  information.json = tools::dumped({{"Layers", layers}, {"Bindings", bindings}});
  return information;
}

}  // namespace ingot::compat
