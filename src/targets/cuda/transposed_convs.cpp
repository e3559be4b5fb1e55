// Along one axis, tap k of input i lands at o = i * stride + k * dilation - pad. Writing o + shift as q * stride + r,
// each phase r is an ordinary convolution over q, and all phases fit in one window.
#include "targets/cuda/transposed_convs.h"

#include <algorithm>
#include <cstring>

#include "graph/builder.h"
#include "graph/ops/window.h"

namespace ingot::cuda {
namespace {

/// Beyond this many products for each useful one, or with groups this thin, the direct kernel does better.
constexpr std::int64_t kMostPhaseWaste = 4;
constexpr std::int64_t kThinnestPhaseGroup = 4;

std::int64_t rounded_down(std::int64_t a, std::int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }

struct PhasedAxis {
  std::int64_t stride, dilation, pad, shift;
  /// Of the new window.
  std::int64_t size = 0, pad_before = 0, pad_after = 0;

  PhasedAxis(const Window& window, int axis, std::int64_t chosen_shift)
      : stride(window.stride[axis]),
        dilation(window.dilation[axis]),
        pad(window.pad_before[axis].constant()),
        shift(chosen_shift) {
    pad_before = std::max<std::int64_t>(0, advance(window.size[axis] - 1));
    size = pad_before - advance(0) + 1;
    const std::int64_t tail = (window.size[axis] - 1) * dilation - pad - window.pad_after[axis].constant() + shift;
    pad_after = std::max<std::int64_t>(0, rounded_down(tail, stride) - pad_before + size - 1);
  }

  /// q - i for this tap.
  std::int64_t advance(std::int64_t tap) const { return rounded_down(tap * dilation - pad + shift, stride); }
  std::int64_t phase(std::int64_t tap) const { return tap * dilation - pad + shift - advance(tap) * stride; }
  std::int64_t new_tap(std::int64_t tap) const { return pad_before - advance(tap); }
};

using PhasedAxes = std::vector<PhasedAxis>;

/// A shift by the pad gives the smallest window, but the result must then be cropped.
PhasedAxes phased_axes(const Window& window) {
  PhasedAxes axes;
  for (int axis = 0; axis < window.rank(); ++axis) {
    const PhasedAxis plain(window, axis, 0);
    const PhasedAxis shifted(window, axis, std::max<std::int64_t>(0, plain.pad));
    axes.push_back(shifted.size < plain.size ? shifted : plain);
  }
  return axes;
}

std::int64_t product_over(const PhasedAxes& axes, std::int64_t PhasedAxis::*member) {
  std::int64_t product = 1;
  for (const PhasedAxis& axis : axes) product *= axis.*member;
  return product;
}

/// From [group and input, output, taps...] to [group and phase and output, input, new taps...].
Tensor phased_weights(const Tensor& weights, std::int64_t groups, const PhasedAxes& axes) {
  const Dims& dims = weights.dims();
  const std::int64_t inputs = dims[0] / groups;
  const std::int64_t phases = product_over(axes, &PhasedAxis::stride);
  const std::int64_t new_taps = product_over(axes, &PhasedAxis::size);
  const std::int64_t taps = weights.size() / (dims[0] * dims[1]);
  Dims places(taps);
  for (std::int64_t tap = 0; tap < taps; ++tap) {
    std::int64_t phase = 0, new_tap = 0, inner = taps;
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      inner /= dims[axis + 2];
      phase = phase * axes[axis].stride + axes[axis].phase(tap / inner % dims[axis + 2]);
      new_tap = new_tap * axes[axis].size + axes[axis].new_tap(tap / inner % dims[axis + 2]);
    }
    places[tap] = phase * dims[1] * inputs * new_taps + new_tap;
  }

