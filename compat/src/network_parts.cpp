// A network's tensors and layers.
#include <algorithm>
#include <cmath>

#include "network.h"
#include "shared/layers.h"

namespace ingot::compat {

const ModelOutline::Tensor& NetworkTensor::described() const {
  const ModelOutline& outline = network_.outline();
  if (const auto found = outline.tensors.find(model_name); found != outline.tensors.end()) return found->second;
  throw Error(ErrorCode::kInvalidArgument,
              "the shape of '" + name +
                  "' is unknown: " + (outline.blockers.empty() ? "no output needs it" : outline.blockers.front()));
}

nv::Dims NetworkTensor::getDimensions() const noexcept {
  return or_logged(network_.logger, kNoDims, [&] { return nv_dims(chosen_dims ? *chosen_dims : described().dims); });
}

void NetworkTensor::setDimensions(const nv::Dims& dims) noexcept {
  or_logged(network_.logger, false, [&] {
    if (!isNetworkInput()) {
      throw Error(ErrorCode::kInvalidArgument, "only an input's shape can be set; that of '" + name + "' follows");
    }
    chosen_dims = dims_from(dims);
    return true;
  });
}

nv::DataType NetworkTensor::getType() const noexcept {
  if (chosen_type) return *chosen_type;
  return or_logged(network_.logger, nv::DataType::kFLOAT, [&] {
    return network_.outline().tensors.contains(model_name) ? nv_type(described().dtype) : nv::DataType::kFLOAT;
  });
}

bool NetworkTensor::setDynamicRange(float min, float max) noexcept {
  if (!std::isfinite(min) || !std::isfinite(max) || min > max) return false;
  range_ = {min, max};
  return true;
}

bool NetworkTensor::isNetworkInput() const noexcept { return std::ranges::count(network_.inputs(), this) > 0; }
bool NetworkTensor::isNetworkOutput() const noexcept { return std::ranges::count(network_.outputs(), this) > 0; }

NetworkLayer::NetworkLayer(Network& owner, std::size_t node_index, const ModelOutline::Node& node)
    : network(owner), index(node_index), name(node.name), type_(layer_type_of(node.op)) {
  for (const std::string& input : node.inputs) inputs_.push_back(input.empty() ? nullptr : &owner.tensor(input));
  for (const std::string& output : node.outputs) outputs_.push_back(output.empty() ? nullptr : &owner.tensor(output));
}

nv::DataType NetworkLayer::getOutputType(int32_t position) const noexcept {
  if (outputTypeIsSet(position)) return output_types_.at(position);
  return getOutput(position) != nullptr ? getOutput(position)->getType() : nv::DataType::kFLOAT;
}

std::optional<Precision> NetworkLayer::pinned_precision() const {
  if (!precision_ && output_types_.empty()) return std::nullopt;
  switch (precision_ ? *precision_ : output_types_.begin()->second) {
    case nv::DataType::kFLOAT:
      return Precision::kFp32;
    case nv::DataType::kHALF:
      return Precision::kFp16;
    case nv::DataType::kBF16:
      return Precision::kBf16;
    case nv::DataType::kINT8:
      return Precision::kInt8;
    default:
      return std::nullopt;
  }
}

}  // namespace ingot::compat
