#include "onnx/past_blockers.h"

#include <algorithm>

#include "onnx/node_order.h"
#include "onnx/rules/rules.h"
#include "onnx/weights.h"

namespace ingot::onnx {

PastBlockers::PastBlockers(const ModelProto& model, GraphInProgress& target) : model_(model), target_(target) {
  for (ValueInfoProto& info : declared_types(model.graph)) declared_.try_emplace(info.name, std::move(info));
}

Value* PastBlockers::stand_in(std::string_view name) {
  const auto found = declared_.find(name);
  if (found == declared_.end() || !found->second.axes) return nullptr;
  Shape shape;
  for (const auto& [size, symbol] : *found->second.axes) {
    const auto open = target_.open_extents.find(std::string(symbol));
    const std::string own = formatted("{}.{}#hidden", name, shape.size());
    shape.push_back(size >= 0 ? size
                              : Extent::of(open != target_.open_extents.end() ? open->second.symbol
                                                                              : Symbol{own, 0, 16, INT32_MAX}));
  }
  // A short list may be axes or scales, whose readers would be blamed for not knowing its elements.
  if (shape.empty() || (shape.size() == 1 && shape[0].bounds().max <= KnownElements::kMostElements)) return nullptr;
  try {
    require_within_limits(shape);
    return target_.graph.add_input(std::string(name), {element_type(found->second.element_type), shape});
  } catch (const Error&) {
    return nullptr;
  }
}

void PastBlockers::find_unknown_operators(const NodeProto& node, int depth, std::vector<Error>& found) {
  if (depth >= kMaxNesting) return;
  const auto survey = [&](const GraphProto& graph) {
    for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
      const NodeProto& inner = graph.nodes[index];
      const std::size_t first = found.size();
      if ((!inner.domain.empty() || find_rule(inner.op_type) == nullptr) && find_function(model_, inner) == nullptr)
        found.push_back(refusal_of(inner));
      find_unknown_operators(inner, depth + 1, found);
      for (std::size_t i = first; i < found.size(); ++i)
        found[i].during(formatted("importing node '{}' ({})", node_name(graph, index), inner.op_type));
    }
  };
  for (const AttributeProto& attribute : node.attributes) {
    if (attribute.graph) survey(*attribute.graph);
  }
  const FunctionProto* function = find_function(model_, node);
  if (function != nullptr && surveyed_.insert(function).second) survey(function->body);
}

void PastBlockers::add_inner_blockers(const NodeProto& node, const std::string& name, std::string reported,
                                      std::vector<Error>& blockers) {
  std::vector<Error> found;
  find_unknown_operators(node, 0, found);
  for (Error& blocker : found) {
    if (blocker.message() == reported) {
      reported.clear();
    } else {
      blockers.push_back(blocker.during(formatted("importing node '{}' ({})", name, node.op_type)));
    }
  }
}

}  // namespace ingot::onnx
