#pragma once

#include <string>
#include <variant>
#include <vector>

#include "graph/op.h"

namespace ingot::onnx {

/// Encodes a ModelProto, one node at a time.
class ModelWriter {
 public:
  struct Attribute {
    std::string name;
    std::variant<std::int64_t, float, std::string, Dims> value;
  };

  void add_input(const std::string& name, const TensorType& type);
  void add_output(const std::string& name, const TensorType& type);
  void add_initializer(const std::string& name, const Tensor& tensor);
  void add_node(const std::string& op_type, const std::string& name, const std::vector<std::string>& inputs,
                const std::string& output, const std::vector<Attribute>& attributes);
  /// Throws if the model is past protobuf's limit of 2 GiB.
  std::string finish(int opset) const;

 private:
  std::string graph_;
};

}  // namespace ingot::onnx
