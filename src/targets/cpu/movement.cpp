#include "graph/ops/movement.h"

#include <algorithm>

#include "graph/ops/resize.h"
#include "graph/ops/views.h"
#include "passes/match.h"
#include "targets/cpu/anchors.h"

namespace ingot::cpu {
namespace {

Place dense_operand(Planner& planner, const Value* value) {
  return planner.suited(value, {.dtype = value->dtype(), .dense = true});
}

std::optional<Layout> viewed(const Node& node, const Layout& layout) {
  if (const auto* transpose = node.as<Transpose>()) return layout.transposed(transpose->order);
  if (const auto* slice = node.as<Slice>()) return layout.sliced(slice->axis, slice->start, slice->count, slice->step);
  if (node.as<Expand>() != nullptr) return layout.expanded(node.output()->shape());
  return layout.reshaped(node.output()->shape());
}

void lower_view(Planner& planner, const Node& node) {
  Place place = planner.find(node.input(0));
  std::optional<Layout> layout = viewed(node, place.layout);
  if (!layout) {
    place = planner.suited(node.input(0), {place.dtype, place.scale, std::nullopt, true});
    layout = viewed(node, place.layout);
  }
  if (!layout) {  // A Reshape whose symbolic extents the algebra cannot divide.
    layout = Layout::dense(node.output()->shape());
    layout->offset = place.layout.offset;
  }
  planner.assign(node.output(), place.with(*layout));
}

/// That of the largest operand.
Order order_of_operands(Planner& planner, const Node& node) {
  const auto size = [](const Value* value) { return element_count(value->shape()).typical(); };
  return planner.find(*std::ranges::max_element(node.inputs(), {}, size)).layout.order();
}

void lower_concat(Planner& planner, const Node& node) {
  const Place whole = planner.allot(node.output(), order_of_operands(planner, node));
  for (int i = 0; i < std::ssize(node.inputs()); ++i) {
    planner.copy(planner.find(node.input(i)), planner.part_of_concat(node, whole, i));
  }
}

void lower_pad(Planner& planner, const Node& node, const Pad& pad) {
  const Place from = planner.find(node.input(0));
  planner.pad(from, pad.before, planner.find(node.input(1)), planner.allot(node.output(), from.layout.order()));
}

void lower_gather(Planner& planner, const Node& node, const Gather& gather) {
  Step step{Step::Kind::kGather};
  step.axis = gather.axis;
  step.inputs = {planner.suited(node.input(0), {node.input(0)->dtype()}).view(),
                 dense_operand(planner, node.input(1)).view()};
  Shape shape = node.input(0)->shape();
  shape[gather.axis] = element_count(node.input(1)->shape());
  step.outputs = {planner.allot_dense(node.output()).with(Layout::dense(shape)).view()};
  planner.add(std::move(step));
}

void lower_resize(Planner& planner, const Node& node, const Resize& resize) {
  const Value* result = node.output();
  Place from = planner.suited(node.input(0), {});
  Shape shape = node.input(0)->shape();
  Order order = from.layout.order();
  std::vector<int> axes;  // The innermost first, while the tensor is still small.
  for (int axis = result->rank() - 1; axis >= 0; --axis) {
    if (shape[axis] != result->shape()[axis] || (!resize.scales.empty() && resize.scales[axis] != 1)) {
      axes.push_back(axis);
    }
  }
  for (const int axis : axes) {
    shape[axis] = result->shape()[axis];
    const bool is_final = axis == axes.back() && result->dtype() == DType::kFloat32;
    const Place to = is_final ? planner.allot(result, order, false) : planner.temporary(result->name, shape, order);
    Resize along = resize;
    along.shape = {shape[axis]};
    along.region.clear();
    if (!along.scales.empty()) along.scales = {resize.scales[axis]};
    Step step{Step::Kind::kResize, 0, {from.view(order)}, {to.view(order)}};
    step.axis = static_cast<int>(std::ranges::find(order, axis) - order.begin());
    step.attributes = Op(along).attributes();
    planner.add(std::move(step));
    from = to;
  }
  planner.assign(result, from);
}

}  // namespace

bool lower_movement(Planner& planner, const Node& node) {
  if (passes::is_view(node)) {
    lower_view(planner, node);
  } else if (node.as<Concat>() != nullptr) {
    lower_concat(planner, node);
  } else if (const auto* pad = node.as<Pad>()) {
    lower_pad(planner, node, *pad);
  } else if (const auto* gather = node.as<Gather>()) {
    lower_gather(planner, node, *gather);
  } else if (const auto* resize = node.as<Resize>()) {
    lower_resize(planner, node, *resize);
  } else {
    return false;
  }
  return true;
}

void lower_by_reference(Planner& planner, const Node& node) {
  Step step{Step::Kind::kReference};
  const auto graph = std::make_shared<Graph>();
  Values operands;
  for (const Value* input : node.inputs()) {
    step.inputs.push_back(dense_operand(planner, input).view());
    operands.push_back(graph->add_input(input->name, input->type()));
  }
  TensorTypes results;
  for (const Value* output : node.outputs()) {
    step.outputs.push_back(planner.allot_dense(output).view());
    results.push_back(output->type());
  }
  Node* copy = graph->add_typed_node(node.op(), operands, results);
  copy->origins = node.origins;
  for (int i = 0; i < std::ssize(results); ++i) graph->add_output(node.output(i)->name, copy->output(i));
  step.graph = graph;
  planner.add(std::move(step));
}

}  // namespace ingot::cpu
