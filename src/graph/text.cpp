#include "graph/graph.h"
#include "graph/ops/pointwise.h"

namespace ingot {
namespace {

std::string action_of(const Node& node) {
  const auto* pointwise = node.as<Pointwise>();
  return pointwise != nullptr ? to_string(pointwise->fn) : std::string(node.op().name());
}

// Values are numbered as they appear, so that graphs with one structure print alike whatever their history.
class GraphPrinter {
 public:
  explicit GraphPrinter(const Graph& graph) : numbers_(graph.value_id_limit(), -1) {}

  std::string define(const Value& value) {
    numbers_[value.id()] = next_number_++;
    return formatted("{}: {}{}", mention(value), value.type(),
                     value.narrowed ? formatted(" as {}", *value.narrowed) : "");
  }

  std::string mention(const Value& value) const {
    const Tensor* constant = value.constant();
    if (constant == nullptr) return formatted("%{}", numbers_[value.id()]);
    if (constant->rank() == 0) return to_string(Datum{constant->number_at(0)});
    return to_string(value.type());
  }

  std::string line(const Node& node) {
    std::vector<std::string> operands;
    for (const Value* operand : node.inputs()) operands.push_back(mention(*operand));
    std::vector<std::string> results;
    for (const Value* result : node.outputs()) results.push_back(define(*result));
    std::string text = formatted("{} = {}({})", join(results), action_of(node), join(operands));
    const std::string attributes = node.as<Pointwise>() != nullptr ? "{}" : to_string(node.op().attributes());
    if (attributes != "{}") text += formatted(" {}", attributes);
    if (!node.narrowed_operands.empty()) text += formatted(" in {}", node.narrowed_operands);
    if (!node.origins.empty()) text += formatted("  # {}", join(node.origins));
    return text + "\n";
  }

 private:
  std::vector<int> numbers_;
  int next_number_ = 0;
};

}  // namespace

std::string to_string(const Graph& graph) {
  GraphPrinter printer(graph);
  std::string text;
  for (const Value* input : graph.inputs()) text += formatted("{} = input '{}'\n", printer.define(*input), input->name);
  for (const Node& node : graph.nodes()) text += printer.line(node);
  for (std::size_t i = 0; i < graph.outputs().size(); ++i) {
    text += formatted("output '{}' = {}\n", graph.output_names()[i], printer.mention(*graph.outputs()[i]));
  }
  for (const Requirement& needed : graph.requirements) {
    text += formatted("require {} {} {}\n", needed.left, needed.equal ? "==" : "<=", needed.right);
  }
  return text;
}

std::string describe(const Node& node) {
  const std::string name = !node.origins.empty()    ? node.origins.front()
                           : node.outputs().empty() ? ""
                                                    : node.output()->name;
  return name.empty() ? action_of(node) : formatted("{} '{}'", action_of(node), name);
}

}  // namespace ingot
