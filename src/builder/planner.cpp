#include "builder/planner.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/build_control.h"
#include "base/host_budget.h"
#include "builder/partition.h"

namespace ingot {
namespace {

// A target that names its failures one at a time would otherwise be compiled once for each node.
constexpr int kRoundsOfSingleRefusals = 16;

// What the user asked for, cancelled or gave too little memory for is no failure of the target.
bool is_fault_of_target(const std::exception& fault) {
  if (dynamic_cast<const OverHostBudget*>(&fault) != nullptr) return false;
  const auto* ours = dynamic_cast<const Error*>(&fault);
  return ours == nullptr || (ours->code() != ErrorCode::kCancelled && ours->code() != ErrorCode::kInvalidArgument);
}

class Planner {
 public:
  Planner(const Graph& graph, const TargetChain& chain, const BuildOptions& options)
      : placement_(graph, chain), options_(options), deadline_(options.time_limit_seconds) {}

  TargetPlan plan() {
    for (;; ++round_) {
      if (!options_.fallback) refuse_fallback(placement_.moved());
      Partition cut = partition(placement_);
      if (!passes_review(cut)) continue;
      bool complete = true;
      for (const Part& part : cut.parts) complete &= compile(part, cut.slots);
      if (!complete) continue;

      TargetPlan result{placement_.chain().front()->name(), std::move(cut.slots), {}, placement_.moved()};
      for (const Part& part : cut.parts) {
        result.stages.push_back({std::move(compiled_.at(identity(part))), part.input_slots, part.output_slots});
      }
      return result;
    }
  }

 private:
  // A part that is the same after other nodes have moved is not compiled again.
  static std::vector<int> identity(const Part& part) {
    std::vector<int> key{part.target, static_cast<int>(part.nodes.size())};
    for (const Node* node : part.nodes) key.push_back(node->id());
    for (const Value* output : part.outputs) key.push_back(output->id());
    return key;
  }

  bool passes_review(const Partition& cut) {
    std::vector<Piece> pieces;
    for (const Part& part : cut.parts) {
      if (part.target == 0) pieces.push_back({part.nodes, part.inputs, part.outputs});
    }
    std::map<const Node*, std::string> reasons;
    for (Objection& objection : placement_.chain().front()->review(pieces, options_.fallback)) {
      reasons.emplace(objection.node, std::move(objection.reason));
    }
    for (const Piece& piece : pieces) {
      const auto first = std::ranges::find_if(piece.nodes, [&](const Node* node) { return reasons.contains(node); });
      for (const Node* node : piece.nodes) {
        if (reasons.contains(node)) {
          placement_.move_on(*node, reasons.at(node));
        } else if (first != piece.nodes.end() && round_ >= kRoundsOfSingleRefusals) {
          placement_.move_on(*node, formatted("its piece also holds {}: {}", describe(**first), reasons.at(*first)));
        }
      }
    }
    return reasons.empty();
  }

  // Returns false if nodes moved instead.
  bool compile(const Part& part, const std::vector<Slot>& slots) {
    if (compiled_.contains(identity(part))) return true;
    const Target& target = *placement_.chain()[part.target];
    options_.time_limit_seconds = deadline_.seconds_left();
    try {
      CompiledStage stage = target.compile(extract(placement_.graph(), part, slots), options_);
      compiled_.emplace(identity(part), std::move(stage));
      return true;
    } catch (const std::exception& fault) {
      if (&target == placement_.chain().back().get() || !is_fault_of_target(fault)) throw;
      const auto* ours = dynamic_cast<const Error*>(&fault);
      const std::string reason = ours != nullptr ? ours->message() : formatted("internal error: {}", fault.what());
      for (const Node* node : to_blame(part, dynamic_cast<const NodesRefused*>(&fault))) {
        placement_.move_on(*node, reason);
      }
      return false;
    }
  }

  std::vector<const Node*> to_blame(const Part& part, const NodesRefused* refusal) const {
    if (refusal == nullptr || round_ >= kRoundsOfSingleRefusals) return part.nodes;
    const std::set<std::string> origins(refusal->origins.begin(), refusal->origins.end());
    std::vector<const Node*> named;
    for (const Node* node : part.nodes) {
      if (std::ranges::any_of(node->origins, [&](const std::string& name) { return origins.contains(name); })) {
        named.push_back(node);
      }
    }
    return named.empty() ? part.nodes : named;
  }

  Placement placement_;
  BuildOptions options_;
  Deadline deadline_;
  int round_ = 0;
  std::map<std::vector<int>, CompiledStage> compiled_;
};

}  // namespace

TargetPlan plan_graph(const Graph& graph, const TargetChain& chain, const BuildOptions& options) {
  return Planner(graph, chain, options).plan();
}

}  // namespace ingot
