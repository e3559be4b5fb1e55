#include "targets/cuda/merge_convs.h"

#include <algorithm>

#include "graph/interpreter.h"
#include "graph/ops/movement.h"
#include "graph/ops/window.h"
#include "graph/origins.h"

namespace ingot::cuda {
namespace {

/// Below this many results for each multiprocessor, the two convolutions are better run side by side.
constexpr std::int64_t kFewestMergedResults = 8192;

struct Summand {
  const Node* conv = nullptr;
  Value* bias = nullptr;
  std::vector<std::string> origins;
};

bool is_add(const Node* node) {
  return node != nullptr && node->as<Pointwise>() != nullptr && node->as<Pointwise>()->fn == Fn::kAdd;
}

std::optional<Summand> as_summand(const Value* value, const Shape& shape) {
  Summand summand;
  if (const Node* add = value->producer();
      value->has_one_use() && is_add(add) && add->input(1)->constant() != nullptr) {
    summand = {nullptr, add->input(1), add->origins};
    value = add->input(0);
  }
  const auto* conv = value->produced_by<Conv>();
  if (conv == nullptr || !value->has_one_use() || value->shape() != shape) return std::nullopt;
  summand.conv = value->producer();
  summand.origins.insert(summand.origins.begin(), summand.conv->origins.begin(), summand.conv->origins.end());
  const Shape none(conv->window.rank(), 0);
  // The operand may have to be copied, which pays only if it is the narrower tensor.
  const Extent& channels = summand.conv->input(0)->shape()[1];
  const bool suits = conv->groups == 1 && element_count(conv->window.size) == 1 && conv->window.pad_before == none &&
                     conv->window.pad_after == none && summand.conv->input(1)->constant() != nullptr &&
                     exact_div(channels, 8).has_value() && channels.typical() < shape[1].typical();
  return suits ? std::optional(summand) : std::nullopt;
}

Value* folded(GraphBuilder& builder, const Op& op, const Values& constants) {
  Bindings none;
  const Node* node = builder.add_node(op, constants);
  return builder.constant(evaluate(*node, {*constants[0]->constant(), *constants[1]->constant()}, none).front());
}

Value* strided_operand(const Node& conv, GraphBuilder& builder) {
  const Window& window = conv.as<Conv>()->window;
  Value* x = conv.input(0);
  for (int axis = 0; axis < window.rank(); ++axis)
    x = builder.slice(x, axis + 2, 0, conv.output()->shape()[axis + 2], window.stride[axis]);
  return x;
}

}  // namespace

Value* merge_summed_convs(const Node& sum, GraphBuilder& builder, const Gpu& gpu) {
  if (!is_add(&sum) || element_count(sum.output()->shape()).typical() < kFewestMergedResults * gpu.multiprocessors)
    return nullptr;
  const std::optional<Summand> first = as_summand(sum.input(0), sum.output()->shape());
  const std::optional<Summand> second = as_summand(sum.input(1), sum.output()->shape());
  if (!first || !second) return nullptr;
  // INT8 weights would have to share their scales, which is not what was calibrated.
  const std::vector<Storage>& narrowed = first->conv->narrowed_operands;
  if (narrowed.empty() || narrowed != second->conv->narrowed_operands || size_of(narrowed[0].dtype) != 2)
    return nullptr;

  std::vector<std::string> origins = first->origins;
  for (const auto* more : {&second->origins, &sum.origins}) add_origins(origins, *more);
  Value* joined =
      builder.add(Concat{1}, {strided_operand(*first->conv, builder), strided_operand(*second->conv, builder)});
  joined->narrowed = narrowed[0];
  Conv conv = *first->conv->as<Conv>();
  std::ranges::fill(conv.window.stride, 1);
  Value* result =
      builder.add(conv, {joined, folded(builder, Concat{1}, {first->conv->input(1), second->conv->input(1)})});
  result->producer()->narrowed_operands = narrowed;
  result->producer()->origins = origins;

  Value* bias = first->bias != nullptr ? first->bias : second->bias;
  if (first->bias != nullptr && second->bias != nullptr)
    bias = folded(builder, Pointwise{Fn::kAdd}, {first->bias, second->bias});
  return bias != nullptr ? builder.apply(Fn::kAdd, {result, bias}) : result;
}

}  // namespace ingot::cuda
