#include "shared/layers.h"

#include <algorithm>
#include <set>

#include "common/text.h"
#include "ingot/build.h"

namespace ingot::compat {
namespace {

using nvinfer1::LayerType;

constexpr std::pair<LayerType, std::string_view> kOperatorsByLayerType[] = {
    {LayerType::kCONVOLUTION, "Conv"},
    {LayerType::kDECONVOLUTION, "ConvTranspose"},
    {LayerType::kMATRIX_MULTIPLY, "Gemm MatMul"},
    {LayerType::kACTIVATION,
     "Relu LeakyRelu Clip Elu Celu Selu Gelu Mish Sigmoid HardSigmoid HardSwish Swish Tanh Softplus Softsign "
     "ThresholdedRelu"},
    {LayerType::kPARAMETRIC_RELU, "PRelu"},
    {LayerType::kPOOLING, "AveragePool MaxPool LpPool"},
    {LayerType::kREDUCE,
     "GlobalAveragePool GlobalMaxPool GlobalLpPool ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean "
     "ReduceMin ReduceProd ReduceSum ReduceSumSquare"},
    {LayerType::kSCALE, "BatchNormalization"},
    {LayerType::kNORMALIZATION, "LayerNormalization InstanceNormalization GroupNormalization RMSNormalization"},
    {LayerType::kSOFTMAX, "Softmax LogSoftmax"},
    {LayerType::kELEMENTWISE,
     "Add Sub Mul Div Pow Mod Sum Mean Max Min And Or Xor Equal Greater GreaterOrEqual Less LessOrEqual"},
    {LayerType::kUNARY,
     "Abs Neg Sign Reciprocal Sqrt Exp Log Erf Ceil Floor Round Sin Cos Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh "
     "Not IsInf IsNaN"},
    {LayerType::kSHUFFLE, "Reshape Transpose Flatten Squeeze Unsqueeze DepthToSpace SpaceToDepth"},
    {LayerType::kSLICE, "Slice Split Expand Tile Pad"},
    {LayerType::kCONCATENATION, "Concat"},
    {LayerType::kGATHER, "Gather GatherElements GatherND"},
    {LayerType::kSCATTER, "Scatter ScatterElements ScatterND"},
    {LayerType::kTOPK, "TopK ArgMax ArgMin"},
    {LayerType::kRESIZE, "Resize Upsample"},
    {LayerType::kCONSTANT, "Constant ConstantOfShape"},
    {LayerType::kSHAPE, "Shape Size"},
    {LayerType::kIDENTITY, "Identity Dropout"},
    {LayerType::kCAST, "Cast CastLike"},
    {LayerType::kSELECT, "Where"},
    {LayerType::kFILL, "Range"},
    {LayerType::kQUANTIZE, "QuantizeLinear"},
    {LayerType::kDEQUANTIZE, "DequantizeLinear"},
    {LayerType::kEINSUM, "Einsum"},
    {LayerType::kGRID_SAMPLE, "GridSample"},
    {LayerType::kNMS, "NonMaxSuppression"},
    {LayerType::kNON_ZERO, "NonZero"},
    {LayerType::kONE_HOT, "OneHot"},
    {LayerType::kREVERSE_SEQUENCE, "ReverseSequence"},
    {LayerType::kLOOP_OUTPUT, "Loop Scan RNN GRU LSTM"},
    {LayerType::kCONDITIONAL_OUTPUT, "If"},
    {LayerType::kLRN, "LRN"},
};

/// The inverse of joining with " + ".
std::vector<std::string> origins_of(const MovedNode& node) {
  constexpr std::string_view kJoint = " + ";
  std::vector<std::string> origins;
  for (std::size_t start = 0; start <= node.name.size();) {
    const std::size_t end = std::min(node.name.find(kJoint, start), node.name.size());
    origins.push_back(node.name.substr(start, end - start));
    start = end + kJoint.size();
  }
  return origins;
}

}  // namespace

LayerType layer_type_of(std::string_view op) {
  static const auto kTypes = [] {
    std::map<std::string, LayerType, std::less<>> types;
    for (const auto& [type, operators] : kOperatorsByLayerType) {
      for (const std::string& name : tools::split(operators, ' ')) types[name] = type;
    }
    return types;
  }();
  const auto found = kTypes.find(op);
  return found != kTypes.end() ? found->second : LayerType::kPLUGIN_V2;  // TensorRT's name for whatever else there is.
}

std::vector<bool> nodes_fit_for_dla(const Model& model, const std::vector<Profile>& profiles, bool int8) {
  const ModelReport report = inspect_model(
      model, {.target = "dla:orin", .precision = int8 ? Precision::kInt8 : Precision::kFp16, .profiles = profiles});
  if (!report.blockers.empty()) throw Error(ErrorCode::kUnsupported, report.blockers.front());
  std::set<std::string> refused;
  for (const MovedNode& node : report.moved) {
    for (const std::string& origin : origins_of(node)) refused.insert(origin);
  }
  std::vector<bool> fit;
  for (const ModelOutline::Node& node : model.outline(profiles).nodes) {
    const auto inner = refused.lower_bound(node.name + "/");
    const bool refused_within =
        node.pin_pattern != node.name && inner != refused.end() && inner->starts_with(node.name + "/");
    fit.push_back(!node.pin_pattern.empty() && !refused.contains(node.name) && !refused_within);
  }
  return fit;
}

std::map<std::string, float> usable_ranges(const ModelOutline& outline, const std::map<std::string, float>& ranges) {
  std::map<std::string, float> usable;
  for (const auto& [name, range] : ranges) {
    const auto tensor = outline.tensors.find(name);
    if (tensor == outline.tensors.end() || tensor->second.range_name.empty()) continue;
    const std::string& known_as = tensor->second.range_name;
    if (known_as == name || !ranges.contains(known_as)) usable[known_as] = range;
  }
  return usable;
}

}  // namespace ingot::compat
