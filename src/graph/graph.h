#pragma once

#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/op.h"
#include "graph/storage.h"

namespace ingot {

class Node;

struct Use {
  Node* node;
  int operand;
};

/// A tensor of a graph: an input, a constant, or the result of a node.
class Value {
 public:
  /// The model's name for it, or one derived from the node that it came from. Not unique.
  std::string name;
  /// Chosen by the precision stage. It applies where the value is written to memory, not inside a fusion.
  std::optional<Storage> narrowed;

  /// Unique in its graph, and below `Graph::value_id_limit()`.
  int id() const { return id_; }
  const TensorType& type() const { return type_; }
  DType dtype() const { return type_.dtype; }
  const Shape& shape() const { return type_.shape; }
  int rank() const { return type_.rank(); }
  Storage storage() const { return narrowed.value_or(Storage{dtype(), 1}); }

  /// Null for inputs and constants.
  Node* producer() const { return producer_; }
  /// Null unless it is a constant.
  const Tensor* constant() const { return constant_.defined() ? &constant_ : nullptr; }
  /// In no particular order.
  const std::vector<Use>& uses() const { return uses_; }
  bool is_graph_output() const { return output_count_ > 0; }
  bool has_one_use() const { return uses_.size() == 1 && !is_graph_output(); }

  /// The operator that makes it, if that is a `T`.
  template <class T>
  const T* produced_by() const;

 private:
  friend class Graph;
  int id_ = 0;
  TensorType type_;
  Node* producer_ = nullptr;
  Tensor constant_;
  std::vector<Use> uses_;
  int output_count_ = 0;
};

using Values = std::vector<Value*>;

class Node {
 public:
  explicit Node(Op op) : op_(std::move(op)) {}

  /// The names of the model's nodes that this one stands for.
  std::vector<std::string> origins;
  /// For a convolution, matrix product or attention: what each multiplied operand is rounded to first. Empty means
  /// the operands' own type. Constant weights take their scales from `weight_scales`. Sums are FP32 (int32 for int8).
  std::vector<Storage> narrowed_operands;

  /// Unique in its graph, and below `Graph::node_id_limit()`.
  int id() const { return id_; }
  const Op& op() const { return op_; }
  template <class T>
  const T* as() const {
    return op_.as<T>();
  }
  const Values& inputs() const { return inputs_; }
  const Values& outputs() const { return outputs_; }
  Value* input(int index) const { return inputs_.at(index); }
  Value* output(int index = 0) const { return outputs_.at(index); }

 private:
  friend class Graph;
  int id_ = 0;
  Op op_;
  Values inputs_;
  Values outputs_;
  std::vector<int> use_slots_;  // Where each operand's Use stands in its value, so that unlinking is constant time.
  std::list<Node>::iterator position_;
};

template <class T>
const T* Value::produced_by() const {
  return producer_ != nullptr ? producer_->as<T>() : nullptr;
}

/// A relation between extents that the model needs but that could not be proven. It is checked once shapes are known.
struct Requirement {
  Extent left, right;
  bool equal = true;   ///< Otherwise, left is at most right.
  std::string reason;  ///< In the model's names: "node 'add' joins two tensors along axis 1".

  static constexpr auto fields() {
    return std::tuple{Field{"left", &Requirement::left}, Field{"right", &Requirement::right},
                      Field{"equal", &Requirement::equal}, Field{"reason", &Requirement::reason}};
  }
};

/// Typed nodes, always in an order in which they can run.
class Graph {
 public:
  Graph() = default;
  Graph(Graph&&) = default;
  Graph& operator=(Graph&&) = default;
  /// A deep copy that shares the constants' elements and keeps the order of nodes and every id.
  Graph clone() const;

  Value* add_input(std::string name, TensorType type);
  Value* add_constant(Tensor tensor, std::string name = {});
  /// Runs the type rule and inserts the node ahead of `before`, or last.
  Node* add_node(Op op, Values inputs, Node* before = nullptr);
  /// The same with known result types, for copying and loading.
  Node* add_typed_node(Op op, Values inputs, const TensorTypes& results, Node* before = nullptr);
  /// A value may be several outputs, and may be an input or a constant.
  void add_output(std::string name, Value* value);

  void set_input(Node* node, int operand, Value* value);
  /// Redirects every use, outputs included. The types must be equal.
  void replace_uses(Value* old_value, Value* new_value);
  /// Its results must be unused.
  void erase(Node* node);
  /// Drops nodes that no output needs, for a tensor or for a data-dependent extent, and frees unused constants.
  void remove_dead();

  const Values& inputs() const { return inputs_; }
  const Values& outputs() const { return outputs_; }
  const std::vector<std::string>& output_names() const { return output_names_; }
  /// Inserting and erasing leave the other nodes where they are.
  std::list<Node>& nodes() { return nodes_; }
  const std::list<Node>& nodes() const { return nodes_; }
  Value* value(int id) const { return values_.at(id).get(); }
  int value_id_limit() const { return static_cast<int>(values_.size()); }
  int node_id_limit() const { return next_node_id_; }

  std::vector<Requirement> requirements;

 private:
  Value* add_value(TensorType type);
  void link(Node* node, int operand, Value* value);
  void unlink(Node* node, int operand);

  std::vector<std::unique_ptr<Value>> values_;
  std::list<Node> nodes_;
  Values inputs_;
  Values outputs_;
  std::vector<std::string> output_names_;
  int next_node_id_ = 0;
  int next_symbol_ = 0;
};

/// Throws if order, uses or types are inconsistent.
void verify(const Graph& graph);
/// One line a node.
std::string to_string(const Graph& graph);
/// "conv 'layer1/conv2'", for messages.
std::string describe(const Node& node);

}  // namespace ingot
