#include "onnx/node_import.h"

#include <algorithm>
#include <array>

#include "onnx/limits.h"
#include "onnx/scope.h"

namespace ingot::onnx {
namespace {

using Type = AttributeProto::Type;

std::string_view attribute_type_name(Type type) {
  static constexpr std::array<std::string_view, 9> kNames = {
      "untyped", "a float",          "an integer",         "a string",         "a tensor",
      "a graph", "a list of floats", "a list of integers", "a list of strings"};
  const auto index = static_cast<std::size_t>(type);
  return index < kNames.size() ? kNames.at(index) : "of another type";
}

}  // namespace

Object Object::sequence(Values elements) {
  Object object;
  object.kind = Kind::kSequence;
  object.elements = std::move(elements);
  return object;
}

NodeImport::NodeImport(Scope& scope, const NodeProto& proto, std::string name, Objects inputs)
    : Emitter(scope.target(), std::move(name)),
      scope_(scope),
      proto_(proto),
      inputs_(std::move(inputs)),
      outputs_(proto.outputs.size()) {}

std::int64_t NodeImport::opset() const { return scope_.opset(); }

const Object& NodeImport::object(int index) const {
  static const Object nothing;
  return index < input_count() ? inputs_[index] : nothing;
}

Value* NodeImport::input(int index) const {
  if (!has_input(index)) throw invalid("its input {} is missing", index);
  if (inputs_[index].kind != Object::Kind::kTensor) throw invalid("its input {} is a sequence, not a tensor", index);
  return inputs_[index].tensor;
}

Value* NodeImport::input_of_rank(int index, int least, int most) const {
  Value* value = input(index);
  if (value->rank() < least || value->rank() > most) {
    throw invalid("its input '{}' has shape {}, but needs {} {} axes", value->name, value->shape(),
                  least == most           ? "exactly"
                  : value->rank() < least ? "at least"
                                          : "at most",
                  value->rank() < least ? least : most);
  }
  return value;
}

Value* NodeImport::input_of_rank_at_least(int index, int least) const { return input_of_rank(index, least, kMaxRank); }

Value* NodeImport::input_of_shape(int index, const Shape& shape) {
  Value* value = input_of_rank(index, static_cast<int>(shape.size()));
  const std::string need = formatted("'{}' {} to have the shape {}", value->name, value->shape(), shape);
  for (int axis = 0; axis < value->rank(); ++axis) require_equal(value->shape()[axis], shape[axis], need);
  return reshape(value, shape);
}

Values NodeImport::inputs(int first) const {
  Values values;
  for (int index = first; index < input_count(); ++index) values.push_back(input(index));
  return values;
}

void NodeImport::set_output(int index, Object object) {
  if (index < output_count()) outputs_[index] = std::move(object);
}

const AttributeProto* NodeImport::find_attribute(std::string_view name) const {
  const auto found = std::ranges::find(proto_.attributes, name, &AttributeProto::name);
  if (found == proto_.attributes.end()) return nullptr;
  return found->reference.empty() ? &*found : scope_.caller_attribute(found->reference);
}

const AttributeProto& NodeImport::attribute(std::string_view name, Type type) const {
  const AttributeProto* found = find_attribute(name);
  if (found == nullptr) throw invalid("its attribute '{}' is missing", name);
  if (found->type != type && (type != Type::kTensor || found->type != Type::kSparseTensor)) {
    throw invalid("its attribute '{}' is {}, but must be {}", name, attribute_type_name(found->type),
                  attribute_type_name(type));
  }
  return *found;
}

std::int64_t NodeImport::integer(std::string_view name) const { return attribute(name, Type::kInt).integers().front(); }

std::int64_t NodeImport::integer(std::string_view name, std::int64_t fallback) const {
  return has(name) ? integer(name) : fallback;
}

std::int64_t NodeImport::positive(std::string_view name, std::optional<std::int64_t> fallback) const {
  const std::int64_t value = fallback ? integer(name, *fallback) : integer(name);
  if (value < 1 || value > INT32_MAX) throw invalid("its attribute '{}' is {}, not from 1 to 2^31 - 1", name, value);
  return value;
}

float NodeImport::real(std::string_view name, float fallback) const {
  return has(name) ? attribute(name, Type::kFloat).reals().front() : fallback;
}

std::string NodeImport::text(std::string_view name, std::string_view fallback) const {
  return has(name) ? attribute(name, Type::kString).strings().front() : std::string(fallback);
}

Dims NodeImport::integers(std::string_view name, Dims fallback) const {
  return has(name) ? attribute(name, Type::kInts).integers() : std::move(fallback);
}

std::vector<float> NodeImport::reals(std::string_view name) const {
  return has(name) ? attribute(name, Type::kFloats).reals() : std::vector<float>();
}

std::vector<std::string> NodeImport::texts(std::string_view name) const {
  return has(name) ? attribute(name, Type::kStrings).strings() : std::vector<std::string>();
}

Tensor NodeImport::tensor(std::string_view name) const {
  return scope_.model().weights.read(attribute(name, Type::kTensor).tensor());
}

const GraphProto& NodeImport::subgraph(std::string_view name) const {
  const AttributeProto& found = attribute(name, Type::kGraph);
  if (!found.graph) throw invalid("its attribute '{}' holds no graph", name);
  return *found.graph;
}

int NodeImport::choice(std::string_view name, std::string_view fallback,
                       const std::vector<std::string_view>& options) const {
  const std::string value = text(name, fallback);
  const auto found = std::ranges::find(options, value);
  if (found == options.end()) throw invalid("its attribute '{}' is '{}', not one of {}", name, value, join(options));
  return static_cast<int>(found - options.begin());
}

int NodeImport::axis(std::string_view name, std::int64_t fallback, int rank) const {
  return normalized_axis(integer(name, fallback), rank);
}

Value* NodeImport::list(std::string_view attribute, int input_index) {
  if (has_input(input_index)) return input(input_index);
  return has(attribute) ? constant(tensor_of(DType::kInt64, integers(attribute))) : nullptr;
}

std::optional<std::vector<int>> NodeImport::axes(std::string_view attribute, int input_index, int rank) {
  Value* given = list(attribute, input_index);
  if (given == nullptr) return std::nullopt;
  std::vector<int> axes;
  for (const std::int64_t number : integers_of(require_constant(given, attribute))) {
    const int axis = normalized_axis(number, rank);
    if (std::ranges::find(axes, axis) != axes.end()) throw invalid("its {} name axis {} twice", attribute, axis);
    axes.push_back(axis);
  }
  return axes;
}

std::int64_t NodeImport::constant_integer(int input_index, std::string_view role) {
  const Tensor value = require_constant(input(input_index), role);
  if (value.size() != 1) throw invalid("its {} has shape {}, but must be one number", role, value.dims());
  return value.integer_at(0);
}

int normalized_axis(std::int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) throw invalid("axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

}  // namespace ingot::onnx
