#include "passes/fusion.h"

#include <algorithm>
#include <deque>
#include <tuple>
#include <utility>

#include "graph/ops/movement.h"
#include "graph/ops/pointwise.h"
#include "graph/ops/reduce.h"
#include "graph/ops/sources.h"
#include "passes/match.h"

namespace ingot {
namespace {

using Kind = Fusion::Kind;

// These bound a kernel's registers and arguments, and they keep every step below constant in time.
constexpr std::size_t kMaxNodes = 64;
constexpr std::size_t kMaxInputs = 24;
// The work, in additions, that a kernel may repeat for each element rather than read from memory.
constexpr int kMaxRepeatedCost = 32;

bool runs_as_view(const Node& node) { return passes::is_view(node) || node.as<Concat>() != nullptr; }

bool runs_pointwise(const Node& node) {
  if (const auto* extents = node.as<ExtentValues>()) return extents->values.size() == 1;
  return node.as<Pointwise>() != nullptr || node.as<Cast>() != nullptr || node.as<Iota>() != nullptr;
}

const std::vector<int>* axes_reduced_by(const Node& node) {
  if (const auto* reduce = node.as<Reduce>()) return &reduce->axes;
  if (const auto* statistics = node.as<Statistics>()) return &statistics->axes;
  return nullptr;
}

int cost_in_additions(const Node& node) {
  const auto* pointwise = node.as<Pointwise>();
  if (pointwise == nullptr) return 1;
  const Fn fn = pointwise->fn;
  const bool special = (fn >= Fn::kSqrt && fn <= Fn::kGeluTanh && fn != Fn::kRelu) || fn == Fn::kDiv ||
                       fn == Fn::kPow || fn == Fn::kMod || fn == Fn::kFmod;
  return special ? 8 : 1;
}

template <class Items, class Item>
bool lists(const Items& items, const Item& item) {
  return std::find(items.begin(), items.end(), item) != items.end();
}

/// A fusion in the making. Each group reads only from groups at earlier positions.
struct Group {
  Fusion fusion;  // Without its inputs and outputs, which follow from its nodes.
  int position = 0;
  int depth = 0;         // Kernels on the longest path that ends here.
  bool is_read = false;  // By another group. Until then it can be put off to any later position.
  bool takes_stores = false;
  bool holds_rows = false;
  Shape reduced_shape;
  int repeated_cost = 0;
};

struct Placement {
  Group* group = nullptr;
  int order = 0;
  bool follows_reduction = false;  // Depends on a reduced result of its own group.
  bool is_load = false;            // The anchor of its group depends on it.
};

/// Sweeps once to grow groups forwards, and once backwards to move work to where it is used.
class FusionPlanner {
 public:
  FusionPlanner(Graph& graph, const FusionPolicy& policy)
      : policy_(policy), placements_(graph.node_id_limit()), last_listing_(graph.value_id_limit()) {
    int order = 0;
    for (Node& node : graph.nodes()) {
      at(node).order = order++;
      enter(node, choose_group(node));
    }
  }

  std::vector<Fusion> finish() {
    std::vector<Group*> ordered;
    for (Group& group : groups_) ordered.push_back(&group);
    std::sort(ordered.begin(), ordered.end(), [](const Group* a, const Group* b) { return a->position < b->position; });
    for (auto group = ordered.rbegin(); group != ordered.rend(); ++group) {
      if (!merge_into_consumer(**group)) hand_over_spare_outputs(**group);
    }
    std::vector<Fusion> fusions;
    for (Group* group : ordered) {
      if (!group->fusion.nodes.empty()) fusions.push_back(completed(*group));
    }
    return fusions;
  }

 private:
  Placement& at(const Node& node) { return placements_[node.id()]; }
  Group* group_of(const Value* value) { return value->producer() != nullptr ? at(*value->producer()).group : nullptr; }

  /// What `group` would read from memory with `extra` among its nodes.
  Values inputs_of(const Group& group, const std::vector<Node*>& extra = {}) {
    Values inputs;
    ++listing_;
    for (const std::vector<Node*>* nodes : {&group.fusion.nodes, &extra}) {
      for (const Node* node : *nodes) {
        for (Value* input : node->inputs()) {
          const bool inside = group_of(input) == &group || lists(extra, input->producer());
          if (!inside && std::exchange(last_listing_[input->id()], listing_) != listing_) inputs.push_back(input);
        }
      }
    }
    return inputs;
  }

  bool has_room(const Group& group, const std::vector<Node*>& extra) {
    return group.fusion.nodes.size() + extra.size() <= kMaxNodes && inputs_of(group, extra).size() <= kMaxInputs;
  }

