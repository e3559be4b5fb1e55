#include "targets/cuda/prepare.h"

#include <algorithm>
#include <cstring>

#include "graph/builder.h"
#include "graph/ops/check_indices.h"
#include "graph/ops/matmul.h"
#include "graph/ops/reduce.h"
#include "graph/ops/window.h"
#include "targets/cuda/lowering/attention.h"
#include "targets/cuda/lowering/reduction.h"
#include "targets/cuda/merge_convs.h"
#include "targets/cuda/transposed_convs.h"

namespace ingot::cuda {
namespace {

/// Each gives what replaces the node's result, or null.
using Rewrite = Value* (*)(const Node& node, GraphBuilder& builder, const Gpu& gpu);

// attention(q, k, v, bias) => softmax(scale * q k^T + bias) v
Value* spell_out_attention(const Node& node, GraphBuilder& builder, const Gpu& gpu) {
  const auto* attention = node.as<Attention>();
  if (attention == nullptr || has_flash_kernel(node, gpu)) return nullptr;
  const std::vector<Storage>& narrowed = node.narrowed_operands;
  Value* scores = builder.add(MatMul{true}, {node.input(0), node.input(1)});
  if (narrowed.size() >= 3) scores->producer()->narrowed_operands = {narrowed[0], narrowed[1]};
  scores = builder.apply(Fn::kMul, {scores, builder.scalar(attention->scale, scores->dtype())});
  if (node.inputs().size() > 3) scores = builder.apply(Fn::kAdd, {scores, node.input(3)});
  Value* weights = builder.add(Softmax{3}, {scores});
  Value* result = builder.add(MatMul{}, {weights, node.input(2)});
  if (narrowed.size() >= 3) {
    Storage shares = narrowed[2];
    shares.scale = shares.dtype == DType::kInt8 ? 1.0F / 127 : 1;
    result->producer()->narrowed_operands = {shares, narrowed[2]};
    if (!shares.tf32) weights->narrowed = shares;
  }
  return result;
}

// Windows that tile a thin image exactly, as a vision transformer's do, are a view of it with deep channels.
Value* unfold_patches(const Node& node, GraphBuilder& builder, const Gpu& /*gpu*/) {
  const auto* conv = node.as<Conv>();
  if (conv == nullptr || conv->groups != 1 || conv->window.rank() != 2) return nullptr;
  const Window& window = conv->window;
  const Shape& input = node.input(0)->shape();
  const Shape& output = node.output()->shape();
  const Tensor* weights = node.input(1)->constant();
  const Window single{{1, 1}, {1, 1}, {1, 1}, {0, 0}, {0, 0}};
  if (weights == nullptr || weights->size() == 0 || input[1].typical() >= 8 || element_count(window.size) < 32 ||
      window.stride != window.size || window.dilation != single.dilation || window.pad_before != single.pad_before ||
      window.pad_after != single.pad_after) {
    return nullptr;
  }
  Value* x = node.input(0);
  for (const int axis : {2, 3}) x = builder.slice(x, axis, 0, output[axis] * window.size[axis - 2]);
  x = builder.reshape(x, {input[0], input[1], output[2], window.size[0], output[3], window.size[1]});
  const std::int64_t depth = weights->size() / weights->dims()[0];
  x = builder.reshape(builder.transpose(x, {0, 1, 3, 5, 2, 4}), {input[0], depth, output[2], output[3]});
  Value* result =
      builder.add(Conv{single}, {x, builder.constant(weights->reshaped({weights->dims()[0], depth, 1, 1}))});
  result->producer()->narrowed_operands = node.narrowed_operands;
  return result;
}

// Groups too thin for a tile are joined into wider ones, with zeros between them.
Value* widen_groups(const Node& node, GraphBuilder& builder, const Gpu& /*gpu*/) {
  constexpr std::int64_t kTile = 32;
  const auto* conv = node.as<Conv>();
  const Tensor* weights = conv != nullptr ? node.input(1)->constant() : nullptr;
  if (weights == nullptr || weights->size() == 0 || conv->groups == 1 || conv->window.rank() > 2 ||
      node.narrowed_operands.empty())
    return nullptr;
  const std::int64_t inputs = weights->dims()[1];
  const std::int64_t outputs = weights->dims()[0] / conv->groups;
  if (inputs == 1 || (inputs % 16 == 0 && outputs % 8 == 0 && inputs >= kTile)) return nullptr;
  std::int64_t joined = 1;
  while (joined < conv->groups && (conv->groups % joined != 0 || joined * inputs < kTile || joined * inputs % 16 != 0 ||
                                   joined * outputs % 8 != 0)) {
    ++joined;
  }
  if (joined == 1 || joined * inputs > 8 * kTile) return nullptr;

  Dims dims = weights->dims();
  dims[1] *= joined;
  Tensor widened = Tensor::zeros(weights->dtype(), dims);
  const std::size_t filter_bytes = weights->bytes() / dims[0];
  for (std::int64_t filter = 0; filter < dims[0]; ++filter) {
    std::memcpy(static_cast<char*>(widened.data()) + (filter * joined + filter / outputs % joined) * filter_bytes,
                static_cast<const char*>(weights->data()) + filter * filter_bytes, filter_bytes);
  }
  Value* result = builder.add(Conv{conv->window, conv->groups / joined}, {node.input(0), builder.constant(widened)});
  result->producer()->narrowed_operands = node.narrowed_operands;
  return result;
}

// A kernel cannot stop a run, so it clamps its indices. See runtime/input_indices.h.
void drop_index_checks(Graph& graph) {
  for (Node& node : graph.nodes()) {
    if (node.as<CheckIndices>() != nullptr) graph.replace_uses(node.output(), node.input(0));
  }
  graph.remove_dead();
}

}  // namespace

void prepare(Graph& graph, const Gpu& gpu) {
  drop_index_checks(graph);
  unfold_transposed_convs(graph);
  for (Node& node : graph.nodes()) {
    GraphBuilder builder(graph, &node, node.origins);
    for (const Rewrite rewrite : {spell_out_attention, unfold_patches, widen_groups, merge_summed_convs}) {
      Value* result = rewrite(node, builder, gpu);
      if (result == nullptr) continue;
      result->name = node.output()->name;
      result->narrowed = node.output()->narrowed;
      graph.replace_uses(node.output(), result);
      break;
    }
  }
  graph.remove_dead();

  // Splitting adds values, so the answers are taken first.
  const std::vector<Layout> layouts = prefer_layouts(graph);
  std::vector<bool> by_rows(graph.node_id_limit());
  for (const Node& node : graph.nodes()) {
    if (node.as<Softmax>() == nullptr && node.as<Normalize>() == nullptr) continue;
    by_rows[node.id()] = reduces_rows(node, layouts[node.input(0)->id()], gpu);
  }
  split_normalizations(graph, [&](const Node& node) { return by_rows[node.id()]; });
}

}  // namespace ingot::cuda
