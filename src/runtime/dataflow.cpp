#include "ingot/dataflow.h"

#include <algorithm>
#include <set>

#include "base/typical.h"
#include "runtime/cpu/flow.h"
#include "runtime/cuda/flow.h"
#include "runtime/engine_state.h"
#include "runtime/reference_stage.h"

namespace ingot {
namespace {

std::uint64_t typical_bytes(const Shape& shape, DType dtype) { return element_count(shape).typical() * size_of(dtype); }

// The reference target has no arena: a buffer is any value that leaves its layer.
StageFlow trace_reference_flow(const reference::Plan& plan) {
  const Graph& graph = *plan.graph;
  StageFlow flow;
  for (int id = 0; id < graph.value_id_limit(); ++id) {
    const Value& value = *graph.value(id);
    const DType dtype = value.storage().dtype;
    flow.buffers.push_back({{value.name, dtype, typical_dims(value.shape()), typical_bytes(value.shape(), dtype)}});
  }
  for (int i = 0; i < std::ssize(graph.inputs()); ++i) flow.buffers[graph.inputs()[i]->id()].input = i;
  for (int i = 0; i < std::ssize(graph.outputs()); ++i) flow.buffers[graph.outputs()[i]->id()].output = i;

  std::vector<int> layers(graph.node_id_limit());
  std::size_t position = 0;
  for (const Node& node : graph.nodes()) layers[node.id()] = plan.layer_of_node.at(position++);
  for (const Node& node : graph.nodes()) {
    const int layer = layers[node.id()];
    const auto is_outside = [&](const Node* other) { return other == nullptr || layers[other->id()] != layer; };
    for (const Value* input : node.inputs()) {
      if (input->constant() == nullptr && is_outside(input->producer())) flow.accesses.push_back({layer, input->id()});
    }
    for (const Value* result : node.outputs()) {
      if (result->is_graph_output() || std::ranges::any_of(result->uses(), is_outside, &Use::node)) {
        flow.accesses.push_back({layer, result->id(), true});
      }
    }
  }
  return flow;
}

StageFlow trace_stage(const CompiledStage& stage) {
  if (runs_on_gpu(stage)) return cuda::trace_flow(from_datum<cuda::Plan>(stage.plan));
  if (stage.device == "cpu") return cpu::trace_flow(stage.plan);
  const auto plan = from_datum<reference::Plan>(stage.plan);
  if (!plan.graph) throw Error(ErrorCode::kInvalidEngine, "a reference stage has no graph");
  return trace_reference_flow(plan);
}

void add_once(std::vector<std::size_t>& items, std::size_t item) {
  if (std::ranges::find(items, item) == items.end()) items.push_back(item);
}

/// Joins the stages' flows at the slots between them.
class FlowJoiner {
 public:
  FlowJoiner(const TargetPlan& plan, const Graph& graph)
      : plan_(plan),
        input_count_(graph.inputs().size()),
        border_count_(input_count_ + graph.outputs().size()),
        slot_writers_(plan.slots.size()),
        slot_stages_(plan.slots.size()) {}

  Dataflow run() {
    for (const PlacedStage& stage : plan_.stages) add_stage(stage);
    return std::move(flow_);
  }

 private:
  struct Write {
    std::size_t layer;
    Stripe stripe;
  };

  void add_stage(const PlacedStage& placed) {
    const StageFlow stage = trace_stage(placed.compiled);
    const std::size_t first_layer = flow_.layers.size();
    flow_.layers.resize(first_layer + placed.compiled.layers.size());
    add_transfers(placed);

    std::vector<std::optional<std::size_t>> numbers(stage.buffers.size());
    std::vector<std::vector<Write>> writes(stage.buffers.size());
    for (const StageFlow::Access& access : stage.accesses) {
      const StageFlow::Buffer& buffer = stage.buffers.at(access.buffer);
      std::optional<std::size_t>& number = numbers[access.buffer];
      if (!number) {
        number = flow_.buffers.size();
        flow_.buffers.emplace_back(buffer.facts).stage = flow_.stages.size();
      }
      const std::size_t index = first_layer + access.layer;
      Dataflow::Layer& layer = flow_.layers.at(index);
      add_once(access.written ? layer.writes : layer.reads, *number);
      if (access.written) {
        writes[access.buffer].push_back({index, access.stripe});
        if (buffer.output >= 0) write_slot(index, placed.outputs.at(buffer.output));
        continue;
      }
      if (buffer.input >= 0) read_slot(layer, placed.inputs.at(buffer.input));
      for (const Write& write : writes[access.buffer]) {
        if (write.layer != index && write.stripe.meets(access.stripe)) add_once(layer.sources, write.layer);
      }
    }
    flow_.stages.push_back(stage.facts);
  }

  void add_transfers(const PlacedStage& placed) {
    for (const int slot : std::set(placed.inputs.begin(), placed.inputs.end())) {
      if (slot < static_cast<int>(input_count_)) continue;
      const TensorType& type = plan_.slots[slot].type;
      flow_.transfers.push_back(
          {plan_.slots[slot].name, typical_bytes(type.shape, type.dtype), slot_stages_[slot], flow_.stages.size()});
    }
    for (const int slot : placed.outputs) slot_stages_[slot] = flow_.stages.size();
  }

  void read_slot(Dataflow::Layer& layer, std::size_t slot) {
    if (slot < input_count_) add_once(layer.inputs, slot);
    for (const std::size_t writer : slot_writers_[slot]) add_once(layer.sources, writer);
  }

  void write_slot(std::size_t layer, std::size_t slot) {
    add_once(slot_writers_[slot], layer);
    if (slot < border_count_) add_once(flow_.layers[layer].outputs, slot - input_count_);
  }

  const TargetPlan& plan_;
  std::size_t input_count_;
  std::size_t border_count_;
  std::vector<std::vector<std::size_t>> slot_writers_;
  std::vector<std::size_t> slot_stages_;
  Dataflow flow_;
};

}  // namespace

Dataflow dataflow(const Engine& engine, const std::string& target) {
  const EngineContents& contents = *engine.state().contents;
  std::vector<const TargetPlan*> plans;
  Preparation& preparation = *engine.state().preparation;
  if (const std::lock_guard lock(preparation.mutex); preparation.plan) plans.push_back(preparation.plan->plan.get());
  for (const TargetPlan& plan : contents.plans) plans.push_back(&plan);

  std::set<std::string> targets;
  for (const TargetPlan* plan : plans) {
    if (plan->target == target) return FlowJoiner(*plan, *contents.graph).run();
    targets.insert(plan->target);
  }
  throw error(ErrorCode::kInvalidArgument, "the engine has no plan for '{}'", target)
      .hint(formatted("its plans are for {}", join(targets)));
}

}  // namespace ingot
