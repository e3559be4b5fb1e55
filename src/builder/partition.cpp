#include "builder/partition.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "builder/graph_copy.h"
#include "engine/symbols.h"

namespace ingot {
namespace {

// Dependencies that are no edges of the graph: a node may use a size that another finds, without reading its result.
struct SizeDependencies {
  std::vector<std::vector<const Node*>> finders_of;  // By node id, like the next.
  std::vector<bool> finds_sizes;
};

SizeDependencies find_size_dependencies(const Graph& graph) {
  SizeDependencies result{std::vector<std::vector<const Node*>>(graph.node_id_limit()),
                          std::vector<bool>(graph.node_id_limit())};
  const SymbolNames given = input_symbols(graph);
  std::map<std::string, const Node*> finders;
  for (const Node& node : graph.nodes()) {
    for (const std::string& name : finders.empty() ? SymbolNames() : symbols_of(node)) {
      if (const auto found = finders.find(name); found != finders.end()) {
        result.finders_of[node.id()].push_back(found->second);
      }
    }
    SymbolNames made;
    for (const Value* output : node.outputs()) add_symbols(output->shape(), made);
    for (const std::string& name : made) {
      if (!given.contains(name) && finders.emplace(name, &node).second) result.finds_sizes[node.id()] = true;
    }
  }
  return result;
}

bool interprets(const Placement& placement, int target) { return placement.chain()[target]->name() == "reference"; }

// The targets take turns, and each node runs at the first turn of its target at which its operands are ready.
std::vector<Part> schedule_in_turns(const Placement& placement, const SizeDependencies& sizes,
                                    const std::vector<int>& turn_of_target) {
  const int period = static_cast<int>(turn_of_target.size());
  std::vector<int> turns(placement.graph().node_id_limit());
  std::vector<Part> parts;
  for (const Node& node : placement.graph().nodes()) {
    int turn = 0;
    for (const Value* input : node.inputs()) {
      if (input->producer() != nullptr) turn = std::max(turn, turns[input->producer()->id()]);
    }
    for (const Node* finder : sizes.finders_of[node.id()]) {
      turn = std::max(turn, turns[finder->id()] + (interprets(placement, placement.target_of(*finder)) ? 0 : 1));
    }
    const int target = placement.target_of(node);
    while (turn % period != turn_of_target[target]) ++turn;
    turns[node.id()] = turn;
    if (turn >= std::ssize(parts)) parts.resize(turn + 1);
    parts[turn].target = target;
    parts[turn].nodes.push_back(&node);
    parts[turn].finds_sizes |= sizes.finds_sizes[node.id()];
  }
  std::erase_if(parts, [](const Part& part) { return part.nodes.empty(); });
  return parts;
}

// A chain is a few targets long, so every order of turns can be tried.
std::vector<Part> fewest_parts(const Placement& placement, const SizeDependencies& sizes) {
  std::vector<int> turn_of_target(placement.chain().size());
  std::iota(turn_of_target.begin(), turn_of_target.end(), 0);
  std::vector<Part> best = schedule_in_turns(placement, sizes, turn_of_target);
  while (best.size() > 1 && std::next_permutation(turn_of_target.begin(), turn_of_target.end())) {
    std::vector<Part> parts = schedule_in_turns(placement, sizes, turn_of_target);
    if (parts.size() < best.size()) best = std::move(parts);
  }
  if (best.empty()) best.push_back({static_cast<int>(placement.chain().size()) - 1});
  return best;
}

// Gives a slot to every tensor that crosses the border of a part.
class BorderFinder {
 public:
  BorderFinder(const Graph& graph, Partition& partition)
      : partition_(partition), part_of_(graph.node_id_limit()), slot_of_(graph.value_id_limit(), -1) {
    for (std::size_t i = 0; i < partition.parts.size(); ++i) {
      for (const Node* node : partition.parts[i].nodes) part_of_[node->id()] = i;
    }
    for (const Value* input : graph.inputs()) slot_of_[input->id()] = add_slot(input->name, *input);
    for (std::size_t i = 0; i < graph.outputs().size(); ++i) write(*graph.outputs()[i], graph.output_names()[i]);
  }

  void connect_reads() {
    std::vector<std::size_t> last_reader(slot_of_.size(), partition_.parts.size());
    for (std::size_t index = 0; index < partition_.parts.size(); ++index) {
      Part& part = partition_.parts[index];
      const auto read = [&](const Value* value) {
        const bool local = value->producer() != nullptr && part_of_[value->producer()->id()] == index;
        if (local || value->constant() != nullptr || last_reader[value->id()] == index) return;
        last_reader[value->id()] = index;
        part.inputs.push_back(value);
        part.input_slots.push_back(slot_for(*value));
      };
      for (const Node* node : part.nodes) std::ranges::for_each(node->inputs(), read);
      std::ranges::for_each(part.outputs, read);
    }
  }

  int slot_for(const Value& value) {
    if (slot_of_[value.id()] < 0) write(value, value.name);
    return slot_of_[value.id()];
  }

 private:
  int add_slot(const std::string& name, const Value& value) {
    partition_.slots.push_back({name, value.type()});
    return static_cast<int>(partition_.slots.size()) - 1;
  }

  // An output that is an input or a constant is copied by the first part.
  void write(const Value& value, const std::string& name) {
    Part& part = partition_.parts[value.producer() != nullptr ? part_of_[value.producer()->id()] : 0];
    part.outputs.push_back(&value);
    part.output_slots.push_back(add_slot(name, value));
    if (slot_of_[value.id()] < 0) slot_of_[value.id()] = part.output_slots.back();
  }

  Partition& partition_;
  std::vector<std::size_t> part_of_;
  std::vector<int> slot_of_;
};

}  // namespace

Partition partition(const Placement& placement) {
  const Graph& graph = placement.graph();
  const SizeDependencies sizes = find_size_dependencies(graph);
  Partition result{fewest_parts(placement, sizes)};
  BorderFinder borders(graph, result);
  borders.connect_reads();
  // A compiled stage shows a size only through a result that has it, even one that nothing reads.
  for (const Node& node : graph.nodes()) {
    if (!sizes.finds_sizes[node.id()] || interprets(placement, placement.target_of(node))) continue;
    for (const Value* output : node.outputs()) borders.slot_for(*output);
  }
  return result;
}

Graph extract(const Graph& graph, const Part& part, const std::vector<Slot>& slots) {
  GraphCopy copy;
  for (const Value* input : part.inputs) copy.add_input(*input);
  for (const Node* node : part.nodes) copy.add(*node);
  Graph& piece = copy.graph();
  for (std::size_t i = 0; i < part.outputs.size(); ++i) {
    piece.add_output(slots[part.output_slots[i]].name, copy.of(*part.outputs[i]));
  }
  // The runtime checks them between stages, which is too late for a stage that finds a size and goes on to use it.
  if (part.finds_sizes) piece.requirements = graph.requirements;
  return std::move(piece);
}

}  // namespace ingot
