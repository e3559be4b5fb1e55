#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "onnx/node_import.h"
#include "onnx/past_blockers.h"
#include "onnx/weights.h"

namespace ingot::onnx {

/// What all scopes of one import share.
struct ModelImport {
  const ModelProto& proto;
  WeightReader weights;
  std::size_t nodes_visited = 0;
};

/// The names of one graph or function body, and the walk over its nodes.
class Scope {
 public:
  /// The model's main graph. It goes on past a node that fails, to find every blocker.
  Scope(ModelImport& model, GraphInProgress& target);
  /// A subgraph, which sees the names of `outer`. If `target` is another graph than the outer one, the outer values
  /// that it uses become further inputs of that graph.
  Scope(Scope& outer, GraphInProgress& target);

  ModelImport& model() const { return model_; }
  GraphInProgress& target() const { return target_; }
  std::int64_t opset() const;
  /// Null if the caller of this function gave no such attribute and there is no default.
  const AttributeProto* caller_attribute(std::string_view name) const;

  /// Imports the nodes, given an object for each of `fed_inputs(graph)`, and returns the outputs. In the main graph,
  /// an input that is nothing is one that has a blocker, and so is such an output.
  Objects import(const GraphProto& graph, const Objects& inputs);

  std::vector<Error>& blockers() { return blockers_; }
  /// What each name has been found to be so far.
  const auto& objects() const { return objects_; }
  /// How many nodes were not imported because a blocker hid their inputs.
  std::int64_t hidden_nodes() const { return hidden_nodes_; }

 private:
  /// The body of a function.
  Scope(const NodeImport& caller, const FunctionProto& function);

  /// Nothing if a blocker hides it.
  std::optional<Object> find(std::string_view name);
  void import_node(const NodeProto& proto, const std::string& name);
  /// `failure` is null if an earlier blocker hid one of the node's inputs.
  void go_past(const NodeProto& proto, const std::string& name, const Error* failure);
  bool is_main() const { return depth_ == 0; }

  ModelImport& model_;
  GraphInProgress& target_;
  Scope* outer_ = nullptr;
  int depth_ = 0;
  const Opsets* opsets_;
  const NodeImport* caller_ = nullptr;
  const FunctionProto* function_ = nullptr;
  std::unordered_map<std::string_view, std::optional<Object>> objects_;
  std::unordered_map<std::string_view, const TensorProto*> initializers_;
  std::vector<Error> blockers_;
  std::optional<PastBlockers> past_blockers_;
  std::int64_t hidden_nodes_ = 0;
};

}  // namespace ingot::onnx
