#include <cmath>
#include <limits>

#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/ops/window.h"
#include "passes/match.h"
#include "passes/rules.h"

namespace ingot::passes {
namespace {

/// What a Pad fills with, if it is one number and the Pad grows only spatial axes.
std::optional<double> spatial_fill(const Value* padded) {
  const auto* pad = padded->produced_by<Pad>();
  if (pad == nullptr || pad->mode != Pad::Mode::kConstant) return std::nullopt;
  for (int axis = 0; axis < 2; ++axis) {
    if (pad->before[axis] != 0 || pad->after[axis] != 0) return std::nullopt;
  }
  const Values& operands = padded->producer()->inputs();
  return operands.size() > 1 ? uniform_value(operands[1]) : 0;
}

Window widened(Window window, const Pad& pad) {
  for (int axis = 0; axis < window.rank(); ++axis) {
    window.pad_before[axis] += pad.before[axis + 2];
    window.pad_after[axis] += pad.after[axis + 2];
  }
  return window;
}

// conv(pad(x, 0), w) => conv(x, w) with wider borders.
Value* absorb_pad_into_conv(const Node& node, GraphBuilder& build) {
  const auto* conv = node.as<Conv>();
  if (conv == nullptr || spatial_fill(node.input(0)) != 0) return nullptr;
  const Node& pad = *node.input(0)->producer();
  return build.add(Conv{widened(conv->window, *pad.as<Pad>()), conv->groups}, {pad.input(0), node.input(1)});
}

// pool(pad(x)) => pool(x) with wider borders, where the fill counts for what the pool's own border does.
Value* absorb_pad_into_pool(const Node& node, GraphBuilder& build) {
  const auto* pool = node.as<Pool>();
  const auto fill = pool != nullptr && !pool->ceil_mode ? spatial_fill(node.input(0)) : std::nullopt;
  if (!fill) return nullptr;
  const Node& pad = *node.input(0)->producer();
  Pool merged = *pool;
  merged.window = widened(pool->window, *pad.as<Pad>());
  bool had_border = false;
  for (int axis = 0; axis < pool->window.rank(); ++axis) {
    had_border = had_border || pool->window.pad_before[axis] != 0 || pool->window.pad_after[axis] != 0;
    // Every window must still reach the input.
    const Extent widest = max(merged.window.pad_before[axis], merged.window.pad_after[axis]);
    if (pool->window.dilation[axis] != 1 || widest.bounds().max >= pool->window.size[axis]) return nullptr;
  }
  if (pool->kind == Pool::Kind::kAverage) {
    if (*fill != 0 || (had_border && !pool->counts_padding)) return nullptr;
    merged.counts_padding = true;
  } else if (*fill != -std::numeric_limits<double>::infinity() && !(*fill <= 0 && made_by(pad.input(0), Fn::kRelu))) {
    return nullptr;
  }
  return build.add(merged, {pad.input(0)});
}

/// The product that `operands.variable` is, if nothing else uses it and the constant has one number for each channel.
/// Regrouping the arithmetic of a 16-bit model would cost it digits, so those are left to the kernel's stores.
std::optional<Product> product_with_channel_constant(const WithConstant& operands) {
  const DType dtype = operands.variable->dtype();
  if (!operands.variable->has_one_use() || !is_float(dtype) || size_of(dtype) < 4) return std::nullopt;
  const auto product = as_product(operands.variable);
  if (!product || !is_per_channel(operands.constant, operands.variable->rank(), product->channel_axis))
    return std::nullopt;
  return product;
}

// (product + a) + b => product + (a + b)
Value* merge_biases(const Node& node, GraphBuilder& build) {
  const auto sum = with_constant(node.output(), Fn::kAdd);
  const auto product = sum ? product_with_channel_constant(*sum) : std::nullopt;
  if (!product || product->bias == nullptr) return nullptr;
  return build.apply(Fn::kAdd, {product->node->output(), build.apply(Fn::kAdd, {product->bias, sum->constant})});
}

/// The axis of a product's weights that runs over the channels of its result.
std::optional<int> channel_axis_of_weights(const Node& product) {
  if (const auto* matmul = product.as<MatMul>()) return product.input(1)->rank() - (matmul->transpose_b ? 2 : 1);
  if (const auto* transposed = product.as<ConvTranspose>())
    return transposed->groups == 1 ? std::optional{1} : std::nullopt;
  return 0;
}

// (product(x, w) + b) * s => product(x, w * s) + b * s
Value* absorb_scale_into_weights(const Node& node, GraphBuilder& build) {
  const auto scaled = with_constant(node.output(), Fn::kMul);
  const auto product = scaled ? product_with_channel_constant(*scaled) : std::nullopt;
  if (!product) return nullptr;
  Value* weights = product->node->input(1);
  const auto axis = channel_axis_of_weights(*product->node);
  if (!axis || weights->constant() == nullptr || !weights->has_one_use()) return nullptr;
  const Tensor& factors = *scaled->constant->constant();
  for (std::int64_t i = 0; i < factors.size(); ++i) {
    // Extreme factors could take the weights out of range although the result is within it.
    const double magnitude = std::abs(factors.number_at(i));
    if (!(magnitude <= 1e15) || (magnitude != 0 && magnitude < 1e-15)) return nullptr;
  }
  Shape along_channels(weights->rank(), 1);
  along_channels[*axis] = factors.size();
  Value* scaled_weights = build.apply(Fn::kMul, {weights, build.reshape(scaled->constant, along_channels)});
  Value* result = build.add(product->node->op(), {product->node->input(0), scaled_weights});
  if (product->bias == nullptr) return result;
  return build.apply(Fn::kAdd, {result, build.apply(Fn::kMul, {product->bias, scaled->constant})});
}

}  // namespace

Rules absorbing_rules() {
  return {{"absorb_pad_into_conv", absorb_pad_into_conv},
          {"absorb_pad_into_pool", absorb_pad_into_pool},
          {"merge_biases", merge_biases},
          {"absorb_scale_into_weights", absorb_scale_into_weights}};
}

}  // namespace ingot::passes
