#include "graph/builder.h"
#include "graph/ops/reduce.h"
#include "passes/fusion.h"

namespace ingot {
namespace {

Value* spell_out_softmax(GraphBuilder& build, Value* x, const Softmax& softmax, bool holds_rows) {
  const std::vector<int> axes{softmax.axis};
  const Node* statistics =
      holds_rows ? nullptr : build.add_node(Statistics{Statistics::Kind::kMaxAndExpSum, axes}, {x});
  Value* largest = holds_rows ? build.add(Reduce{Reduce::Kind::kMax, axes}, {x}) : statistics->output(0);
  Value* shifted = build.apply(Fn::kSub, {x, largest});
  Value* powers = holds_rows || !softmax.logarithm ? build.apply(Fn::kExp, {shifted}) : nullptr;
  Value* sum = holds_rows ? build.add(Reduce{Reduce::Kind::kSum, axes}, {powers}) : statistics->output(1);
  if (softmax.logarithm) return build.apply(Fn::kSub, {shifted, build.apply(Fn::kLog, {sum})});
  return build.apply(Fn::kMul, {powers, build.apply(Fn::kReciprocal, {sum})});
}

Value* spell_out_normalize(GraphBuilder& build, Value* x, const Normalize& normalize, bool holds_rows) {
  const Reduce mean{Reduce::Kind::kMean, normalize.axes};
  Value* variance = nullptr;
  if (normalize.centred && !holds_rows) {
    const Node* statistics = build.add_node(Statistics{Statistics::Kind::kMeanAndVariance, normalize.axes}, {x});
    x = build.apply(Fn::kSub, {x, statistics->output(0)});
    variance = statistics->output(1);
  } else {
    if (normalize.centred) x = build.apply(Fn::kSub, {x, build.add(mean, {x})});
    variance = build.add(mean, {build.apply(Fn::kMul, {x, x})});
  }
  Value* padded = build.apply(Fn::kAdd, {variance, build.scalar(normalize.epsilon, x->dtype())});
  return build.apply(Fn::kMul, {x, build.apply(Fn::kReciprocal, {build.apply(Fn::kSqrt, {padded})})});
}

}  // namespace

void split_normalizations(Graph& graph, const std::function<bool(const Node& node)>& holds_rows) {
  for (auto next = graph.nodes().begin(); next != graph.nodes().end();) {
    Node& node = *next++;
    const auto* softmax = node.as<Softmax>();
    const auto* normalize = node.as<Normalize>();
    if (softmax == nullptr && normalize == nullptr) continue;

    Value* old_result = node.output();
    const DType dtype = old_result->dtype();
    const bool in_rows = holds_rows && holds_rows(node);
    GraphBuilder build(graph, &node, node.origins);
    Value* x = build.cast(node.input(0), dtype == DType::kFloat64 ? dtype : DType::kFloat32);
    Value* result = build.cast(softmax != nullptr ? spell_out_softmax(build, x, *softmax, in_rows)
                                                  : spell_out_normalize(build, x, *normalize, in_rows),
                               dtype);
    result->name = old_result->name;
    result->narrowed = old_result->narrowed;
    graph.replace_uses(old_result, result);
    graph.erase(&node);
  }
}

}  // namespace ingot
