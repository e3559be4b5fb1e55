#pragma once

#include <set>
#include <unordered_map>

#include "onnx/graph_in_progress.h"
#include "onnx/proto.h"

namespace ingot::onnx {

/// Lets an import go on after a node that failed, so that one report has all the blockers.
class PastBlockers {
 public:
  PastBlockers(const ModelProto& model, GraphInProgress& target);

  /// A tensor of the type that the model declares for one that a blocker hides. Null if it declares none.
  Value* stand_in(std::string_view name);
  /// Adds the unknown operators in a node's subgraphs or function, which its import may not have reached.
  /// `reported` is the message with which that import ended, if any.
  void add_inner_blockers(const NodeProto& node, const std::string& name, std::string reported,
                          std::vector<Error>& blockers);

 private:
  void find_unknown_operators(const NodeProto& node, int depth, std::vector<Error>& found);

  const ModelProto& model_;
  GraphInProgress& target_;
  std::unordered_map<std::string_view, ValueInfoProto> declared_;
  std::set<const FunctionProto*> surveyed_;
};

}  // namespace ingot::onnx