  Dims new_dims{groups * phases * dims[1], inputs};
  for (const PhasedAxis& axis : axes) new_dims.push_back(axis.size);
  Tensor result = Tensor::zeros(weights.dtype(), new_dims);
  const int bytes = size_of(weights.dtype());
  for (std::int64_t filter = 0; filter < dims[0] * dims[1]; ++filter) {
    const std::int64_t input = filter / dims[1];
    const std::int64_t first =
        ((input / inputs * phases * dims[1] + filter % dims[1]) * inputs + input % inputs) * new_taps;
    for (std::int64_t tap = 0; tap < taps; ++tap) {
      std::memcpy(static_cast<char*>(result.data()) + (first + places[tap]) * bytes,
                  static_cast<const char*>(weights.data()) + (filter * taps + tap) * bytes, bytes);
    }
  }
  return result;
}

/// The node that alone uses `image`, if its other operands are constants that vary at most by channel.
Node* channelwise_follower(const Value& image) {
  Node* node = image.has_one_use() ? image.uses().front().node : nullptr;
  if (node == nullptr || node->as<Pointwise>() == nullptr || node->output()->shape() != image.shape()) return nullptr;
  const auto is_channelwise = [&](const Value* operand) {
    if (operand == &image) return true;
    const Tensor* constant = operand->constant();
    const int channel_axis = operand->rank() - image.rank() + 1;
    return constant != nullptr && constant->size() == (channel_axis < 0 ? 1 : constant->dims()[channel_axis]);
  };
  return std::ranges::all_of(node->inputs(), is_channelwise) ? node : nullptr;
}

Tensor repeated_for_phases(const Tensor& by_channel, std::int64_t groups, std::int64_t phases, int rank) {
  Dims dims(rank, 1);
  dims[1] = by_channel.size() * phases;
  Tensor result(by_channel.dtype(), dims);
  const std::size_t group_bytes = by_channel.bytes() / groups;
  for (std::int64_t part = 0; part < groups * phases; ++part) {
    std::memcpy(static_cast<char*>(result.data()) + part * group_bytes,
                static_cast<const char*>(by_channel.data()) + part / phases * group_bytes, group_bytes);
  }
  return result;
}

/// From [batch, group and phases and channel, positions...] to the shape of `like`, whose name and storage it takes.
Value* interleave_phases(GraphBuilder& builder, Value* phased, std::int64_t groups, const PhasedAxes& axes,
                         const Value& like) {
  const auto adopt = [&](Value* value) {
    value->name = like.name;
    value->narrowed = like.narrowed;
    return value;
  };
  const int rank = static_cast<int>(axes.size());
  const Shape& shape = adopt(phased)->shape();
  Shape split{shape[0], groups};
  Shape joined{shape[0], like.shape()[1]};
  std::vector<int> order{0, 1, rank + 2};
  for (int axis = 0; axis < rank; ++axis) {
    split.emplace_back(axes[axis].stride);
    joined.push_back(shape[axis + 2] * axes[axis].stride);
    order.insert(order.end(), {rank + 3 + axis, 2 + axis});
  }
  split.push_back(floor_div(like.shape()[1], groups));
  split.insert(split.end(), shape.begin() + 2, shape.end());
  Value* image = phased;
  if (joined != shape)
    image = adopt(builder.reshape(adopt(builder.transpose(adopt(builder.reshape(phased, split)), order)), joined));
  for (int axis = 0; axis < rank; ++axis) {
    image = adopt(builder.slice(image, axis + 2, axes[axis].shift, like.shape()[axis + 2]));
  }
  return image;
}

void unfold_transposed_conv(Graph& graph, Node& node, const ConvTranspose& transposed) {
  const Window& window = transposed.window;
  const Tensor* weights = node.input(1)->constant();
  // INT8 weights share a scale across phases, which the ordinary convolution would not keep.
  const bool quantised = !node.narrowed_operands.empty() && !is_float(node.narrowed_operands.back().dtype);
  if (weights == nullptr || weights->size() == 0 || quantised || !is_static(window.pad_before) ||
      !is_static(window.pad_after) || weights->dims()[0] < kThinnestPhaseGroup * transposed.groups) {
    return;
  }
  const PhasedAxes axes = phased_axes(window);
  const std::int64_t phases = product_over(axes, &PhasedAxis::stride);
  if (phases * product_over(axes, &PhasedAxis::size) > kMostPhaseWaste * element_count(window.size)) return;

  Conv conv{{}, transposed.groups};
  for (const PhasedAxis& axis : axes) {
    conv.window.size.push_back(axis.size);
    conv.window.pad_before.emplace_back(axis.pad_before);
    conv.window.pad_after.emplace_back(axis.pad_after);
  }
  conv.window.stride = conv.window.dilation = Dims(axes.size(), 1);
  GraphBuilder builder(graph, &node, node.origins);
  Value* phased = builder.add(conv, {node.input(0), builder.constant(phased_weights(*weights, conv.groups, axes))});
  phased->producer()->narrowed_operands = node.narrowed_operands;

  Value* last = node.output();
  while (const Node* follower = channelwise_follower(*last)) {
    Values operands = follower->inputs();
    for (Value*& operand : operands) {
      if (operand == last) {
        operand = phased;
      } else if (operand->constant()->size() > 1) {
        operand = builder.constant(repeated_for_phases(*operand->constant(), conv.groups, phases, last->rank()));
      }
    }
    phased = GraphBuilder(graph, &node, follower->origins).add(follower->op(), operands);
    last = follower->output();
  }
  graph.replace_uses(last, interleave_phases(builder, phased, conv.groups, axes, *last));
}

}  // namespace

void unfold_transposed_convs(Graph& graph) {
  for (Node& node : graph.nodes()) {
    if (const auto* transposed = node.as<ConvTranspose>()) unfold_transposed_conv(graph, node, *transposed);
  }
  graph.remove_dead();
}

}  // namespace ingot::cuda