  bool reads_reduced_result(const Node& node, const Group& group) {
    return std::any_of(node.inputs().begin(), node.inputs().end(), [&](const Value* input) {
      return group_of(input) == &group && at(*input->producer()).follows_reduction;
    });
  }

  Group& open(Kind kind, Shape shape) {
    Group& group = groups_.emplace_back();
    group.fusion.kind = kind;
    group.fusion.shape = std::move(shape);
    group.position = next_position_++;
    return group;
  }

  Group& choose_group(Node& node) {
    if (runs_pointwise(node)) return group_for_pointwise(node);
    if (const std::vector<int>* axes = axes_reduced_by(node)) return group_for_reduction(node, *axes);
    const bool view = runs_as_view(node);
    Group& group =
        open(view ? Kind::kView : Kind::kAnchored, node.outputs().empty() ? Shape{} : node.output()->shape());
    group.fusion.anchor = &node;
    group.takes_stores = !view && node.outputs().size() == 1 && policy_.fuses_stores && policy_.fuses_stores(node);
    return group;
  }

  bool accepts_pointwise(const Group& group, Node& node) {
    const Shape& shape = node.output()->shape();
    bool fits = shape == group.fusion.shape;
    if (group.fusion.kind == Kind::kReduction) {
      fits = (fits && (group.holds_rows || !reads_reduced_result(node, group))) || shape == group.reduced_shape;
    } else if (group.fusion.kind != Kind::kPointwise) {
      fits = fits && group.takes_stores;
    }
    return fits && has_room(group, {&node});
  }

  // No cycle can form if the node joins the latest of its operands' groups, or one that can be made the latest.
  Group& group_for_pointwise(Node& node) {
    int latest = -1;
    for (const Value* input : node.inputs()) {
      if (const Group* group = group_of(input)) latest = std::max(latest, group->position);
    }
    // A pointwise group can still be merged afterwards. Joining the deepest lets a shortcut run beside its main path.
    const auto merit = [](const Group* group) {
      return std::tuple{group->fusion.kind != Kind::kPointwise, group->depth, group->position};
    };
    Group* best = nullptr;
    for (const Value* input : node.inputs()) {
      Group* group = group_of(input);
      if (group == nullptr || (group->position != latest && group->is_read)) continue;
      if ((best == nullptr || merit(group) > merit(best)) && accepts_pointwise(*group, node)) best = group;
    }
    if (best == nullptr) return open(Kind::kPointwise, node.output()->shape());
    if (best->position != latest) best->position = next_position_++;
    return *best;
  }

  Group& group_for_reduction(Node& node, const std::vector<int>& axes) {
    const Shape& shape = node.input(0)->shape();
    const bool holds_rows = policy_.holds_rows && policy_.holds_rows(node);
    Group* group = group_of(node.input(0));
    const bool fits = group != nullptr && group->fusion.shape == shape && group->fusion.nodes.size() < kMaxNodes;
    if (fits && holds_rows && group->holds_rows && group->fusion.axes == axes) return *group;
    if (!fits || group->fusion.kind != Kind::kPointwise) group = &open(Kind::kReduction, shape);
    group->fusion.kind = Kind::kReduction;
    group->fusion.axes = axes;
    group->holds_rows = holds_rows;
    group->reduced_shape = node.output()->shape();
    return *group;
  }

  void enter(Node& node, Group& group) {
    at(node).follows_reduction = axes_reduced_by(node) != nullptr || reads_reduced_result(node, group);
    at(node).group = &group;
    group.fusion.nodes.push_back(&node);
    const int own_kernels = group.fusion.kind == Kind::kView ? 0 : 1;
    group.depth = std::max(group.depth, own_kernels);
    for (const Value* input : node.inputs()) {
      Group* source = group_of(input);
      if (source == nullptr || source == &group) continue;
      source->is_read = true;
      group.depth = std::max(group.depth, source->depth + own_kernels);
    }
  }

  bool is_stored(const Value* value) {
    const Group* home = group_of(value);
    return value->is_graph_output() || std::any_of(value->uses().begin(), value->uses().end(),
                                                   [&](const Use& use) { return at(*use.node).group != home; });
  }

  /// The one other group that uses the results of `nodes`, and how.
  struct Consumer {
    Group* group = nullptr;
    bool in_loads = false;
    bool in_stores = false;
  };

