#include <algorithm>
#include <map>

#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "passes/match.h"
#include "passes/rules.h"

namespace ingot::passes {
namespace {

// The whole result lives until its last slice is read, and every layer of a decoder reads the same encoder output.
constexpr std::size_t kMaxSiblings = 4;
// Each slice then starts on 16 bytes, which vector loads need.
constexpr std::int64_t kWidthMultiple = 8;

struct Sibling {
  Rewriter::Position matmul;
  Value* bias;
  Value* result;
  std::int64_t width;
};

std::optional<Sibling> as_sibling(Rewriter::Position position) {
  const Node& node = *position;
  if (node.as<MatMul>() == nullptr || node.input(0)->constant() != nullptr) return std::nullopt;
  const Value* weights = node.input(1);
  if (weights->constant() == nullptr || weights->rank() != 2 || !weights->has_one_use()) return std::nullopt;
  Sibling sibling{position, nullptr, node.output(), node.output()->shape().back().constant()};
  if (sibling.result->has_one_use() && applies(*sibling.result->uses()[0].node, Fn::kAdd)) {
    Value* sum = sibling.result->uses()[0].node->output();
    if (const auto biased = as_product(sum)) sibling = {position, biased->bias, sum, sibling.width};
  }
  // A pointwise user is better off in the stores of its own product.
  const std::vector<Use>& uses = sibling.result->uses();
  const bool fuses = std::any_of(uses.begin(), uses.end(), [](const Use& use) { return is_elementwise(*use.node); });
  if (fuses || sibling.result->is_graph_output() || sibling.width % kWidthMultiple != 0) return std::nullopt;
  return sibling;
}

Values as_one_product(const std::vector<Sibling>& siblings, GraphBuilder& build) {
  const Node& first = *siblings.front().matmul;
  const DType dtype = first.output()->dtype();
  Values weights;
  Values biases;
  bool biased = false;
  for (const Sibling& sibling : siblings) {
    weights.push_back(sibling.matmul->input(1));
    biased = biased || sibling.bias != nullptr;
    const Tensor bias = sibling.bias != nullptr ? *sibling.bias->constant() : Tensor::zeros(dtype, {sibling.width});
    biases.push_back(build.expand(build.constant(bias.reshaped({bias.size()})), {sibling.width}));
  }
  Value* all_weights = build.add(Concat{first.as<MatMul>()->transpose_b ? 0 : 1}, weights);
  Value* whole = build.add(first.op(), {first.input(0), all_weights});
  if (biased) whole = build.apply(Fn::kAdd, {whole, build.add(Concat{0}, biases)});

  Values slices;
  std::int64_t start = 0;
  for (const Sibling& sibling : siblings) {
    slices.push_back(build.slice(whole, whole->rank() - 1, start, sibling.width));
    start += sibling.width;
  }
  return slices;
}

}  // namespace

void merge_sibling_products(Rewriter& rewriter) {
  std::vector<std::vector<Sibling>> families;
  std::map<std::pair<int, bool>, std::size_t> open_family;  // By operand and layout of the weights.
  std::list<Node>& nodes = rewriter.graph().nodes();
  for (auto position = nodes.begin(); position != nodes.end(); ++position) {
    const auto sibling = as_sibling(position);
    if (!sibling) continue;
    const std::pair key{position->input(0)->id(), position->as<MatMul>()->transpose_b};
    std::size_t& index = open_family.try_emplace(key, families.size()).first->second;
    if (index < families.size() && families[index].size() == kMaxSiblings) index = families.size();
    if (index == families.size()) families.emplace_back();
    families[index].push_back(*sibling);
  }
  for (const std::vector<Sibling>& siblings : families) {
    if (siblings.size() < 2) continue;
    Values results;
    for (const Sibling& sibling : siblings) results.push_back(sibling.result);
    rewriter.attempt("merge_sibling_products", siblings.front().matmul, results,
                     [&](GraphBuilder& build) { return as_one_product(siblings, build); });
  }
}

}  // namespace ingot::passes
