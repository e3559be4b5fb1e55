#include "engine/stored_graph.h"

namespace ingot {
namespace {

struct StoredValue {
  std::string name;
  TensorType type;
  std::optional<Storage> narrowed;
  Tensor constant;

  static constexpr auto fields() {
    return std::tuple{Field{"name", &StoredValue::name}, Field{"type", &StoredValue::type},
                      Field{"narrowed", &StoredValue::narrowed}, Field{"constant", &StoredValue::constant}};
  }
};

struct StoredNode {
  std::string op;
  Datum attributes;
  std::vector<int> inputs;
  std::vector<StoredValue> outputs;
  std::vector<std::string> origins;
  std::vector<Storage> narrowed_operands;

  static constexpr auto fields() {
    using N = StoredNode;
    return std::tuple{Field{"op", &N::op},           Field{"attributes", &N::attributes},
                      Field{"inputs", &N::inputs},   Field{"outputs", &N::outputs},
                      Field{"origins", &N::origins}, Field{"narrowed_operands", &N::narrowed_operands}};
  }
};

// Values are numbered in this order: inputs, constants, then the results of each node.
struct StoredGraph {
  std::vector<StoredValue> inputs;
  std::vector<StoredValue> constants;
  std::vector<StoredNode> nodes;
  std::vector<int> outputs;
  std::vector<std::string> output_names;
  std::vector<Requirement> requirements;

  static constexpr auto fields() {
    using G = StoredGraph;
    return std::tuple{
        Field{"inputs", &G::inputs},   Field{"constants", &G::constants},

        Field{"outputs", &G::outputs}, Field{"output_names", &G::output_names}, Field{"requirements", &G::requirements},
        Field{"nodes", &G::nodes}};
  }
};

StoredValue to_stored(const Value& value) {
  return {value.name, value.type(), value.narrowed, value.constant() != nullptr ? *value.constant() : Tensor()};
}

}  // namespace

void require_known(DType dtype) {
  const auto number = static_cast<int>(dtype);
  if ((number >= 1 && number <= 13 && number != 8) || dtype == DType::kBfloat16) return;
  throw error(ErrorCode::kInvalidEngine, "{} is no element type", number);
}

GraphRecord::GraphRecord(const Graph& graph) : numbers_(graph.value_id_limit(), -1) {
  StoredGraph stored;
  int count = 0;
  const auto define = [&](const Value* value, std::vector<StoredValue>& list) {
    numbers_[value->id()] = count++;
    list.push_back(to_stored(*value));
  };
  const auto define_constants = [&](const Values& values) {
    for (const Value* value : values) {
      if (value->constant() != nullptr && numbers_[value->id()] < 0) define(value, stored.constants);
    }
  };

  for (const Value* input : graph.inputs()) define(input, stored.inputs);
  for (const Node& node : graph.nodes()) define_constants(node.inputs());
  define_constants(graph.outputs());
  for (const Node& node : graph.nodes()) {
    for (const Value* output : node.outputs()) numbers_[output->id()] = count++;
  }
  for (const Value* output : graph.outputs()) stored.outputs.push_back(numbers_[output->id()]);
  stored.output_names = graph.output_names();
  stored.requirements = graph.requirements;
  head_ = to_datum(stored);
}

Datum GraphRecord::node(const Node& node) const {
  StoredNode entry{std::string(node.op().name()), node.op().attributes(), {}, {}, node.origins, node.narrowed_operands};
  for (const Value* input : node.inputs()) entry.inputs.push_back(numbers_[input->id()]);
  for (const Value* output : node.outputs()) entry.outputs.push_back(to_stored(*output));
  return to_datum(entry);
}

Graph graph_from_datum(const Datum& datum) {
  auto stored = from_datum<StoredGraph>(datum);
  Graph graph;
  Values values;
  const auto define = [&](Value* value, StoredValue& entry) {
    require_known(value->dtype());
    if (entry.narrowed) require_known(entry.narrowed->dtype);
    value->name = std::move(entry.name);
    value->narrowed = entry.narrowed;
    values.push_back(value);
  };
  const auto value_at = [&](int number) {
    if (number < 0 || number >= std::ssize(values)) throw Error(ErrorCode::kInvalidEngine, "a graph lacks a value");
    return values[number];
  };

  for (StoredValue& input : stored.inputs) define(graph.add_input({}, input.type), input);
  for (StoredValue& constant : stored.constants) {
    if (!constant.constant.defined()) throw Error(ErrorCode::kInvalidEngine, "a constant has no elements");
    define(graph.add_constant(constant.constant), constant);
  }
  for (StoredNode& entry : stored.nodes) {
    Values inputs;
    for (const int number : entry.inputs) inputs.push_back(value_at(number));
    TensorTypes results;
    for (const StoredValue& output : entry.outputs) results.push_back(output.type);
    Node* node = graph.add_typed_node(Op::load(entry.op, entry.attributes), std::move(inputs), results);
    node->origins = std::move(entry.origins);
    node->narrowed_operands = std::move(entry.narrowed_operands);
    for (std::size_t i = 0; i < results.size(); ++i) define(node->outputs()[i], entry.outputs[i]);
  }
  if (stored.outputs.size() != stored.output_names.size()) {
    throw Error(ErrorCode::kInvalidEngine, "a graph's outputs do not match their names");
  }
  for (std::size_t i = 0; i < stored.outputs.size(); ++i) {
    graph.add_output(stored.output_names[i], value_at(stored.outputs[i]));
  }
  graph.requirements = std::move(stored.requirements);
  return graph;
}

}  // namespace ingot
