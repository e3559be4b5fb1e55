#include "passes/rewriter.h"

#include <algorithm>
#include <iterator>
#include <unordered_set>

#include "base/log.h"
#include "graph/inference.h"
#include "passes/match.h"
#include "passes/rules.h"

namespace ingot::passes {
namespace {

using Origins = std::vector<std::string>;

/// Whether an extent of its results is decided by its data. Other nodes may need that extent without using a result.
bool may_bind_symbols(const Node& node) {
  if (is_elementwise(node) || is_view(node)) return false;
  for (const Value* output : node.outputs()) {
    for (const Extent& extent : output->shape()) {
      if (extent.as_symbol() != nullptr && fresh_symbol_number(*extent.as_symbol()) >= 0) return true;
    }
  }
  return false;
}

bool has_no_users(const Node& node) {
  return std::all_of(node.outputs().begin(), node.outputs().end(),
                     [](const Value* output) { return output->uses().empty() && !output->is_graph_output(); });
}

/// What an erased node leaves to the nodes that replace it.
struct Legacy {
  Op op;
  Origins origins;
};

/// Erases those of `candidates` that nothing uses, and then their producers likewise. The earliest comes first.
std::vector<Legacy> erase_unused(Graph& graph, std::vector<Node*> candidates) {
  std::vector<Legacy> legacies;
  std::unordered_set<const Node*> erased;
  while (!candidates.empty()) {
    Node* node = candidates.back();
    candidates.pop_back();
    if (node == nullptr || erased.contains(node) || !has_no_users(*node) || may_bind_symbols(*node)) continue;
    for (const Value* input : node->inputs()) candidates.push_back(input->producer());
    legacies.push_back({node->op(), std::move(node->origins)});
    erased.insert(node);
    graph.erase(node);
  }
  std::reverse(legacies.begin(), legacies.end());
  return legacies;
}

void append_origins(Origins& into, Origins from) {
  // Moving the shorter list keeps a long chain of edits linear. Short lists keep their order.
  if (from.size() > 16 && from.size() > into.size()) into.swap(from);
  into.insert(into.end(), std::make_move_iterator(from.begin()), std::make_move_iterator(from.end()));
}

/// An erased node lives on in an added node of its own kind, or else in the added node that does the most.
void hand_on_origins(std::vector<Legacy> legacies, const std::vector<Node*>& added, Node* last_resort) {
  const auto standing = [](const Node* node) { return is_view(*node) ? 0 : is_elementwise(*node) ? 1 : 2; };
  Node* main = nullptr;
  std::vector<Node*> heirs;
  for (Node* node : added) {
    const bool will_fold = std::all_of(node->inputs().begin(), node->inputs().end(), [&](const Value* input) {
      return input->constant() != nullptr ||
             (input->producer() != nullptr && input->producer()->id() >= added[0]->id() &&
              std::count(heirs.begin(), heirs.end(), input->producer()) == 0);
    });
    if (will_fold) continue;
    heirs.push_back(node);
    if (main == nullptr || standing(node) >= standing(main)) main = node;
  }
  if (main == nullptr) main = last_resort;
  if (main == nullptr) return;

  std::string any_origin;
  for (Legacy& legacy : legacies) {
    if (!legacy.origins.empty()) any_origin = legacy.origins.front();
    const auto kin = std::find_if(heirs.begin(), heirs.end(),
                                  [&](const Node* node) { return node->op().name() == legacy.op.name(); });
    append_origins((kin != heirs.end() ? *kin : main)->origins, std::move(legacy.origins));
  }
  for (Node* node : added) {
    if (node->origins.empty() && !any_origin.empty()) node->origins.push_back(any_origin);
  }
}

bool have_same_types(const Values& a, const Values& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](const Value* x, const Value* y) { return y != nullptr && x != y && x->type() == y->type(); });
}

}  // namespace

Rewriter::Position Rewriter::first_added(Position before, int first_id) const {
  while (before != graph_.nodes().begin() && std::prev(before)->id() >= first_id) --before;
  return before;
}

bool Rewriter::attempt(std::string_view rule, Position before, Values old_values, const Proposal& propose) {
  if (edits_ >= options_.edit_limit) return false;
  const int first_node_id = graph_.node_id_limit();
  const int first_value_id = graph_.value_id_limit();
  GraphBuilder build(graph_, &*before);
  Values new_values;
  try {
    new_values = propose(build);
  } catch (const Error& fault) {
    if (fault.code() == ErrorCode::kCancelled) throw;
    log_warning("{} stays as it is, because the rewrite '{}' failed: {}", describe(*before), rule, fault.message());
  }
  // Extents that are equal only by a requirement of the model may be spelled differently, and then the edit is dropped.
  const bool accepted = have_same_types(old_values, new_values);

  if (accepted) {
    for (std::size_t i = 0; i < old_values.size(); ++i) graph_.replace_uses(old_values[i], new_values[i]);
  }
  std::vector<Node*> added;
  for (Position next = before; next != graph_.nodes().begin() && std::prev(next)->id() >= first_node_id;) {
    Node& node = *std::prev(next);
    if (has_no_users(node)) {
      graph_.erase(&node);
    } else {
      added.insert(added.begin(), &node);
      --next;
    }
  }
  if (!accepted) return false;

  // Only a value with the same contents may bear a name of the model, since ranges and reports go by name.
  const std::string stem = old_values[0]->name.substr(0, old_values[0]->name.find(" ("));
  for (const Node* node : added) {
    for (Value* output : node->outputs()) output->name = formatted("{} ({})", stem, node->op().name());
  }
  std::vector<Node*> replaced;
  for (std::size_t i = 0; i < old_values.size(); ++i) {
    if (new_values[i]->id() >= first_value_id) new_values[i]->name = old_values[i]->name;
    replaced.push_back(old_values[i]->producer());
  }
  hand_on_origins(erase_unused(graph_, std::move(replaced)), added, new_values[0]->producer());
  ++edits_;
  if (options_.on_edit) options_.on_edit(edits_, rule);
  return true;
}

void Rewriter::sweep(const Rules& rules) {
  // Far above what the rules need. It ends the sweep even if two of them should undo each other.
  const std::size_t last_edit = edits_ + 100 * (graph_.nodes().size() + 10);
  for (Position position = graph_.nodes().begin(); position != graph_.nodes().end() && edits_ < last_edit;) {
    const Node& node = *position;
    const Position next = std::next(position);
    const int first_id = graph_.node_id_limit();
    bool edited = is_worth_folding(node) && attempt("fold_constants", position, node.outputs(),
                                                    [&](GraphBuilder& build) { return fold_constants(node, build); });
    for (auto rule = rules.begin(); !edited && node.outputs().size() == 1 && rule != rules.end(); ++rule) {
      edited = attempt(rule->name, position, node.outputs(), [&](GraphBuilder& build) {
        Value* proposed = rule->propose(node, build);
        return proposed != nullptr ? Values{proposed} : Values{};
      });
    }
    position = first_added(next, first_id);
  }
  graph_.remove_dead();
}

}  // namespace ingot::passes
