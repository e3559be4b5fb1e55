#include "targets/cpu/programs.h"

#include <algorithm>
#include <map>
#include <set>

#include "graph/ops/reduce.h"

namespace ingot::cpu {
namespace {

/// A result that an earlier pass of the same fusion has left in memory.
struct Leftover {
  Place place;
  Extent divisor = 1;
};
using Leftovers = std::map<const Value*, Leftover>;

class ProgramWriter {
 public:
  ProgramWriter(Planner& planner, const std::vector<Node*>& nodes, const Leftovers& leftovers, Shape shape, Order order)
      : planner_(planner), nodes_(nodes), leftovers_(leftovers), shape_(std::move(shape)), order_(std::move(order)) {}

  void begin_with(const Value* anchor) { results_[anchor] = emit({Instruction::Kind::kAnchor}); }
  bool has_computed(const Value* value) const { return results_.contains(value); }

  int compute(const Value* value) {
    if (const auto known = results_.find(value); known != results_.end()) return known->second;
    const int result = work_out(value);
    return results_[value] = result;
  }

  int round(int operand, const Storage& storage) {
    return emit({.kind = Instruction::Kind::kRound, .operands = {operand}, .storage = storage});
  }

  void store(int operand, const Place& place, Combine combine = Combine::kReplace) {
    emit({.kind = Instruction::Kind::kStore, .operands = {operand}, .view = spread(place), .combine = combine});
  }

  Place store_output(const Value* value) {
    int result = compute(value);
    Place place = planner_.allot(value, order_);
    const bool is_int8 = value->narrowed && value->narrowed->dtype == DType::kInt8 && !value->is_graph_output();
    if (is_int8 && place.scale == 0) result = round(result, *value->narrowed);
    if (is_int8) planner_.rounded_values.insert(value);
    store(result, place);
    return place;
  }

  void complete(Step& step) {
    for (const int axis : order_) step.shape.push_back(shape_[axis]);
    step.program = std::move(program_);
  }

  void add_as_step() {
    Step step{Step::Kind::kMap};
    complete(step);
    planner_.add(std::move(step));
  }

 private:
  int emit(Instruction instruction) {
    program_.push_back(std::move(instruction));
    return static_cast<int>(program_.size()) - 1;
  }
  int apply(Fn fn, std::vector<int> operands) { return emit({Instruction::Kind::kApply, std::move(operands), fn}); }
  int count(const Extent& extent) { return emit({.kind = Instruction::Kind::kCount, .count = extent}); }
  int load(const Place& place) { return emit({.kind = Instruction::Kind::kLoad, .view = spread(place)}); }
  View spread(const Place& place) const { return place.with(place.layout.expanded(shape_)).view(order_); }

  int work_out(const Value* value) {
    if (const auto leftover = leftovers_.find(value); leftover != leftovers_.end()) {
      const int loaded = load(leftover->second.place);
      return leftover->second.divisor == 1 ? loaded : apply(Fn::kDiv, {loaded, count(leftover->second.divisor)});
    }
    const Node* node = value->producer();
    if (std::ranges::find(nodes_, node) == nodes_.end()) return load(planner_.strided(value));

    std::vector<int> operands;
    for (const Value* input : node->inputs()) operands.push_back(compute(input));
    if (const auto* pointwise = node->as<Pointwise>()) return apply(pointwise->fn, std::move(operands));
    if (value->dtype() == DType::kFloat32) return operands[0];
    if (value->dtype() != DType::kBool) return round(operands[0], {value->dtype()});
    return apply(Fn::kNot, {apply(Fn::kEqual, {operands[0], count(0)})});
  }

  Planner& planner_;
  const std::vector<Node*>& nodes_;
  const Leftovers& leftovers_;
  Shape shape_;
  Order order_;
  std::vector<Instruction> program_;
  std::map<const Value*, int> results_;
};

/// That of an operand of the full shape, and of one that a convolution has laid out if there is a choice.
Order natural_order(Planner& planner, const Fusion& fusion) {
  const int rank = static_cast<int>(fusion.shape.size());
  Order order = axis_range(0, rank);
  for (const Value* input : fusion.inputs) {
    if (input->shape() != fusion.shape || input->constant() != nullptr || rank == 0) continue;
    Order candidate = planner.find(input).layout.order();
    if (candidate.back() != rank - 1) return candidate;
    order = candidate;
  }
  return order;
}

Combine combine_of(Reduce::Kind kind) {
  if (kind == Reduce::Kind::kMax) return Combine::kMax;
  if (kind == Reduce::Kind::kMin) return Combine::kMin;
  return kind == Reduce::Kind::kProduct ? Combine::kProduct : Combine::kSum;
}

class Passes {
 public:
  Passes(Planner& planner, const Fusion& fusion)
      : planner_(planner), fusion_(fusion), order_(natural_order(planner, fusion)), unwritten_(fusion.outputs) {}

