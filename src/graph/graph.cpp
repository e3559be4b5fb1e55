#include "graph/graph.h"

#include <algorithm>
#include <set>
#include <utility>

#include "graph/inference.h"

namespace ingot {
namespace {

using SymbolNames = std::set<std::string>;

void note_symbols(const Shape& shape, SymbolNames& names) {
  for (const Extent& extent : shape) {
    for (const Symbol& symbol : extent.symbols()) names.insert(symbol.name);
  }
}

void note_symbols(const Node& node, SymbolNames& names);

void note_symbols(const Datum& datum, SymbolNames& names) {
  if (const auto* extent = std::get_if<Extent>(&datum.value)) note_symbols(Shape{*extent}, names);
  const auto* record = std::get_if<Datum::Record>(&datum.value);
  if (const auto* items = record != nullptr ? &record->values : std::get_if<Datum::List>(&datum.value)) {
    for (const Datum& item : *items) note_symbols(item, names);
  }
  if (const auto* body = std::get_if<std::shared_ptr<Graph>>(&datum.value); body != nullptr && *body != nullptr) {
    for (const Node& node : (*body)->nodes()) note_symbols(node, names);
  }
}

void note_symbols(const Node& node, SymbolNames& names) {
  note_symbols(node.op().attributes(), names);
  for (const Value* result : node.outputs()) note_symbols(result->shape(), names);
}

// The symbols that each node is the first to give a value. Later nodes use them with no edge between the two.
std::multimap<const Node*, std::string> introduced_symbols(const Graph& graph) {
  SymbolNames known;
  for (const Value* input : graph.inputs()) note_symbols(input->shape(), known);
  std::multimap<const Node*, std::string> introduced;
  for (const Node& node : graph.nodes()) {
    for (const Value* result : node.outputs()) {
      for (const Extent& extent : result->shape()) {
        const Symbol* symbol = extent.as_symbol();
        if (symbol != nullptr && known.insert(symbol->name).second) introduced.emplace(&node, symbol->name);
      }
    }
  }
  return introduced;
}

bool is_used(const Value* value) { return !value->uses().empty() || value->is_graph_output(); }

}  // namespace

Graph Graph::clone() const {
  Graph copy;
  for (const std::unique_ptr<Value>& original : values_) {
    copy.values_.push_back(std::make_unique<Value>(*original));
  }
  const auto twins = [&](Values originals) {
    for (Value*& item : originals) item = copy.value(item->id());
    return originals;
  };
  for (const Node& original : nodes_) {
    Node& node = copy.nodes_.emplace_back(original);
    node.position_ = std::prev(copy.nodes_.end());
    node.inputs_ = twins(original.inputs_);
    node.outputs_ = twins(original.outputs_);
    for (std::size_t i = 0; i < node.inputs_.size(); ++i) node.inputs_[i]->uses_[node.use_slots_[i]].node = &node;
    for (Value* result : node.outputs_) result->producer_ = &node;
  }
  copy.inputs_ = twins(inputs_);
  copy.outputs_ = twins(outputs_);
  copy.output_names_ = output_names_;
  copy.requirements = requirements;
  copy.next_node_id_ = next_node_id_;
  copy.next_symbol_ = next_symbol_;
  return copy;
}

Value* Graph::add_value(TensorType type) {
  for (const Extent& extent : type.shape) {
    for (const Symbol& symbol : extent.symbols())
      next_symbol_ = std::max(next_symbol_, fresh_symbol_number(symbol) + 1);
  }
  Value* added = values_.emplace_back(std::make_unique<Value>()).get();
  added->id_ = value_id_limit() - 1;
  added->type_ = std::move(type);
  return added;
}

Value* Graph::add_input(std::string name, TensorType type) {
  Value* input = inputs_.emplace_back(add_value(std::move(type)));
  input->name = std::move(name);
  return input;
}

Value* Graph::add_constant(Tensor tensor, std::string name) {
  ensure(tensor.defined(), "a constant has a tensor");
  Value* constant = add_value({tensor.dtype(), to_shape(tensor.dims())});
  constant->name = std::move(name);
  constant->constant_ = std::move(tensor);
  return constant;
}

Node* Graph::add_node(Op op, Values inputs, Node* before) {
  for (const Value* input : inputs) ensure(input != nullptr, "an operand is not null");
  Inference inference(op.name(), inputs, next_symbol_);
  const TensorTypes results = op.infer(inference);
  for (const Requirement& needed : inference.requirements()) {
    const auto same = [&](const Requirement& known) {
      return known.equal == needed.equal && known.left == needed.left && known.right == needed.right;
    };
    if (std::none_of(requirements.begin(), requirements.end(), same)) requirements.push_back(needed);
  }
  return add_typed_node(std::move(op), std::move(inputs), results, before);
}

Node* Graph::add_typed_node(Op op, Values inputs, const TensorTypes& results, Node* before) {
  for (const Value* input : inputs) {
    ensure(input != nullptr && input->id() < value_id_limit() && value(input->id()) == input,
           "an operand belongs to its node's graph");
  }
  const auto position = nodes_.emplace(before != nullptr ? before->position_ : nodes_.end(), std::move(op));
  Node* node = &*position;
  node->position_ = position;
  node->id_ = next_node_id_++;
  node->inputs_.resize(inputs.size());
  node->use_slots_.resize(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) link(node, static_cast<int>(i), inputs[i]);
  for (const TensorType& type : results) node->outputs_.emplace_back(add_value(type))->producer_ = node;
  return node;
}

void Graph::add_output(std::string name, Value* value) {
  outputs_.push_back(value);
  output_names_.push_back(std::move(name));
  ++value->output_count_;
}

void Graph::link(Node* node, int operand, Value* value) {
  node->inputs_.at(operand) = value;
  node->use_slots_[operand] = static_cast<int>(value->uses_.size());
  value->uses_.push_back({node, operand});
}

void Graph::unlink(Node* node, int operand) {
  std::vector<Use>& uses = node->input(operand)->uses_;
  const int slot = node->use_slots_[operand];
  const Use moved = uses.back();
  uses[slot] = moved;
  moved.node->use_slots_[moved.operand] = slot;
  uses.pop_back();
}

void Graph::set_input(Node* node, int operand, Value* value) {
  unlink(node, operand);
  link(node, operand, value);
}

void Graph::replace_uses(Value* old_value, Value* new_value) {
  if (old_value == new_value) return;
  if (old_value->type() != new_value->type()) {
    throw error(ErrorCode::kInternal, "internal error: '{}' is {}, and cannot be replaced by {}", old_value->name,
                old_value->type(), new_value->type());
  }
  for (const Use& use : std::exchange(old_value->uses_, {})) link(use.node, use.operand, new_value);
  if (!old_value->is_graph_output()) return;
  std::replace(outputs_.begin(), outputs_.end(), old_value, new_value);
  new_value->output_count_ += std::exchange(old_value->output_count_, 0);
}

void Graph::erase(Node* node) {
  ensure(std::none_of(node->outputs_.begin(), node->outputs_.end(), is_used), "an erased node's results are unused");
  for (std::size_t i = 0; i < node->inputs_.size(); ++i) unlink(node, static_cast<int>(i));
  for (Value* result : node->outputs_) result->producer_ = nullptr;
  nodes_.erase(node->position_);
}

void Graph::remove_dead() {
  const std::multimap<const Node*, std::string> introduced = introduced_symbols(*this);
  SymbolNames needed;
  for (auto after = nodes_.end(); after != nodes_.begin();) {
    Node& node = *std::prev(after);
    const auto [first, last] = introduced.equal_range(&node);
    if (std::any_of(node.outputs_.begin(), node.outputs_.end(), is_used) ||
        std::any_of(first, last, [&](const auto& entry) { return needed.contains(entry.second); })) {
      if (!introduced.empty()) note_symbols(node, needed);
      --after;
    } else {
      erase(&node);
    }
  }
  for (const std::unique_ptr<Value>& held : values_) {
    if (held->constant_.defined() && !is_used(held.get())) held->constant_ = {};
  }
}

}  // namespace ingot
