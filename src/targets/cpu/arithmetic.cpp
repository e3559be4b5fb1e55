#include <algorithm>
#include <utility>

#include "graph/interpreter.h"
#include "graph/ops/matmul.h"
#include "targets/cpu/anchors.h"
#include "targets/cpu/programs.h"
#include "targets/cpu/support.h"

namespace ingot::cpu {
namespace {

/// With this few channels, a whole line of the window is one run of the kernel's inner loop.
constexpr std::int64_t kFewChannels = 8;

const Storage* int8_operand(const Node& node, int operand) {
  const bool narrowed = operand < std::ssize(node.narrowed_operands);
  return narrowed && node.narrowed_operands[operand].dtype == DType::kInt8 ? &node.narrowed_operands[operand] : nullptr;
}

/// As bytes if the node multiplies those, and otherwise as floats.
Place activations(Planner& planner, const Node& node, int operand, std::optional<int> contiguous_axis) {
  const Value* value = node.input(operand);
  const Storage* int8 = int8_operand(node, operand);
  if (multiplies_int8(node)) return planner.suited(value, {DType::kInt8, int8->scale, contiguous_axis});
  if (int8 == nullptr || (value->narrowed == *int8 && planner.rounded_values.contains(value))) {
    return planner.suited(value, {DType::kFloat32, 0, contiguous_axis});
  }
  Order order = planner.find(value).layout.order();
  if (contiguous_axis) {
    std::stable_partition(order.begin(), order.end(), [&](int axis) { return axis != *contiguous_axis; });
  }
  return rounded(planner, value, *int8, order);
}

bool is_constant(const Planner& planner, const Place& place) {
  const auto is_known = [](const Factors& factors) {
    return factors.empty() ||
           (factors.size() == 1 && factors[0].extent.is_constant() && factors[0].stride.is_constant());
  };
  return planner.plan.buffers[place.buffer].constant && place.layout.offset.is_constant() &&
         std::ranges::all_of(place.layout.axes, is_known);
}

Place weights_of(Planner& planner, const Node& node, Step& step) {
  const Value* value = node.input(1);
  const Storage* int8 = int8_operand(node, 1);
  const std::optional<int> axis = weight_axis(node, 1);
  Place place = planner.find(value);
  if (multiplies_int8(node)) {
    const std::vector<float> scales = weight_scales(*value->constant(), axis.value(), DType::kInt8);
    step.weight_scales = Tensor::borrow(DType::kFloat32, {std::ssize(scales)}, scales.data()).clone();
  } else if (int8 != nullptr && axis) {
    place = planner.constant(round_weights(value->constant()->converted(DType::kFloat32), *axis, *int8), value->name);
  } else if (int8 != nullptr || !is_constant(planner, place)) {
    return activations(planner, node, 1, std::nullopt);
  }
  place.dtype = DType::kFloat32;
  return place;
}

/// Adds the weights [stack..., column, depth...] to the step, and room to pack them in unless that is done at load.
void add_weights(Planner& planner, const Place& weights, int stack_rank, const std::string& name, Step& step) {
  step.inputs.push_back(weights.view());
  if (is_constant(planner, weights)) return;
  Shape padded = weights.layout.shape();
  padded[stack_rank] = round_up(padded[stack_rank], kMaxLanes);
  step.outputs.push_back(planner.temporary(name, padded).view());
}

/// Pads the image for real, and then takes the pixels under one line of the window as the channels of one pixel.
View join_window_lines(Planner& planner, const Node& node, Window& window) {
  const Value* x = node.input(0);
  const int last = window.rank() - 1;
  const Order order = channels_last(x->rank());
  Shape before(2);
  Shape padded = x->shape();
  for (int axis = 0; axis <= last; ++axis) {
    before.push_back(std::exchange(window.pad_before[axis], 0));
    padded[axis + 2] += before.back() + std::exchange(window.pad_after[axis], 0);
  }
  const float scale = multiplies_int8(node) ? node.narrowed_operands[0].scale : 0;
  const Place image = planner.temporary(x->name, padded, order, DType::kFloat32, scale);
  planner.pad(planner.find(x), before, planner.constant(Tensor::zeros(DType::kFloat32, {})), image);

  View view = image.view(order);
  view.shape[last + 1] = node.output()->shape().back();
  view.strides[last + 1] *= window.stride[last];
  view.shape.back() *= window.size[last];
  window.size[last] = window.stride[last] = 1;
  return view;
}

bool joins_window_lines(const Node& node, const Conv& conv) {
  const Extent& channels = node.input(0)->shape()[1];
  const auto is_plain = [](const Extent& pad) { return pad.bounds().min >= 0; };
  return conv.groups == 1 && channels.is_constant() && channels.constant() <= kFewChannels &&
         conv.window.size.back() > 1 && conv.window.dilation.back() == 1 &&
         (multiplies_int8(node) || int8_operand(node, 0) == nullptr) &&
         std::ranges::all_of(conv.window.pad_before, is_plain) && std::ranges::all_of(conv.window.pad_after, is_plain);
}

Step convolution_step(Planner& planner, const Node& node) {
  const auto* conv = node.as<Conv>();
  const auto* transposed = node.as<ConvTranspose>();
  const std::int64_t groups = conv != nullptr ? conv->groups : transposed->groups;
  const int rank = node.input(0)->rank();
  Step step{conv != nullptr ? Step::Kind::kConv : Step::Kind::kConvTranspose};
  step.window = conv != nullptr ? conv->window : transposed->window;
  step.inputs.push_back(conv != nullptr && joins_window_lines(node, *conv)
                            ? join_window_lines(planner, node, step.window)
                            : activations(planner, node, 0, 1).view(channels_last(rank)));

  const Place weights = weights_of(planner, node, step);
  if (is_depthwise(node)) {
    step.kind = Step::Kind::kDepthwise;
    step.inputs.push_back(weights.view());
    return step;
  }
  // The first axis, of outputs or for a transposed convolution of inputs, is split by group.
  const Extent in_group = floor_div(node.input(1)->shape()[0], groups);
  const Extent stride = weights.layout.stride({0}).value();
  Layout layout = weights.layout;
  layout.axes[0] = in_group == 1 ? Factors{} : Factors{{in_group, stride}};
  layout.axes.insert(layout.axes.begin(), groups == 1 ? Factors{} : Factors{{groups, stride * in_group}});
  Order order = axis_range(3, rank + 1);
  order.insert(order.begin(), {0, conv != nullptr ? 1 : 2});
  order.push_back(conv != nullptr ? 2 : 1);
  add_weights(planner, weights.with(layout.transposed(order)), 1, node.input(1)->name, step);
  return step;
}

/// With stride s, only every s-th tap of a transposed convolution meets a pixel. So the results at each offset modulo s
/// are a plain convolution with those taps, in reverse.
Step phase_of(Step step, int axis, std::int64_t offset) {
  Window& window = step.window;
  const std::int64_t stride = std::exchange(window.stride[axis], 1);
  const std::int64_t reach = offset + window.pad_before[axis].constant();
  const std::int64_t first_tap = (reach % stride + stride) % stride;
  const std::int64_t taps = (window.size[axis] - first_tap + stride - 1) / stride;
  window.size[axis] = taps;
  window.pad_before[axis] = taps - 1 - (reach - first_tap) / stride;

  const auto slice = [](View& view, int along, std::int64_t start, const Extent& count, std::int64_t by) {
    view.offset += view.strides[along] * start;
    view.strides[along] *= by;
    view.shape[along] = count;
  };
  slice(step.inputs[1], axis + 2, first_tap + (taps - 1) * stride, taps, -stride);
  step.shape[axis + 1] = ceil_div(step.shape[axis + 1] - offset, stride);
  for (Instruction& instruction : step.program) {
    if (instruction.view) slice(*instruction.view, axis + 1, offset, step.shape[axis + 1], stride);
  }
  return step;
}

/// Plain convolutions for a transposed one where they can stand for it, and otherwise the step itself.
std::vector<Step> without_transposition(const Step& step) {
  constexpr std::int64_t kMostPhases = 64;
  const Window& window = step.window;
  if (step.kind != Step::Kind::kConvTranspose || !step.outputs.empty()) return {step};
  if (!is_static(window.pad_before) || element_count(window.stride) > kMostPhases) return {step};
  std::vector<Step> phases{step};
  phases[0].kind = Step::Kind::kConv;
  for (int axis = 0; axis < window.rank(); ++axis) {
    if (window.dilation[axis] != 1 || window.size[axis] < window.stride[axis]) return {step};
    for (const Step& whole : std::exchange(phases, {})) {
      for (std::int64_t offset = 0; offset < window.stride[axis]; ++offset) {
        phases.push_back(phase_of(whole, axis, offset));
      }
    }
  }
  return phases;
}

Step pool_step(Planner& planner, const Node& node, const Pool& pool) {
  Step step{Step::Kind::kPool};
  step.inputs.push_back(activations(planner, node, 0, 1).view(channels_last(node.input(0)->rank())));
  step.window = pool.window;
  step.attributes = node.op().attributes();
  return step;
}

Step matmul_step(Planner& planner, const Node& node, const MatMul& product) {
  Step step{Step::Kind::kMatMul};
  Shape shape = node.output()->shape();
  const int rank = node.output()->rank();
  const Place left = activations(planner, node, 0, node.input(0)->rank() - 1);
  shape.back() = node.input(0)->shape().back();
  step.inputs.push_back(left.with(left.layout.expanded(shape)).view());

  Place right = weights_of(planner, node, step);
  std::vector<Factors>& axes = right.layout.axes;
  if (!product.transpose_b) std::swap(axes[axes.size() - 1], axes[axes.size() - 2]);
  // One matrix for the whole batch makes the batch more rows.
  const bool is_stack = std::any_of(axes.begin(), axes.end() - 2, [](const Factors& each) { return !each.empty(); });
  step.axis = is_stack ? rank - 2 : 0;
  axes.insert(axes.begin(), rank - axes.size(), Factors{});
  axes.erase(axes.begin(), axes.end() - 2 - step.axis);
  add_weights(planner, right, step.axis, node.input(1)->name, step);
  return step;
}

Step attention_step(Planner& planner, const Node& node) {
  Step step{Step::Kind::kAttention};
  step.attributes = node.op().attributes();
  const Shape& result = node.output()->shape();
  for (int operand = 0; operand < 3; ++operand) {
    step.inputs.push_back(activations(planner, node, operand, operand == 0 ? std::optional(3) : std::nullopt).view());
  }
  if (node.inputs().size() > 3) {
    const Value* value = node.input(3);
    const Extent& keys = node.input(1)->shape()[2];
    Place bias = planner.suited(
        value, {DType::kFloat32, 0, value->rank() > 0 ? std::optional(value->rank() - 1) : std::nullopt});
    if (value->rank() == 0 || value->shape().back() == 1) {
      Shape rows = value->rank() == 0 ? Shape(1) : value->shape();
      rows.back() = keys;
      const Place spelled_out = planner.temporary(value->name, rows);
      planner.copy(bias.with(bias.layout.expanded(rows)), spelled_out);
      bias = spelled_out;
    }
    step.inputs.push_back(bias.with(bias.layout.expanded({result[0], result[1], result[2], keys})).view());
  }
  // Heads inside queries, which is how the next product reads them.
  const Order order{0, 2, 1, 3};
  if (node.output()->dtype() == DType::kFloat32) {
    step.outputs.push_back(planner.allot(node.output(), order, false).view());
  } else {
    planner.assign(node.output(), planner.temporary(node.output()->name, result, order));
    step.outputs.push_back(planner.find(node.output()).view());
  }
  return step;
}

}  // namespace

void lower_arithmetic(Planner& planner, const Fusion& fusion) {
  const Node& node = *fusion.anchor;
  if (node.as<Attention>() != nullptr) return planner.add(attention_step(planner, node));
  const auto* product = node.as<MatMul>();
  const auto* pool = node.as<Pool>();
  Step step = product != nullptr ? matmul_step(planner, node, *product)
              : pool != nullptr  ? pool_step(planner, node, *pool)
                                 : convolution_step(planner, node);
  const int rank = node.output()->rank();
  write_epilogue(planner, fusion, product != nullptr ? axis_range(0, rank) : channels_last(rank), step);
  for (Step& part : without_transposition(step)) planner.add(std::move(part));
}

}  // namespace ingot::cpu
