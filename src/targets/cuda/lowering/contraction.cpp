#include "targets/cuda/lowering/contraction.h"

#include "graph/interpreter.h"
#include "graph/ops/matmul.h"
#include "targets/cuda/lowering/map.h"
#include "targets/cuda/lowering/product.h"
#include "targets/cuda/lowering/samplers.h"

namespace ingot::cuda {
namespace {

/// A thread that sums a whole depth alone waits for one load after another.
double estimate_direct(const Site& site, int width) {
  const Gpu& gpu = site.gpu();
  const double products = typical(count_operations(site.anchor())) / 2;
  const double depth = products / std::max(1.0, typical(element_count(site.anchor().output()->shape())));
  return streaming_estimate(gpu, site.bytes(), products * (6 + 24.0 / width)) +
         depth * 100 / gpu.cycles_per_microsecond;
}

/// Reads the second operand where `Weights` cannot serve.
void add_second_operand(const Site& site, KernelWriter& kernel, const std::string& name, const Space& space) {
  const Node& node = site.anchor();
  if (!weight_axis(node, 1) || node.narrowed_operands.empty()) return site.add_reader(kernel, name, 1, space);
  const Tensor rounded = round_weights(*node.input(1)->constant(), *weight_axis(node, 1), site.narrowed(1));
  add_place_reader(*site.stage, kernel, name, {0, rounded, {rounded.dtype()}, site.place(node.input(1)).layout}, space);
}

Candidate direct_conv(const Site& site) {
  const Node& node = site.anchor();
  const Conv& conv = *node.as<Conv>();
  const Extent group_outputs = floor_div(node.output()->shape()[1], conv.groups);
  int width = 4;
  while (!is_multiple(group_outputs, width)) width /= 2;
  const Space space = sampler_space(site, 0b10, width);
  const MapLaunch launch{formatted("direct_conv_w{}", space.width), "window_samplers.cuh", "DirectConv<Config>"};
  const auto write = [=, &node, &conv](Tactic& tactic) {
    KernelWriter kernel = site.kernel(tactic);
    const std::optional<Weights> weights = Weights::of(site);
    if (weights) {
      const Place packed = weights->pack_columns_innermost(tactic);
      add_place_reader(*site.stage, kernel, "weights", packed, Space::by_axis(packed.layout.shape(), 0, space.width));
    } else {
      add_second_operand(site, kernel, "weights",
                         {node.input(1)->shape(), {{0}, {1}, axis_range(2, node.input(1)->rank())}, 0, space.width});
    }
    site.add_reader(kernel, "x", 0, Space::by_axis(node.input(0)->shape()));
    set_window(kernel, conv.window, node.input(0)->shape());
    kernel.set_flag("kUnrolled", false);
    kernel.set_extent("group_inputs", node.input(1)->shape()[1]);
    kernel.set_extent("group_outputs", group_outputs);
    finish_sampler(site, kernel, space, launch, weights ? weights->rescale() : Rescale{});
  };
  return {launch.name, estimate_direct(site, space.width), write};
}

Candidate direct_product(const SharedProduct& product) {
  Space space = product->result;
  space.width = 4;
  while (!is_multiple(product->columns, space.width)) space.width /= 2;
  const MapLaunch launch{
      formatted("direct_product_w{}", space.width), "window_samplers.cuh", "DirectProduct<Config>", {0, 1, 2}};
  const auto write = [=](Tactic& tactic) {
    const Site& site = product->site;
    KernelWriter kernel = site.kernel(tactic);
    if (const auto& weights = product->weights) {
      const Place packed = weights->pack_columns_innermost(tactic);
      const Shape shape{weights->batches(), product->columns, product->channels};
      add_place_reader(*site.stage, kernel, "b", packed.viewed(packed.layout.reshaped(shape).value()),
                       Space::by_axis(shape, 1, space.width));
    } else {
      add_second_operand(site, kernel, "b", product->b.space(1, space.width));
    }
    site.add_reader(kernel, "a", 0, product->a.space());
    kernel.set_extent("depth", product->channels);
    finish_sampler(site, kernel, space, launch, product->weights ? product->weights->rescale() : Rescale{});
  };
  return {launch.name, estimate_direct(product->site, space.width), write};
}

void list_tiles(const SharedProduct& product, Candidates& candidates) {
  if (!suits_tiles(*product)) return;
  list_tiled_products(product, candidates);
  list_hopper_products(product, candidates);
  list_patch_convs(product, nullptr, candidates);
}

}  // namespace

bool is_pointwise(const Node& conv) {
  const Window& window = conv.as<Conv>()->window;
  const Shape none(window.rank(), 0);
  return conv.as<Conv>()->groups == 1 && element_count(window.size) == 1 && element_count(window.stride) == 1 &&
         window.pad_before == none && window.pad_after == none;
}

Extent count_operations(const Node& node) {
  const Extent results = element_count(node.output()->shape());
  if (node.as<Conv>() != nullptr) {
    const Shape& weights = node.input(1)->shape();
    return 2 * results * element_count(Shape(weights.begin() + 1, weights.end()));
  }
  if (node.as<ConvTranspose>() != nullptr) {
    const Shape& weights = node.input(1)->shape();
    return 2 * element_count(node.input(0)->shape()) * element_count(Shape(weights.begin() + 1, weights.end()));
  }
  if (node.as<MatMul>() != nullptr) return 2 * results * node.input(0)->shape().back();
  if (node.as<Attention>() == nullptr) return 0;
  return 2 * node.input(1)->shape()[2] * (element_count(node.input(0)->shape()) + results);
}

Candidates list_conv(const Site& site) {
  Candidates candidates{direct_conv(site)};
  list_depthwise(site, candidates);
  list_stem(site, nullptr, candidates);
  if (auto product = describe_product(site))
    list_tiles(std::make_shared<const Product>(std::move(*product)), candidates);
  return candidates;
}

Candidates list_transposed_conv(const Site& site) {
  const Node& node = site.anchor();
  const Shape& weights = node.input(1)->shape();
  int width = 4;
  while (!is_multiple(weights[1], width)) width /= 2;
  const Space space = sampler_space(site, 0b10, width);
  const MapLaunch launch{formatted("direct_transposed_w{}", space.width), "transposed_sampler.cuh",
                         "DirectTransposedConv<Config>"};
  const auto write = [=, &node](Tactic& tactic) {
    const ConvTranspose& conv = *node.as<ConvTranspose>();
    Dims tries = conv.window.size;
    for (int axis = 0; axis < conv.window.rank(); ++axis) {
      if (conv.window.dilation[axis] == 1) tries[axis] = ceil_div(tries[axis], conv.window.stride[axis]);
    }
    KernelWriter kernel = site.kernel(tactic);
    add_second_operand(site, kernel, "weights",
                       {weights, {{0}, {1}, axis_range(2, node.input(1)->rank())}, 1, space.width});
    site.add_reader(kernel, "x", 0, Space::by_axis(node.input(0)->shape()));
    set_window(kernel, conv.window, node.input(0)->shape());
    kernel.set("kTries", element_count(tries));
    kernel.set_extents("tries", to_shape(tries));
    kernel.set_extent("group_inputs", floor_div(weights[0], conv.groups));
    kernel.set_extent("group_outputs", weights[1]);
    finish_sampler(site, kernel, space, launch);
  };
  return {{launch.name, estimate_direct(site, space.width), write}};
}

Candidates list_pooled_conv(std::span<const Site> chain) {
  const Site& conv = chain.front();
  const Site& pooling = chain.back();
  const auto* pool = pooling.anchor().as<Pool>();
  if (chain.size() != 2 || conv.anchor().as<Conv>() == nullptr || pool == nullptr || pool->kind != Pool::Kind::kMax ||
      pool->window.rank() != 2 || !conv.count_channel_constants()) {
    return {};
  }
  Candidates candidates;
  list_stem(conv, &pooling, candidates);
  if (auto product = describe_product(conv); product && suits_tiles(*product)) {
    list_patch_convs(std::make_shared<const Product>(std::move(*product)), &pooling, candidates);
  }
  return candidates;
}

Candidates list_matmul(const Site& site) {
  const auto product = std::make_shared<const Product>(describe_product(site).value());
  Candidates candidates{direct_product(product)};
  list_tiles(product, candidates);
  return candidates;
}

}  // namespace ingot::cuda
