#include "network.h"

#include <algorithm>
#include <cmath>

#include "shared/layers.h"

namespace ingot::compat {
namespace {

/// The build says the same things.
ModelOutline quiet_outline(const Model& model, const std::vector<Profile>& profiles = {}) {
  const LogScope scope(silent_logger());
  return model.outline(profiles);
}

}  // namespace

void Network::markOutput(nv::ITensor& tensor) noexcept {
  or_logged(logger, false, [&] {
    auto& marked = static_cast<NetworkTensor&>(tensor);
    if (const auto own = tensors_.find(marked.model_name); own == tensors_.end() || &own->second != &marked) {
      throw Error(ErrorCode::kInvalidArgument, "'" + marked.name + "' belongs to another network");
    }
    if (!marked.isNetworkOutput()) outputs_.push_back(&marked);
    return true;
  });
}

std::vector<std::string> Network::adopt(const Model& model) {
  if (model_) throw Error(ErrorCode::kUnsupported, "the network already holds a model").hint("create another network");
  ModelOutline outline = quiet_outline(model);
  if (!outline.blockers.empty()) return outline.blockers;
  model_ = model;
  outline_ = std::move(outline);
  for (const std::string& name : outline_.inputs) inputs_.push_back(&tensor(name));
  for (const std::string& name : outline_.outputs) outputs_.push_back(&tensor(name));
  for (const ModelOutline::Node& node : outline_.nodes) layers_.emplace_back(*this, layers_.size(), node);
  outlined_edits_ = edits_of_shapes();
  return {};
}

NetworkTensor& Network::tensor(const std::string& model_name) {
  return tensors_.try_emplace(model_name, *this, model_name).first->second;
}

const Model& Network::model() const {
  if (model_) return *model_;
  throw Error(ErrorCode::kInvalidArgument, "the network is empty").hint("parse a model, and check the parser's errors");
}

ModelEdits Network::edits_of_shapes() const {
  ModelEdits edits;
  for (const NetworkTensor* input : inputs_) {
    if (input->chosen_dims) edits.input_shapes[input->model_name] = *input->chosen_dims;
  }
  return edits;
}

ModelEdits Network::edits_of_tensors() const {
  if (outputs_.empty()) throw Error(ErrorCode::kInvalidArgument, "the network has no outputs").hint("call markOutput");
  ModelEdits edits = edits_of_shapes();
  for (const NetworkTensor* output : outputs_) edits.outputs.push_back(output->model_name);
  for (const auto& [model_name, tensor] : tensors_) {
    if (tensor.name != model_name) edits.tensor_names[model_name] = tensor.name;
  }
  return edits;
}

const ModelOutline& Network::outline() const {
  // Unmarking an output hides nothing, and marking one costs a new outline only if no output needed it before.
  ModelEdits edits = edits_of_shapes();
  edits.outputs = outlined_edits_.outputs;
  for (const NetworkTensor* output : outputs_) {
    if (outline_.tensors.contains(output->model_name)) continue;
    if (edits.outputs.empty()) edits.outputs = outline_.outputs;
    if (std::ranges::count(edits.outputs, output->model_name) == 0) edits.outputs.push_back(output->model_name);
  }
  if (edits != outlined_edits_) {
    outline_ = quiet_outline(model().with_edits(edits));
    outlined_edits_ = std::move(edits);
  }
  return outline_;
}

bool Network::fits_dla(const NetworkLayer& layer, const std::vector<Profile>& profiles, bool int8) const {
  const ModelEdits edits = edits_of_tensors();
  if (!dla_answer_ || dla_answer_->edits != edits || dla_answer_->profile_count != profiles.size() ||
      dla_answer_->int8 != int8) {
    const LogScope scope(silent_logger());
    dla_answer_ = {edits, profiles.size(), int8, nodes_fit_for_dla(model().with_edits(edits), profiles, int8)};
  }
  return dla_answer_->fit[layer.index];
}

void Network::set_border_types(BuildOptions& options) const {
  for (const auto* tensors : {&inputs_, &outputs_}) {
    for (const NetworkTensor* tensor : *tensors) {
      if ((tensor->getAllowedFormats() >> static_cast<int>(nv::TensorFormat::kLINEAR) & 1) == 0) {
        throw Error(ErrorCode::kUnsupported, "'" + tensor->name + "' excludes kLINEAR, which is all that this API has")
            .hint("the DLA's formats are in ingot::BuildOptions::io_formats and in ingotexec");
      }
      if (!tensor->chosen_type || dtype_from(*tensor->chosen_type) == tensor->described().dtype) continue;
      if (*tensor->chosen_type == nv::DataType::kINT8) {  // To TensorRT, that means scaled integers.
        throw Error(ErrorCode::kUnsupported, "'" + tensor->name + "' cannot be quantised at the boundary");
      }
      options.io_types[tensor->name] = dtype_from(*tensor->chosen_type);
    }
  }
}

Model Network::prepare_build(const LayerDevices& devices, BuildOptions& options) const {
  const Model& parsed = model();
  ModelEdits edits = edits_of_tensors();
  for (const NetworkLayer& layer : layers_) {
    if (layer.name != outline_.nodes[layer.index].name) edits.node_names[layer.index] = layer.name;
  }
  Model edited = parsed.with_edits(std::move(edits));
  set_border_types(options);

  std::map<std::string, float> ranges;
  for (const auto& [model_name, tensor] : tensors_) {
    if (!tensor.dynamicRangeIsSet()) continue;
    ranges[tensor.name] = std::max(std::abs(tensor.getDynamicRangeMin()), std::abs(tensor.getDynamicRangeMax()));
  }
  const auto is_pinned = [](const NetworkLayer& layer) { return layer.pinned_precision().has_value(); };
  if (ranges.empty() && devices.empty() && std::ranges::none_of(layers_, is_pinned)) return edited;

  const ModelOutline outline = quiet_outline(edited, options.profiles);
  options.dynamic_ranges = usable_ranges(outline, ranges);
  for (const NetworkLayer& layer : layers_) {
    const std::string& pattern = outline.nodes[layer.index].pin_pattern;
    if (pattern.empty()) continue;
    if (is_pinned(layer)) options.pins.push_back({pattern, *layer.pinned_precision()});
    if (devices.contains(&layer)) options.dla.pins.push_back({pattern, devices.at(&layer) == nv::DeviceType::kDLA});
  }
  return edited;
}

}  // namespace ingot::compat
