#include "targets/cpu/planner.h"

#include <algorithm>

#include "graph/ops/movement.h"
#include "targets/cpu/support.h"

namespace ingot::cpu {
namespace {

bool is_strided(const Layout& layout) {
  return std::ranges::all_of(layout.axes, [](const Factors& factors) { return factors.size() <= 1; });
}

bool meets(const Place& place, const Need& need) {
  if (place.dtype != need.dtype || place.scale != need.scale || !is_strided(place.layout)) return false;
  if (need.dense) return place.layout.stride(axis_range(0, place.layout.rank())) == Extent(1);
  return !need.contiguous_axis || place.layout.stride({*need.contiguous_axis}) == Extent(1);
}

Extent stride_of(const Factors& factors) { return factors.empty() ? Extent(0) : factors.back().stride; }

}  // namespace

View Place::view(const Order& order) const {
  ensure(is_strided(layout), "a CPU kernel's operand has one stride to each axis");
  const Layout ordered = order.empty() ? layout : layout.transposed(order);
  View view{buffer, dtype, scale, layout.offset, ordered.shape()};
  for (const Factors& factors : ordered.axes) view.strides.push_back(stride_of(factors));
  return view;
}

Place Planner::part_of_concat(const Node& concat, const Place& whole, int index) {
  const int axis = concat.as<Concat>()->axis;
  Shape& starts = concat_starts_.try_emplace(&concat, Shape(1)).first->second;
  for (int i = static_cast<int>(starts.size()) - 1; i < index; ++i) {
    starts.push_back(starts.back() + concat.input(i)->shape()[axis]);
  }
  return whole.with(whole.layout.sliced(axis, starts[index], concat.input(index)->shape()[axis]).value());
}

Planner::Planner(const Graph& graph) : graph_(graph), places_(graph.value_id_limit()) {
  for (int i = 0; i < std::ssize(graph.inputs()); ++i) {
    const Value* input = graph.inputs()[i];
    assign(input, add_buffer({Buffer::Kind::kInput, input->name, input->shape(), 0, i}, input->dtype()));
  }
  for (int i = 0; i < std::ssize(graph.outputs()); ++i) {
    const Value* output = graph.outputs()[i];
    outputs_.push_back(add_buffer({Buffer::Kind::kOutput, output->name, output->shape(), 0, i}, output->dtype()));
  }
}

void Planner::add(Step step) {
  step.layer = plan.layer_count;
  plan.steps.push_back(std::move(step));
}

Place Planner::add_buffer(Buffer buffer, DType dtype, const Order& order) {
  buffer.bytes = element_count(buffer.shape) * size_of(dtype);
  Place place{static_cast<int>(plan.buffers.size()), dtype, 0, Layout::dense(buffer.shape, order)};
  plan.buffers.push_back(std::move(buffer));
  return place;
}

Place Planner::temporary(const std::string& name, const Shape& shape, const Order& order, DType dtype, float scale) {
  Place place = add_buffer({Buffer::Kind::kArena, name, shape}, scale != 0 ? DType::kInt8 : dtype, order);
  place.scale = scale;
  return place;
}

Place Planner::constant(const Tensor& tensor, const std::string& name) {
  return add_buffer({Buffer::Kind::kConstant, name, to_shape(tensor.dims()), 0, 0, tensor}, tensor.dtype());
}

Place Planner::find(const Value* value) {
  if (places_[value->id()].empty()) {
    ensure(value->constant() != nullptr, "a value is written before it is read");
    assign(value, constant(*value->constant(), value->name));
  }
  return places_[value->id()].front();
}

Place Planner::strided(const Value* value) {
  const Place place = find(value);
  return suited(value, {place.dtype, place.scale});
}

Place Planner::suited(const Value* value, const Need& need) {
  const Place source = find(value);
  for (const Place& place : places_[value->id()]) {
    if (meets(place, need)) return place;
  }
  Order order = need.dense ? axis_range(0, value->rank()) : source.layout.order();
  if (need.contiguous_axis) {
    std::erase(order, *need.contiguous_axis);
    order.push_back(*need.contiguous_axis);
  }
  Place place = temporary(value->name, value->shape(), order, need.dtype, need.scale);
  copy(source, place);
  places_[value->id()].push_back(place);
  return place;
}

std::optional<Place> Planner::output_place(const Value* value) const {
  if (!value->is_graph_output()) return std::nullopt;
  return outputs_[std::ranges::find(graph_.outputs(), value) - graph_.outputs().begin()];
}

std::optional<Place> Planner::concat_part(const Value* value, const Order& order, float scale, int concats_left) {
  const Use* earliest = nullptr;
  for (const Use& use : value->uses()) {
    if (use.node->as<Concat>() == nullptr || quantized_scale(*use.node->output()) != scale) continue;
    if (earliest == nullptr || use.node->id() < earliest->node->id()) earliest = &use;
  }
  if (earliest == nullptr) return std::nullopt;
  const Place whole = allot_within(earliest->node->output(), order, scale, concats_left - 1);
  const Place part = part_of_concat(*earliest->node, whole, earliest->operand);
  if (part.layout.stride({order.back()}) != Extent(1)) return std::nullopt;
  return part;
}

Place Planner::allot(const Value* value, const Order& order, bool may_quantize) {
  return allot_within(value, order, may_quantize ? quantized_scale(*value) : 0, kDeepestConcat);
}

Place Planner::allot_within(const Value* value, const Order& order, float scale, int concats_left) {
  if (!places_[value->id()].empty()) return find(value);  // A Concat, some of whose parts are written.
  std::optional<Place> place = output_place(value);
  if (place && !order.empty() && place->layout.stride({order.back()}) != Extent(1)) place.reset();
  if (!place && concats_left > 0) place = concat_part(value, order, scale, concats_left);
  if (!place) place = temporary(value->name, value->shape(), order, value->dtype(), scale);
  assign(value, *place);
  return *place;
}

Place Planner::allot_dense(const Value* value) {
  const std::optional<Place> output = output_place(value);
  assign(value, output ? *output : temporary(value->name, value->shape(), {}, value->dtype()));
  return find(value);
}

void Planner::copy(const Place& from, const Place& to) {
  if (from == to || element_count(to.layout.shape()) == 0) return;
  // Each factor of the source is an axis of the loop, and the loop follows the order of the result.
  View source{from.buffer, from.dtype, from.scale, from.layout.offset};
  View result{to.buffer, to.dtype, to.scale, to.layout.offset};
  for (const int axis : to.layout.order()) {
    const auto first = std::ssize(result.shape);
    Extent stride = stride_of(to.layout.axes[axis]);
    const Factors& factors = from.layout.axes[axis];
    for (auto factor = factors.rbegin(); factor != factors.rend(); stride *= factor->extent, ++factor) {
      result.shape.insert(result.shape.begin() + first, factor->extent);
      result.strides.insert(result.strides.begin() + first, stride);
      source.strides.insert(source.strides.begin() + first, factor->stride);
    }
  }
  source.shape = result.shape;
  if (from.dtype == to.dtype && from.scale == to.scale) return add({Step::Kind::kCopy, 0, {source}, {result}});
  add({.kind = Step::Kind::kMap,
       .shape = result.shape,
       .program = {{.kind = Instruction::Kind::kLoad, .view = source},
                   {.kind = Instruction::Kind::kStore, .operands = {0}, .view = result}}});
}

void Planner::pad(const Place& from, const Shape& before, const Place& filler, const Place& to) {
  const Shape inner = from.layout.shape();
  const Shape outer = to.layout.shape();
  Layout rest = to.layout;
  const auto fill = [&](int axis, const Extent& start, const Extent& count) {
    const Layout border = rest.sliced(axis, start, count).value();
    copy(filler.with(Layout{{}, filler.layout.offset}.expanded(border.shape())), to.with(border));
  };
  for (const int axis : to.layout.order()) {
    const Extent end = before[axis] + inner[axis];
    fill(axis, 0, before[axis]);
    fill(axis, end, outer[axis] - end);
    rest = rest.sliced(axis, before[axis], inner[axis]).value();
  }
  copy(from, to.with(rest));
}

void Planner::deliver_outputs() {
  for (std::size_t i = 0; i < outputs_.size(); ++i) copy(find(graph_.outputs()[i]), outputs_[i]);
}

}  // namespace ingot::cpu
