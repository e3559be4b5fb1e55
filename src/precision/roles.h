// What the structure of a graph says about the precision that its tensors need.
#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"

namespace ingot {

/// Floating-point values that share one Storage, because views, joins and selections move elements between them.
struct StorageGroup {
  Values members;
  /// Uses by nodes other than those that tie the group together.
  std::vector<Use> readers;
  /// It holds an input, an output or a constant, which keep their types.
  bool at_border = false;
  /// Derived from indices, so that even a product with it stays FP32.
  bool exact = false;
  /// Statistics, masks, divisors and the like. They stay FP32 unless a product rounds them anyway.
  bool delicate = false;
  /// A product reads it, other than as constant weights.
  bool multiplied = false;
};

/// A product or another heavy node, and the light ones after it: what is widened as one.
struct PrecisionLayer {
  std::vector<const Node*> nodes;
  double operations = 0;
};

class Roles {
 public:
  /// The graph's structure must not change while this lives.
  explicit Roles(const Graph& graph);

  const std::vector<StorageGroup>& groups() const { return groups_; }
  /// -1 unless the value is float32, float16 or bfloat16.
  int group_of(const Value& value) const { return group_of_[value.id()]; }
  const std::vector<PrecisionLayer>& layers() const { return layers_; }

 private:
  void form_groups(const Graph& graph);
  void form_layers(const Graph& graph);

  std::vector<StorageGroup> groups_;
  std::vector<int> group_of_;
  std::vector<PrecisionLayer> layers_;
};

/// How many of the node's first operands it multiplies: 2 for convolutions and matrix products, 3 for attention.
int multiplied_operands(const Node& node);
/// Of a product, at the typical shapes, and otherwise zero. A multiply-add counts as two.
double product_operations(const Node& node);
/// Whether every element of its result is an element of an operand.
bool only_moves_elements(const Node& node);
/// Reshape, Transpose, Slice or Expand.
bool is_plain_view(const Node& node);
/// The model's name for it, or those of the first and the last node that it stands for.
std::string node_name(const Node& node);

}  // namespace ingot