  Consumer sole_consumer(const std::vector<Node*>& nodes) {
    Consumer consumer;
    for (const Node* node : nodes) {
      if (node->output()->is_graph_output() || node->output()->uses().empty()) return {};
      for (const Use& use : node->output()->uses()) {
        if (lists(nodes, use.node)) continue;
        const Placement& user = at(*use.node);
        if (user.group == at(*node).group || (consumer.group != nullptr && consumer.group != user.group)) return {};
        consumer.group = user.group;
        const bool by_anchor = use.node == user.group->fusion.anchor;
        if (user.group->fusion.kind == Kind::kView) return {};
        if (by_anchor && !(policy_.fuses_loads && policy_.fuses_loads(*use.node, use.operand))) return {};
        (by_anchor || user.is_load ? consumer.in_loads : consumer.in_stores) = true;
      }
    }
    return consumer;
  }

  void transfer(const std::vector<Node*>& nodes, Group& from, Group& to, bool as_loads) {
    for (Node* node : nodes) {
      at(*node).group = &to;
      at(*node).is_load = as_loads;
      to.fusion.nodes.push_back(node);
    }
    std::erase_if(from.fusion.nodes, [&](const Node* node) { return at(*node).group != &from; });
  }

  bool merge_into_consumer(Group& group) {
    if (group.fusion.kind != Kind::kPointwise) return false;
    const Consumer consumer = sole_consumer(group.fusion.nodes);
    if (consumer.group == nullptr || (consumer.in_loads && consumer.in_stores)) return false;
    Group& host = *consumer.group;
    const bool same_shape = group.fusion.shape == host.fusion.shape;
    if (host.fusion.kind == Kind::kAnchored && consumer.in_stores && !same_shape) return false;
    int repeated_cost = host.repeated_cost;
    if (consumer.in_loads || element_count(group.fusion.shape) != element_count(host.fusion.shape)) {
      for (const Node* node : group.fusion.nodes) repeated_cost += cost_in_additions(*node);
    }
    if (repeated_cost > kMaxRepeatedCost || !has_room(host, group.fusion.nodes)) return false;
    host.repeated_cost = repeated_cost;
    transfer(group.fusion.nodes, group, host, consumer.in_loads);
    return true;
  }

  /// `last` and the nodes of its group that lead to it from values in memory. Empty unless they are all pointwise.
  std::vector<Node*> path_from_memory(Node* last) {
    std::vector<Node*> path{last};
    for (std::size_t next = 0; next < path.size(); ++next) {
      if (!runs_pointwise(*path[next])) return {};
      for (const Value* input : path[next]->inputs()) {
        if (group_of(input) != at(*last).group || lists(path, input->producer()) || is_stored(input)) continue;
        path.push_back(input->producer());
      }
    }
    return path;
  }

  // A group that writes x need not write f(x) as well, if the one reader of f(x) can work it out from x.
  void hand_over_spare_outputs(Group& group) {
    const std::vector<Node*> nodes = group.fusion.nodes;
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
      if (at(**node).group != &group || !runs_pointwise(**node) || !is_stored((*node)->output())) continue;
      const std::vector<Node*> path = path_from_memory(*node);
      Group* host = sole_consumer(path).group;
      if (host == nullptr || host->fusion.anchor != nullptr || host->fusion.shape != (*node)->output()->shape())
        continue;
      const auto large_inputs = [&](const std::vector<Node*>& extra) {
        const Values inputs = inputs_of(*host, extra);
        return std::count_if(inputs.begin(), inputs.end(),
                             [&](const Value* input) { return input->shape() == host->fusion.shape; });
      };
      if (has_room(*host, path) && large_inputs(path) <= large_inputs({})) transfer(path, group, *host, false);
    }
  }

  Fusion completed(Group& group) {
    std::vector<Node*>& nodes = group.fusion.nodes;
    std::sort(nodes.begin(), nodes.end(), [&](const Node* a, const Node* b) { return at(*a).order < at(*b).order; });
    group.fusion.inputs = inputs_of(group);
    for (const Node* node : nodes) {
      // An anchor writes all its results, wanted or not.
      const bool writes_unused = node == group.fusion.anchor || node->outputs().size() == 1;
      for (Value* output : node->outputs()) {
        if (is_stored(output) || (writes_unused && output->uses().empty())) group.fusion.outputs.push_back(output);
      }
    }
    return std::move(group.fusion);
  }

  const FusionPolicy& policy_;
  std::vector<Placement> placements_;
  std::vector<std::size_t> last_listing_;  // For each value, the call of `inputs_of` that last met it.
  std::size_t listing_ = 0;
  std::deque<Group> groups_;
  int next_position_ = 0;
};

}  // namespace

std::vector<Fusion> plan_fusions(Graph& graph, const FusionPolicy& policy) {
  return FusionPlanner(graph, policy).finish();
}

}  // namespace ingot
