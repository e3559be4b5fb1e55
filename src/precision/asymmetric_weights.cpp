#include "precision/asymmetric_weights.h"

#include <algorithm>
#include <cmath>

#include "graph/builder.h"
#include "graph/interpreter.h"
#include "graph/loops.h"
#include "graph/ops/window.h"

namespace ingot {
namespace {

// Moves a filter's weights onto -128 to 127 steps, and returns what it has taken from each. Constant folding has lost
// the step, but the largest magnitude is a whole number of them.
std::optional<float> centre_filter(std::span<float> weights) {
  constexpr int kWidestSpan = 255;
  const auto [least, most] = std::minmax_element(weights.begin(), weights.end());
  const double peak = std::max(-*least, *most);
  if (peak == 0) return 0.0F;
  for (int steps = 1; steps <= kWidestSpan; ++steps) {
    const double step = peak / steps;
    const auto is_whole = [&](float weight) { return std::abs(weight / step - std::round(weight / step)) < 1e-4; };
    const double low = std::round(*least / step);
    const double high = std::round(*most / step);
    if (high - low > kWidestSpan || !std::all_of(weights.begin(), weights.end(), is_whole)) continue;
    const double shift = high > 127 ? high - 127 : std::min(low + 128, 0.0);
    for (float& weight : weights) weight = static_cast<float>((std::round(weight / step) - shift) * step);
    return static_cast<float>(shift * step);
  }
  return std::nullopt;
}

}  // namespace

void split_off_weight_zero_points(Graph& graph, Node& product) {
  const auto* conv = product.as<Conv>();
  const Tensor& given = *product.input(1)->constant();
  if ((conv != nullptr && conv->groups != 1) || given.dtype() != DType::kFloat32 || given.size() == 0) return;
  const int axis = weight_axis(product, 1).value_or(0);
  Tensor weights = axis == 0 ? given.clone() : transposed(given, {1, 0}).clone();
  const std::int64_t filters = weights.dims()[0];
  const std::int64_t depth = weights.size() / filters;

  Dims offset_dims(conv != nullptr ? product.output()->rank() - 1 : 1, 1);
  offset_dims[0] = filters;
  Tensor offsets(DType::kFloat32, offset_dims);
  for (std::int64_t filter = 0; filter < filters; ++filter) {
    const std::optional<float> offset = centre_filter(weights.as<float>().subspan(filter * depth, depth));
    if (!offset) return;
    offsets.as<float>()[filter] = *offset;
  }

  Dims one_filter = given.dims();
  one_filter[axis] = 1;
  Value* data = product.input(0);
  GraphBuilder build(graph, &product, product.origins);
  Value* sums = build.add(product.op(), {data, build.constant(filled(DType::kFloat32, one_filter, 1))});
  sums->name = product.output()->name + " (sums)";
  Value* centred = graph.add_constant(axis == 0 ? weights : transposed(weights, {1, 0}), product.input(1)->name);
  Value* symmetric = build.add(product.op(), {data, centred});
  Value* whole = build.apply(Fn::kAdd, {symmetric, build.apply(Fn::kMul, {sums, build.constant(offsets)})});
  whole->name = product.output()->name;
  graph.replace_uses(product.output(), whole);
}

}  // namespace ingot
