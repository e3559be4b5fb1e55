#include "onnx/scope.h"

#include <algorithm>
#include <protozero/exception.hpp>
#include <stdexcept>

#include "onnx/limits.h"
#include "onnx/node_order.h"
#include "onnx/rules/rules.h"

namespace ingot::onnx {
namespace {

constexpr std::size_t kMostBlockers = 1000;

/// Thrown when a subgraph needs a value that an earlier blocker hides. It is no new blocker.
struct Hidden : std::exception {};

int deeper(int depth) {
  if (depth >= kMaxNesting) {
    throw unsupported("subgraphs and functions are nested past the limit of {} levels", kMaxNesting);
  }
  return depth + 1;
}

bool takes_four_bits(std::string_view type) {
  return type == "Cast" || type == "QuantizeLinear" || type == "DequantizeLinear";
}

void run_rule(const Rule& rule, NodeImport& node) {
  try {
    if (Value* first = rule.import(node)) node.set_output(0, first);
  } catch (const protozero::exception&) {
    throw invalid("one of its attributes is damaged");
  } catch (const std::out_of_range&) {
    throw invalid("its operands and attributes do not agree in length");
  }
}

}  // namespace

Scope::Scope(ModelImport& model, GraphInProgress& target)
    : model_(model), target_(target), opsets_(&model.proto.opsets) {}

Scope::Scope(Scope& outer, GraphInProgress& target)
    : model_(outer.model_),
      target_(target),
      outer_(&outer),
      depth_(deeper(outer.depth_)),
      opsets_(outer.opsets_),
      caller_(outer.caller_),
      function_(outer.function_) {}

Scope::Scope(const NodeImport& caller, const FunctionProto& function)
    : model_(caller.scope().model_),
      target_(caller.target()),
      depth_(deeper(caller.scope().depth_)),
      opsets_(function.opsets.contains("") ? &function.opsets : caller.scope().opsets_),
      caller_(&caller),
      function_(&function) {}

std::int64_t Scope::opset() const {
  const auto found = opsets_->find("");
  return found == opsets_->end() ? kNewestOpset : found->second;
}

const AttributeProto* Scope::caller_attribute(std::string_view name) const {
  if (caller_ == nullptr) throw invalid("it refers to the attribute '{}' of a caller, outside any function", name);
  if (const AttributeProto* given = caller_->find_attribute(name)) return given;
  const auto found = std::ranges::find(function_->default_attributes, name, &AttributeProto::name);
  return found == function_->default_attributes.end() ? nullptr : &*found;
}

std::optional<Object> Scope::find(std::string_view name) {
  if (name.empty()) return Object();
  if (const auto found = objects_.find(name); found != objects_.end()) return found->second;
  // If what follows throws, the name stays hidden, and so is reported once.
  std::optional<Object>& object = objects_[name];
  if (const auto found = initializers_.find(name); found != initializers_.end()) {
    return object = target_.graph.add_constant(model_.weights.read(*found->second), std::string(name));
  }
  if (outer_ == nullptr) throw invalid("no node, input or initializer provides the tensor '{}'", name);
  object = outer_->find(name);
  if (object) {
    if (object->tensor != nullptr) object->tensor = target_.adopt(object->tensor);
    for (Value*& element : object->elements) element = target_.adopt(element);
  }
  return object;
}

void Scope::go_past(const NodeProto& proto, const std::string& name, const Error* failure) {
  if (!past_blockers_) past_blockers_.emplace(model_.proto, target_);
  if (failure != nullptr) blockers_.push_back(*failure);
  if (failure == nullptr) ++hidden_nodes_;
  past_blockers_->add_inner_blockers(proto, name, failure != nullptr ? failure->message() : "", blockers_);
  for (const std::string_view output : proto.outputs) {
    if (Value* tensor = past_blockers_->stand_in(output)) objects_[output] = tensor;
  }
}

void Scope::import_node(const NodeProto& proto, const std::string& name) {
  const Rule* rule = proto.domain.empty() ? find_rule(proto.op_type) : nullptr;
  const FunctionProto* function = rule == nullptr ? find_function(model_.proto, proto) : nullptr;
  if (rule == nullptr && function == nullptr) throw refusal_of(proto);
  if (rule != nullptr && (opset() < rule->oldest_opset || opset() > kNewestOpset)) {
    throw unsupported("{} is supported in opsets {} to {}, but the model uses opset {}", proto.op_type,
                      rule->oldest_opset, kNewestOpset, opset())
        .hint("export with another opset, or convert the model with onnx.version_converter");
  }

  Objects inputs;
  for (const std::string_view input : proto.inputs) {
    std::optional<Object> object = find(input);
    if (!object) continue;
    if (object->tensor != nullptr && model_.weights.is_four_bit(object->tensor->constant()) && rule != nullptr &&
        !takes_four_bits(proto.op_type)) {
      throw unsupported("'{}' has four-bit elements, which only Cast, QuantizeLinear and DequantizeLinear take", input);
    }
    inputs.push_back(std::move(*object));
  }
  if (inputs.size() < proto.inputs.size()) throw Hidden();
  const int first_new_value = target_.graph.value_id_limit();
  NodeImport node(*this, proto, name, inputs);
  if (rule != nullptr) {
    run_rule(*rule, node);
  } else {
    inputs.resize(function->body.inputs.size());
    const Objects results = Scope(node, *function).import(function->body, inputs);
    for (std::size_t i = 0; i < results.size(); ++i) node.set_output(static_cast<int>(i), results[i]);
  }

  for (int i = 0; i < node.output_count(); ++i) {
    if (!node.wants_output(i)) continue;
    const Object& result = node.outputs()[i];
    if (result.kind == Object::Kind::kNothing && proto.op_type != "Optional") {
      throw unsupported("its output {}, '{}', is not one that Ingot computes", i, proto.outputs[i]);
    }
    if (result.tensor != nullptr && result.tensor->id() >= first_new_value) result.tensor->name = proto.outputs[i];
    objects_[proto.outputs[i]] = result;
  }
}

Objects Scope::import(const GraphProto& graph, const Objects& inputs) {
  const std::vector<const ValueInfoProto*> declared = fed_inputs(graph);
  if (declared.size() != inputs.size()) {
    throw invalid("its subgraph has {} inputs, but is given {}", declared.size(), inputs.size());
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const bool hidden = is_main() && inputs[i].kind == Object::Kind::kNothing;
    objects_[declared[i]->name] = hidden ? std::nullopt : std::optional(inputs[i]);
  }
  for (const TensorProto& initializer : graph.initializers) initializers_[initializer.name] = &initializer;

  for (const std::size_t index : node_order(graph)) {
    if (++model_.nodes_visited > kMaxNodes)
      throw unsupported("the model expands past the limit of {} nodes", kMaxNodes);
    const NodeProto& proto = graph.nodes[index];
    const std::string name = (caller_ != nullptr ? caller_->origin() + "/" : "") + node_name(graph, index);
    for (const std::string_view output : proto.outputs) objects_[output] = std::nullopt;
    try {
      import_node(proto, name);
    } catch (const Hidden&) {
      if (!is_main()) throw;
      go_past(proto, name, nullptr);
    } catch (Error& failure) {
      failure.during(formatted("importing node '{}' ({})", name, proto.op_type));
      if (!is_main()) throw;
      go_past(proto, name, &failure);
    }
    if (blockers_.size() >= kMostBlockers) return Objects(graph.outputs.size());
  }

  Objects outputs;
  for (const ValueInfoProto& output : graph.outputs) {
    std::optional<Object> object = find(output.name);
    if (!object && !is_main()) throw Hidden();
    outputs.push_back(object.value_or(Object()));
  }
  return outputs;
}

}  // namespace ingot::onnx
