#pragma once

#include <optional>
#include <string>
#include <vector>

#include "onnx/emitter.h"
#include "onnx/errors.h"
#include "onnx/proto.h"

namespace ingot::onnx {

class Scope;

/// What a name of the model stands for. Sequences and optionals exist only while importing.
struct Object {
  enum class Kind { kNothing, kTensor, kSequence };

  Object() = default;
  Object(Value* value) : kind(Kind::kTensor), tensor(value) {}  // NOLINT(google-explicit-constructor): most are.
  static Object sequence(Values elements);

  Kind kind = Kind::kNothing;
  Value* tensor = nullptr;
  Values elements;
};
using Objects = std::vector<Object>;

/// One node of the model, as its rule sees it. Every accessor throws a clear error if the node lacks what is asked for.
class NodeImport : public Emitter {
 public:
  NodeImport(Scope& scope, const NodeProto& proto, std::string name, Objects inputs);

  Scope& scope() const { return scope_; }
  const NodeProto& proto() const { return proto_; }
  std::int64_t opset() const;

  int input_count() const { return static_cast<int>(inputs_.size()); }
  const Object& object(int index) const;
  bool has_input(int index) const { return object(index).kind != Object::Kind::kNothing; }
  Value* input(int index = 0) const;
  Value* optional_input(int index) const { return has_input(index) ? input(index) : nullptr; }
  Value* input_of_rank(int index, int rank) const { return input_of_rank(index, rank, rank); }
  Value* input_of_rank(int index, int least, int most) const;
  Value* input_of_rank_at_least(int index, int least) const;
  /// Extents that may differ are checked in each run.
  Value* input_of_shape(int index, const Shape& shape);
  Values inputs(int first = 0) const;

  int output_count() const { return static_cast<int>(outputs_.size()); }
  bool wants_output(int index) const { return index < output_count() && !proto_.outputs[index].empty(); }
  /// Results that the node does not list are dropped.
  void set_output(int index, Object object);
  const Objects& outputs() const { return outputs_; }

  /// Follows references to the attributes of a function's caller. Null if there is none.
  const AttributeProto* find_attribute(std::string_view name) const;
  bool has(std::string_view name) const { return find_attribute(name) != nullptr; }
  std::int64_t integer(std::string_view name) const;
  std::int64_t integer(std::string_view name, std::int64_t fallback) const;
  /// From 1 to 2^31 - 1.
  std::int64_t positive(std::string_view name, std::optional<std::int64_t> fallback = std::nullopt) const;
  bool flag(std::string_view name, bool fallback = false) const { return integer(name, fallback ? 1 : 0) != 0; }
  float real(std::string_view name, float fallback) const;
  std::string text(std::string_view name, std::string_view fallback = {}) const;
  Dims integers(std::string_view name, Dims fallback = {}) const;
  std::vector<float> reals(std::string_view name) const;
  std::vector<std::string> texts(std::string_view name) const;
  Tensor tensor(std::string_view name) const;
  const GraphProto& subgraph(std::string_view name) const;
  /// The position of a string attribute among `options`.
  int choice(std::string_view name, std::string_view fallback, const std::vector<std::string_view>& options) const;
  int axis(std::string_view name, std::int64_t fallback, int rank) const;
  /// A list that older opsets hold in an attribute and newer ones in an input. Null if the node has neither.
  Value* list(std::string_view attribute, int input_index);
  /// Such a list of axes, not negative and distinct, in the order given.
  std::optional<std::vector<int>> axes(std::string_view attribute, int input_index, int rank);
  /// An input of one element that must be known at build time.
  std::int64_t constant_integer(int input_index, std::string_view role);

 private:
  const AttributeProto& attribute(std::string_view name, AttributeProto::Type type) const;

  Scope& scope_;
  const NodeProto& proto_;
  Objects inputs_;
  Objects outputs_;
};

/// Counts a negative axis from the end. Throws if it is out of range.
int normalized_axis(std::int64_t axis, int rank);

}  // namespace ingot::onnx
