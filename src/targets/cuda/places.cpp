#include "targets/cuda/places.h"

#include <algorithm>

#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/ops/views.h"
#include "graph/ops/window.h"

namespace ingot::cuda {
namespace {

/// Convolutions over so few channels have a kernel that reads any layout.
constexpr std::int64_t kStemChannels = 4;

bool is_view(const Node& node) {
  return node.as<Reshape>() != nullptr || node.as<Transpose>() != nullptr || node.as<Slice>() != nullptr ||
         node.as<Expand>() != nullptr;
}

std::optional<Layout> through_view(const Node& view, const Layout& operand) {
  if (const auto* transpose = view.as<Transpose>()) return operand.transposed(transpose->order);
  if (const auto* slice = view.as<Slice>()) return operand.sliced(slice->axis, slice->start, slice->count, slice->step);
  if (view.as<Expand>() != nullptr) return operand.expanded(view.output()->shape());
  return operand.reshaped(view.output()->shape());
}

std::optional<Layout> back_through_view(const Node& view, const Layout& result) {
  if (view.as<Reshape>() != nullptr) return result.reshaped(view.input(0)->shape());
  const auto* transpose = view.as<Transpose>();
  if (transpose == nullptr) return std::nullopt;
  std::vector<int> inverse(transpose->order.size());
  for (int axis = 0; axis < result.rank(); ++axis) inverse[transpose->order[axis]] = axis;
  return result.transposed(inverse);
}

template <class T>
bool is_first_operand_of(const Value& value) {
  return std::ranges::any_of(value.uses(), [](const Use& use) { return use.operand == 0 && use.node->as<T>(); });
}

/// Whether the last axis is contiguous and the others are one run of rows, as the fastest products need.
bool is_matrix(const Layout& layout) {
  std::vector<int> rows = layout.order();
  std::erase(rows, layout.rank() - 1);
  return layout.stride({layout.rank() - 1}) == Extent(1) && layout.stride(rows).has_value();
}

int axes_with_room(const Layout& layout) {
  return static_cast<int>(
      std::ranges::count_if(layout.axes, [](const Factors& axis) { return !axis.empty() && axis.back().stride != 0; }));
}

/// The order of the operand that says most about it.
std::vector<int> inherited_order(const Node& node, const Value& result, const std::vector<Layout>& layouts) {
  std::vector<int> order = axis_range(0, result.rank());
  int best = 1;
  for (const Value* operand : node.inputs()) {
    if (operand->rank() != result.rank() || operand->constant() != nullptr) continue;
    const Layout& layout = layouts[operand->id()];
    // Between equals, an order that somebody chose beats the row-major one that inputs come in.
    const int score = 2 * axes_with_room(layout) + (operand->producer() != nullptr ? 1 : 0);
    if (score <= best) continue;
    best = score;
    // Axes that take no room in the operand keep their own position.
    order = axis_range(0, result.rank());
    const std::vector<int> sorted = layout.order();
    const std::vector<int> roomy(sorted.end() - axes_with_room(layout), sorted.end());
    auto next = roomy.begin();
    for (int& axis : order) {
      if (std::ranges::find(roomy, axis) != roomy.end()) axis = *next++;
    }
  }
  return order;
}

std::vector<int> preferred_order(const Node& node, const Value& result, const std::vector<Layout>& layouts) {
  const int rank = result.rank();
  if (node.as<Conv>() != nullptr || node.as<ConvTranspose>() != nullptr) return channels_last(rank);
  if (node.as<Attention>() != nullptr) return {0, 2, 1, 3};  // The heads are about to be joined.
  if (is_first_operand_of<Conv>(result) && result.shape()[1].typical() > kStemChannels) return channels_last(rank);
  std::vector<int> order = inherited_order(node, result, layouts);
  if (node.as<MatMul>() != nullptr || is_first_operand_of<MatMul>(result)) {
    std::erase(order, rank - 1);
    order.push_back(rank - 1);
  }
  return order;
}

/// The part of a Concat's result that each operand fills, or nothing if the layout cannot be cut there.
std::optional<std::vector<Layout>> concat_parts(const Node& concat, const Layout& whole) {
  const int axis = concat.as<Concat>()->axis;
  std::vector<Layout> parts;
  Extent start = 0;
  for (const Value* operand : concat.inputs()) {
    const auto part = whole.sliced(axis, start, operand->shape()[axis]);
    if (!part) return std::nullopt;
    parts.push_back(*part);
    start += operand->shape()[axis];
  }
  return parts;
}

/// Its own part number lets its writer run beside those of the other operands. Inner Concats share their outer one's.
Place concat_operand_place(const Place& whole, const std::vector<Layout>& parts, std::size_t index) {
  Place place = whole.viewed(parts[index]);
  if (place.part == 0) place.part = static_cast<int>(index) + 1;
  return place;
}

/// An image with its channels innermost, whose rows or columns a Reshape has woven together from several axes, is
/// better written to a plain place than read through the weave.
Layout preferred_view(const Node& view, const Layout& operand) {
  const Shape& shape = view.output()->shape();
  Layout viewed = through_view(view, operand).value_or(Layout::dense(shape));
  const bool is_woven =
      view.as<Reshape>() != nullptr && viewed.rank() > 2 && viewed.order().back() == 1 &&
      std::any_of(viewed.axes.begin() + 2, viewed.axes.end(), [](const Factors& axis) { return axis.size() > 1; });
  return is_woven ? Layout::dense(shape, channels_last(viewed.rank())) : viewed;
}

}  // namespace

std::vector<Layout> prefer_layouts(const Graph& graph) {
  std::vector<Layout> layouts(graph.value_id_limit());
  for (const Value* input : graph.inputs()) layouts[input->id()] = Layout::dense(input->shape());
  for (const Node& node : graph.nodes()) {
    for (const Value* operand : node.inputs()) {
      if (operand->constant() != nullptr) layouts[operand->id()] = Layout::dense(operand->shape());
    }
    for (const Value* result : node.outputs()) {
      layouts[result->id()] = is_view(node) ? preferred_view(node, layouts[node.input(0)->id()])
                                            : Layout::dense(result->shape(), preferred_order(node, *result, layouts));
    }
  }
  return layouts;
}

Places::Places(const Graph& graph, const std::vector<Fusion>& fusions)
    : preferred_(prefer_layouts(graph)), places_(graph.value_id_limit()) {
  const auto place_constant = [&](const Value* value) {
    if (value->constant() == nullptr) return;
    places_[value->id()] = Place{0, *value->constant(), {value->dtype()}, Layout::dense(value->shape())};
  };
  int index = 0;
  for (const Value* input : graph.inputs()) {
    places_[input->id()] = add_buffer(Buffer::Kind::kInput, input, {input->dtype()}, {}, index++);
  }
  for (const Node& node : graph.nodes()) std::ranges::for_each(node.inputs(), place_constant);

  std::vector<Place> outputs;
  for (const Value* output : graph.outputs()) {
    place_constant(output);
    outputs.push_back(
        add_buffer(Buffer::Kind::kOutput, output, {output->dtype()}, {}, static_cast<int>(outputs.size())));
    if (!places_[output->id()]) places_[output->id()] = outputs.back();
  }

  for (auto fusion = fusions.rbegin(); fusion != fusions.rend(); ++fusion) {
    if (fusion->kind == Fusion::Kind::kView) place_backwards(*fusion->anchor);
  }
  for (const Fusion& fusion : fusions) {
    if (fusion.kind == Fusion::Kind::kView) {
      place_forwards(*fusion.anchor);
      continue;
    }
    for (const Value* output : fusion.outputs) allocate(output, preferred_[output->id()].order());
    work_.push_back({&fusion});
  }
  for (std::size_t i = 0; i < outputs.size(); ++i)
    copy_unless_there(graph.outputs()[i], of(graph.outputs()[i]), outputs[i]);
}

Place Places::add_buffer(Buffer::Kind kind, const Value* value, Storage storage, const std::vector<int>& order,
                         int index) {
  const Shape& shape = value->shape();
  buffers_.push_back({kind, value->name, shape, storage.dtype, element_count(shape) * size_of(storage.dtype), index});
  return {static_cast<int>(buffers_.size()) - 1, {}, storage, Layout::dense(shape, order)};
}

void Places::allocate(const Value* value, const std::vector<int>& order) {
  if (!places_[value->id()]) places_[value->id()] = add_buffer(Buffer::Kind::kArena, value, value->storage(), order);
}

void Places::place_backwards(const Node& view) {
  const Value* result = view.output();
  const Layout& preferred = preferred_[result->id()];

  if (view.as<Concat>() != nullptr) {
    allocate(result, preferred.order());
    const Place whole = of(result);
    const auto parts = concat_parts(view, whole.layout);
    for (std::size_t i = 0; parts && i < parts->size(); ++i) {
      const Value* operand = view.inputs()[i];
      if (places_[operand->id()]) continue;
      const bool suits_other_uses = whole.storage == operand->storage() &&
                                    whole.layout.order().back() == preferred_[operand->id()].order().back();
      if (operand->has_one_use() || suits_other_uses) places_[operand->id()] = concat_operand_place(whole, *parts, i);
    }
    return;
  }

  const Value* operand = view.input(0);
  if (places_[operand->id()] || !operand->has_one_use()) return;
  if (view.as<Reshape>() != nullptr) {
    const auto viewed = through_view(view, preferred_[operand->id()]);
    if (viewed && *viewed != preferred) allocate(result, preferred.order());
    const bool needs_copy = !viewed;
    if (needs_copy || (is_first_operand_of<MatMul>(*result) && result->rank() == 2 && !is_matrix(preferred)))
      allocate(result, {});
  }
  if (!places_[result->id()]) return;
  const auto layout = back_through_view(view, of(result).layout);
  // A Concat must be able to cut its place into parts.
  if (layout && (operand->produced_by<Concat>() == nullptr || concat_parts(*operand->producer(), *layout))) {
    places_[operand->id()] = of(result).viewed(*layout);
  }
}

void Places::place_forwards(const Node& view) {
  const Value* result = view.output();
  if (view.as<Concat>() != nullptr) {
    const Place wanted = of(result);
    const Place whole =
        concat_parts(view, wanted.layout) ? wanted : add_buffer(Buffer::Kind::kArena, result, wanted.storage, {});
    const std::vector<Layout> parts = concat_parts(view, whole.layout).value();
    for (std::size_t i = 0; i < parts.size(); ++i)
      copy_unless_there(result, of(view.inputs()[i]), concat_operand_place(whole, parts, i));
    copy_unless_there(result, whole, wanted);
    return;
  }

  Place from = of(view.input(0));
  if (places_[result->id()] && from.buffer == of(result).buffer && !from.constant.defined() &&
      back_through_view(view, of(result).layout) == from.layout) {
    return;
  }
  if (!through_view(view, from.layout)) {
    const Place dense = add_buffer(Buffer::Kind::kArena, view.input(0), from.storage, {});
    copy_unless_there(result, from, dense);
    from = dense;
  }
  const Place viewed = from.viewed(through_view(view, from.layout).value());
  if (places_[result->id()]) {
    copy_unless_there(result, viewed, of(result));
  } else {
    places_[result->id()] = viewed;
  }
}

void Places::copy_unless_there(const Value* value, const Place& from, const Place& to) {
  if (from.constant.defined() || from.buffer != to.buffer || from.layout != to.layout) {
    work_.push_back({nullptr, from, to, value});
  }
}

}  // namespace ingot::cuda
