#include "onnx/model_writer.h"

#include <limits>
#include <protozero/pbf_writer.hpp>

namespace ingot::onnx {
namespace {

using Message = protozero::pbf_writer;

// Field numbers, from onnx.proto.
struct ModelField {
  enum : std::uint8_t { kIrVersion = 1, kProducerName = 2, kGraph = 7, kOpsetImport = 8 };
};
struct OpsetField {
  enum : std::uint8_t { kDomain = 1, kVersion = 2 };
};
struct GraphField {
  enum : std::uint8_t { kNode = 1, kName = 2, kInitializer = 5, kInput = 11, kOutput = 12 };
};
struct NodeField {
  enum : std::uint8_t { kInput = 1, kOutput = 2, kName = 3, kOpType = 4, kAttribute = 5 };
};
struct AttributeField {
  enum : std::uint8_t { kName = 1, kFloat = 2, kInt = 3, kString = 4, kInts = 8, kType = 20 };
};
struct AttributeKind {
  enum : std::uint8_t { kFloat = 1, kInt = 2, kString = 3, kInts = 7 };
};
struct TensorField {
  enum : std::uint8_t { kDims = 1, kDataType = 2, kName = 8, kRawData = 9 };
};
struct ValueInfoField {
  enum : std::uint8_t { kName = 1, kType = 2, kTensorType = 1, kElementType = 1, kShape = 2, kDim = 1, kDimValue = 1 };
};

constexpr int kWrittenIrVersion = 7;
constexpr std::size_t kMaxModelBytes = std::numeric_limits<std::int32_t>::max() - 1024;

void require_fits_protobuf(std::size_t bytes) {
  if (bytes > kMaxModelBytes)
    throw Error(ErrorCode::kUnsupported, "the model is past the 2 GiB that one ONNX file holds");
}

std::string encode_value_info(const std::string& name, const TensorType& type) {
  std::string shape;
  for (const Extent& extent : type.shape) {
    std::string dim;
    Message(dim).add_int64(ValueInfoField::kDimValue, extent.constant());
    Message(shape).add_message(ValueInfoField::kDim, dim);
  }
  std::string tensor_type;
  Message(tensor_type).add_int32(ValueInfoField::kElementType, static_cast<int>(type.dtype));
  Message(tensor_type).add_message(ValueInfoField::kShape, shape);
  std::string whole_type;
  Message(whole_type).add_message(ValueInfoField::kTensorType, tensor_type);
  std::string info;
  Message(info).add_string(ValueInfoField::kName, name);
  Message(info).add_message(ValueInfoField::kType, whole_type);
  return info;
}

void encode_attribute(const ModelWriter::Attribute& attribute, Message& message) {
  message.add_string(AttributeField::kName, attribute.name);
  int type = AttributeKind::kInts;
  if (const auto* integer = std::get_if<std::int64_t>(&attribute.value)) {
    message.add_int64(AttributeField::kInt, *integer);
    type = AttributeKind::kInt;
  } else if (const auto* real = std::get_if<float>(&attribute.value)) {
    message.add_float(AttributeField::kFloat, *real);
    type = AttributeKind::kFloat;
  } else if (const auto* text = std::get_if<std::string>(&attribute.value)) {
    message.add_string(AttributeField::kString, *text);
    type = AttributeKind::kString;
  } else {
    for (const std::int64_t item : std::get<Dims>(attribute.value)) message.add_int64(AttributeField::kInts, item);
  }
  message.add_int32(AttributeField::kType, type);
}

}  // namespace

void ModelWriter::add_input(const std::string& name, const TensorType& type) {
  Message(graph_).add_message(GraphField::kInput, encode_value_info(name, type));
}

void ModelWriter::add_output(const std::string& name, const TensorType& type) {
  Message(graph_).add_message(GraphField::kOutput, encode_value_info(name, type));
}

void ModelWriter::add_initializer(const std::string& name, const Tensor& tensor) {
  require_fits_protobuf(graph_.size() + tensor.bytes());
  Message graph(graph_);
  Message message(graph, GraphField::kInitializer);
  for (const std::int64_t extent : tensor.dims()) message.add_int64(TensorField::kDims, extent);
  message.add_int32(TensorField::kDataType, static_cast<int>(tensor.dtype()));
  message.add_string(TensorField::kName, name);
  if (tensor.size() > 0)
    message.add_bytes(TensorField::kRawData, static_cast<const char*>(tensor.data()), tensor.bytes());
}

void ModelWriter::add_node(const std::string& op_type, const std::string& name, const std::vector<std::string>& inputs,
                           const std::string& output, const std::vector<Attribute>& attributes) {
  Message graph(graph_);
  Message node(graph, GraphField::kNode);
  for (const std::string& input : inputs) node.add_string(NodeField::kInput, input);
  node.add_string(NodeField::kOutput, output);
  node.add_string(NodeField::kName, name);
  node.add_string(NodeField::kOpType, op_type);
  for (const Attribute& attribute : attributes) {
    Message message(node, NodeField::kAttribute);
    encode_attribute(attribute, message);
  }
}

std::string ModelWriter::finish(int opset) const {
  require_fits_protobuf(graph_.size());
  std::string bytes;
  Message model(bytes);
  model.add_int64(ModelField::kIrVersion, kWrittenIrVersion);
  model.add_string(ModelField::kProducerName, "Ingot");
  {
    Message imported(model, ModelField::kOpsetImport);
    imported.add_string(OpsetField::kDomain, "");
    imported.add_int64(OpsetField::kVersion, opset);
  }
  std::string name;
  Message(name).add_string(GraphField::kName, "model");
  model.add_bytes_vectored(ModelField::kGraph, graph_, name);
  return bytes;
}

}  // namespace ingot::onnx
