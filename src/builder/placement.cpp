#include "builder/placement.h"

#include <map>

#include "base/log.h"
#include "graph/ops/dynamic.h"

namespace ingot {

Placement::Placement(const Graph& graph, const TargetChain& chain)
    : graph_(graph), chain_(chain), places_(graph.node_id_limit()) {
  for (const Node& node : graph.nodes()) settle(node);
}

void Placement::settle(const Node& node) {
  Place& place = places_[node.id()];
  for (; place.target < std::ssize(chain_); ++place.target) {
    const auto refusal = chain_[place.target]->refusal(node);
    if (!refusal) return;
    if (place.reason.empty()) place.reason = *refusal;
  }
  throw error(ErrorCode::kUnsupported, "no target can run {}: {}", describe(node), place.reason);
}

void Placement::move_on(const Node& node, const std::string& reason) {
  Place& place = places_[node.id()];
  if (place.reason.empty()) place.reason = reason;
  ++place.target;
  settle(node);
}

std::vector<MovedNode> Placement::moved() const {
  std::vector<MovedNode> moved;
  for (const Node& node : graph_.nodes()) {
    const Place& place = places_[node.id()];
    // Whatever runs a model, it is the host that reads an extent and sizes the next launches by it.
    if (place.target == 0 || node.as<ReadExtents>() != nullptr) continue;
    const std::string name =
        node.origins.empty() && !node.outputs().empty() ? node.output()->name : join(node.origins, " + ");
    moved.push_back(
        {name, std::string(node.op().name()), chain_.front()->name(), chain_[place.target]->name(), place.reason});
  }
  return moved;
}

void refuse_fallback(std::vector<MovedNode> moved) {
  std::erase_if(moved, [](const MovedNode& node) { return node.reason == kMovedOnRequest; });
  if (moved.empty()) return;
  std::string list;
  for (const MovedNode& node : moved) list += formatted("\n    {} '{}': {}", node.op, node.name, node.reason);
  throw error(ErrorCode::kUnsupported, "fallback is off, and {} cannot run {} node{}:{}", moved.front().from,
              moved.size(), moved.size() == 1 ? "" : "s", list)
      .hint(formatted("allow fallback, and they run on {}", moved.front().to));
}

void log_moved(std::vector<MovedNode> moved) {
  std::erase_if(moved, [](const MovedNode& node) { return node.reason == kMovedOnRequest; });
  if (moved.empty()) return;
  constexpr std::size_t kLinesShown = 8;
  std::vector<std::pair<const MovedNode*, int>> groups;  // The first node, and how many others share its fate.
  std::map<std::string, std::size_t> group_of;
  for (const MovedNode& node : moved) {
    log_verbose("{} '{}' moves from {} to {}: {}", node.op, node.name, node.from, node.to, node.reason);
    const auto [entry, added] = group_of.try_emplace(node.to + node.reason, groups.size());
    if (added) groups.emplace_back(&node, -1);
    ++groups[entry->second].second;
  }
  std::string lines;
  for (std::size_t i = 0; i < std::min(groups.size(), kLinesShown); ++i) {
    const auto& [node, others] = groups[i];
    lines += formatted("\n  {} '{}'{} on {}: {}", node->op, node->name,
                       others > 0 ? formatted(" and {} more", others) : "", node->to, node->reason);
  }
  if (groups.size() > kLinesShown) lines += "\n  'ingot inspect' lists the rest";
  log_warning("{} {} not run on {}:{}", moved.size(), moved.size() == 1 ? "node does" : "nodes do", moved.front().from,
              lines);
}

}  // namespace ingot
