#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ingot/tensor.h"

// The messages of onnx.proto that Ingot uses. Every view points into the model's bytes.
namespace ingot::onnx {

struct GraphProto;

/// A TensorProto or SparseTensorProto, which is decoded when it is first used.
struct TensorProto {
  std::string_view name;
  std::string_view message;
  bool sparse = false;
};

struct AttributeProto {
  enum class Type { kUndefined, kFloat, kInt, kString, kTensor, kGraph, kFloats, kInts, kStrings, kSparseTensor = 11 };

  std::string_view name;
  /// In a function's body: the caller's attribute that stands here.
  std::string_view reference;
  Type type = Type::kUndefined;
  std::string_view message;
  std::shared_ptr<const GraphProto> graph;

  // One value or a list, whichever `type` says.
  Dims integers() const;
  std::vector<float> reals() const;
  std::vector<std::string> strings() const;
  TensorProto tensor() const;
};

struct NodeProto {
  std::string_view name, op_type, domain, overload;
  std::vector<std::string_view> inputs, outputs;  ///< An empty name leaves an optional one out.
  std::vector<AttributeProto> attributes;
};

struct ValueInfoProto {
  struct Axis {
    std::int64_t size = -1;  ///< Negative if it is open.
    std::string_view symbol;
  };

  std::string_view name;
  /// "sequence", "map" and so on. Empty for a tensor.
  std::string_view container;
  std::int64_t element_type = 0;
  std::optional<std::vector<Axis>> axes;
};

struct GraphProto {
  std::vector<NodeProto> nodes;
  std::vector<TensorProto> initializers;
  std::vector<ValueInfoProto> inputs, outputs;
  /// For `declared_types`.
  std::string_view message;
};

/// Versions by domain. The standard domain is "".
using Opsets = std::map<std::string_view, std::int64_t>;

struct FunctionProto {
  std::string_view name, domain, overload;
  GraphProto body;
  std::vector<AttributeProto> default_attributes;
  Opsets opsets;
};

struct ModelProto {
  std::string producer;
  Opsets opsets;
  GraphProto graph;
  std::vector<FunctionProto> functions;
};

/// If the bytes are no model, the error says what they seem to be. `label` stands for them in it: "'resnet.onnx'".
ModelProto parse_model(std::string_view bytes, const std::string& label);

/// What the graph says of the types of its inner tensors and outputs, as far as that can be read. Ingot infers its own.
std::vector<ValueInfoProto> declared_types(const GraphProto& graph);

/// The inputs that a caller feeds: those that are not also initializers.
std::vector<const ValueInfoProto*> fed_inputs(const GraphProto& graph);

/// The model's function that a node calls, or null.
const FunctionProto* find_function(const ModelProto& model, const NodeProto& node);

}  // namespace ingot::onnx