  void write() {
    for (const Node* node : fusion_.nodes) {
      if (const auto* reduce = node->as<Reduce>()) write_reduction(*node, *reduce);
    }
    while (!unwritten_.empty()) {
      const Shape shape = unwritten_.front()->shape();
      const auto fits = [&](const Value* output) { return output->shape() == shape; };
      for (const Value* output : unwritten_) {
        if (fits(output)) settle_reduced(output, shape);
      }
      ProgramWriter writer = writer_for(shape);
      store_outputs(writer, fits);
      writer.add_as_step();
    }
  }

 private:
  ProgramWriter writer_for(const Shape& shape) { return {planner_, fusion_.nodes, leftovers_, shape, order_}; }

  template <class Wanted>
  void store_outputs(ProgramWriter& writer, const Wanted& wanted) {
    std::erase_if(unwritten_, [&](const Value* output) {
      if (!wanted(output)) return false;
      const Place place = writer.store_output(output);
      if (!output->narrowed || output->narrowed->dtype != DType::kInt8) leftovers_[output] = {place};
      return true;
    });
  }

  void write_reduction(const Node& node, const Reduce& reduce) {
    settle_reduced(node.input(0), fusion_.shape);
    ProgramWriter writer = writer_for(fusion_.shape);
    const int operand = writer.compute(node.input(0));
    store_outputs(writer,
                  [&](const Value* output) { return output->shape() == fusion_.shape && writer.has_computed(output); });
    Leftover folded{planner_.temporary(node.output()->name, node.output()->shape(), order_)};
    writer.store(operand, folded.place, combine_of(reduce.kind));
    writer.add_as_step();
    for (const int axis : reduce.axes) folded.divisor *= reduce.kind == Reduce::Kind::kMean ? fusion_.shape[axis] : 1;
    leftovers_[node.output()] = folded;
    reduced_shape_ = node.output()->shape();
  }

  /// What `root` needs of the reduced shape is worked out once for each row, not once for each element.
  void settle_reduced(const Value* root, const Shape& shape) {
    if (!reduced_shape_ || shape == *reduced_shape_) return;
    std::set<const Value*> seen{root};
    for (std::vector<const Value*> open{root}; !open.empty();) {
      const Value* value = open.back();
      open.pop_back();
      const auto leftover = leftovers_.find(value);
      if (leftover != leftovers_.end() && leftover->second.divisor == 1) continue;
      if (std::ranges::find(fusion_.nodes, value->producer()) == fusion_.nodes.end()) continue;
      if (value->shape() == *reduced_shape_) {
        ProgramWriter writer = writer_for(value->shape());
        const Place place = planner_.temporary(value->name, value->shape(), order_);
        writer.store(writer.compute(value), place);
        writer.add_as_step();
        leftovers_[value] = {place};
        continue;
      }
      for (const Value* input : value->producer()->inputs()) {
        if (seen.insert(input).second) open.push_back(input);
      }
    }
  }

  Planner& planner_;
  const Fusion& fusion_;
  Order order_;
  Values unwritten_;
  Leftovers leftovers_;
  std::optional<Shape> reduced_shape_;
};

}  // namespace

void write_epilogue(Planner& planner, const Fusion& fusion, const Order& order, Step& step) {
  const Leftovers none;
  ProgramWriter writer(planner, fusion.nodes, none, fusion.shape, order);
  writer.begin_with(fusion.anchor->output());
  for (const Value* output : fusion.outputs) writer.store_output(output);
  writer.complete(step);
}

void lower_elementwise(Planner& planner, const Fusion& fusion) { Passes(planner, fusion).write(); }

Place rounded(Planner& planner, const Value* value, const Storage& storage, const Order& order) {
  const std::vector<Node*> no_nodes;
  const Leftovers none;
  ProgramWriter writer(planner, no_nodes, none, value->shape(), order);
  Place place = planner.temporary(value->name, value->shape(), order);
  writer.store(writer.round(writer.compute(value), storage), place);
  writer.add_as_step();
  return place;
}

}  // namespace ingot::cpu
