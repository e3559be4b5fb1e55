#include "precision/bias_correction.h"

#include <algorithm>
#include <numeric>

#include "graph/builder.h"
#include "graph/interpreter.h"
#include "graph/loops.h"
#include "graph/ops/window.h"
#include "precision/choices.h"

namespace ingot {
namespace {

// One number for each output channel, shaped to broadcast over the result.
Tensor correction_for(const Node& node, const std::vector<double>& sums, double count) {
  const auto* conv = node.as<Conv>();
  Tensor weights = node.input(1)->constant()->converted(DType::kFloat32);
  if (weight_axis(node, 1) != 0) weights = transposed(weights, {1, 0});
  const Tensor rounded = round_weights(weights, 0, {DType::kInt8});
  const auto [filters, channels, taps] = split_at(weights.dims(), 1);
  const std::int64_t filters_in_group = conv != nullptr ? filters / conv->groups : filters;

  Dims dims(conv != nullptr ? node.output()->rank() - 1 : 1, 1);
  dims[0] = filters;
  Tensor correction(DType::kFloat32, dims);
  const float* exact = weights.as<float>().data();
  const float* stored = rounded.as<float>().data();
  for (std::int64_t filter = 0; filter < filters; ++filter) {
    double shift = 0;
    for (std::int64_t channel = 0; channel < channels; ++channel) {
      const double sum = sums[filter / filters_in_group * channels + channel];
      for (std::int64_t tap = 0; tap < taps; ++tap) shift += (*exact++ - *stored++) * sum;
    }
    correction.as<float>()[filter] = static_cast<float>(shift / count);
  }
  return correction;
}

// Into the bias that follows the product, if there is one.
bool fold_into_bias(Graph& graph, const Value& product, const Tensor& correction) {
  if (!product.has_one_use()) return false;
  const Use use = product.uses().front();
  const auto* pointwise = use.node->as<Pointwise>();
  if (pointwise == nullptr || pointwise->fn != Fn::kAdd) return false;
  const Value& bias = *use.node->input(1 - use.operand);
  const Tensor* old = bias.constant();
  if (old == nullptr || old->size() != correction.size() || old->rank() < correction.rank() ||
      !std::equal(correction.dims().rbegin(), correction.dims().rend(), old->dims().rbegin())) {
    return false;
  }
  Tensor sum = old->converted(DType::kFloat32).clone();
  for (std::int64_t i = 0; i < sum.size(); ++i) sum.as<float>()[i] += correction.as<float>()[i];
  graph.set_input(use.node, 1 - use.operand, graph.add_constant(sum.converted(old->dtype()), bias.name));
  return true;
}

void add_after(Graph& graph, Node& node, Node* next, const Tensor& correction) {
  Value* product = node.output();
  GraphBuilder build(graph, next, node.origins);
  Value* corrected = build.apply(Fn::kAdd, {product, build.constant(correction.converted(product->dtype()))});
  graph.replace_uses(product, corrected);
  graph.set_input(corrected->producer(), 0, product);
  std::swap(corrected->name, product->name);
  std::swap(corrected->narrowed, product->narrowed);
}

}  // namespace

void BiasCorrection::observe(const Value& value, const Tensor& tensor) {
  for (const Use& use : value.uses()) {
    if (use.operand != 0 || !has_int8_form(*use.node) || tensor.size() == 0) continue;
    const Tensor wide = tensor.converted(DType::kFloat32);
    const AxisSplit split = split_at(tensor.dims(), use.node->as<Conv>() != nullptr ? 1 : tensor.rank() - 1);
    Product& product = products_[use.node->id()];
    product.sums.resize(split.extent);
    product.count += static_cast<double>(split.outer * split.inner);
    const float* run = wide.as<float>().data();
    for (std::int64_t outer = 0; outer < split.outer; ++outer) {
      for (double& sum : product.sums) {
        sum = std::accumulate(run, run + split.inner, sum);
        run += split.inner;
      }
    }
  }
}

void BiasCorrection::apply(Graph& graph) {
  for (auto next = graph.nodes().begin(); next != graph.nodes().end();) {
    Node& node = *next++;
    const auto found = products_.find(node.id());
    if (found == products_.end() || arithmetic_of(node) != Precision::kInt8) continue;
    Product& product = found->second;
    if (!product.correction.defined()) product.correction = correction_for(node, product.sums, product.count);
    if (fold_into_bias(graph, *node.output(), product.correction)) continue;
    add_after(graph, node, next != graph.nodes().end() ? &*next : nullptr, product.correction);
  }
}

}  // namespace ingot
