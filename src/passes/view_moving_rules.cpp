#include <algorithm>

#include "graph/ops/matmul.h"
#include "graph/ops/views.h"
#include "passes/match.h"
#include "passes/rules.h"

namespace ingot::passes {
namespace {

constexpr std::size_t kMaxMovedViews = 4;
constexpr int kMaxStoreSteps = 6;

/// Whether `value` is the result of a product, or of pointwise nodes that will run in the product's stores.
bool is_stored_by_product(const Value* value, int budget = kMaxStoreSteps) {
  if (as_product(value)) return true;
  const Node* node = value->producer();
  if (budget == 0 || node == nullptr || !is_elementwise(*node)) return false;
  return std::any_of(node->inputs().begin(), node->inputs().end(), [&](const Value* input) {
    return input->has_one_use() && input->shape() == value->shape() && is_stored_by_product(input, budget - 1);
  });
}

/// Rearrangements that each have one use, and the value that they start from.
struct ViewChain {
  Value* source;
  std::vector<const Node*> views;  // In order.
};

ViewChain chain_ending_in(Value* value) {
  ViewChain chain{value, {}};
  while (chain.views.size() < kMaxMovedViews && chain.source->has_one_use() && chain.source->producer() != nullptr &&
         is_rearrangement(*chain.source->producer())) {
    chain.views.insert(chain.views.begin(), chain.source->producer());
    chain.source = chain.source->producer()->input(0);
  }
  return chain;
}

/// A product with one matrix treats each row alone, so it does not care how the rows are arranged.
std::optional<Product> as_rowwise_product(const Value* value) {
  const auto product = as_product(value);
  return product && product->node->as<MatMul>() != nullptr && product->node->input(1)->rank() == 2 ? product
                                                                                                   : std::nullopt;
}

bool moves_whole_rows(const Node& view) {
  const Value* result = view.output();
  if (const auto* transpose = view.as<Transpose>())
    return !transpose->order.empty() && transpose->order.back() == result->rank() - 1;
  return result->rank() >= 2 && result->shape().back() == view.input(0)->shape().back();
}

Value* multiply_rows(const Product& product, Value* rows, GraphBuilder& build) {
  Value* result = build.add(product.node->op(), {rows, product.node->input(1)});
  if (product.bias == nullptr) return result;
  return build.apply(Fn::kAdd, {result, build.reshape(product.bias, {element_count(product.bias->shape())})});
}

// f(view(x w + b), y) => f(view(x) w + b, y). There the views usually cancel those that made x.
Value* move_views_before_product(const Node& node, int operand, const ViewChain& chain, GraphBuilder& build) {
  const auto product = as_rowwise_product(chain.source);
  const auto keeps_rows = [](const Node* view) { return moves_whole_rows(*view); };
  if (!product || !std::all_of(chain.views.begin(), chain.views.end(), keeps_rows)) return nullptr;
  Value* rows = product->node->input(0);
  for (const Node* view : chain.views) {
    Shape shape = view->output()->shape();
    shape.back() = rows->shape().back();
    rows = view->as<Reshape>() != nullptr ? build.reshape(rows, shape) : build.add(view->op(), {rows});
  }
  Values inputs = node.inputs();
  inputs[operand] = multiply_rows(*product, rows, build);
  return build.add(node.op(), inputs);
}

/// What broadcasts to the operand of `view` as `y` broadcasts to its result, or null.
Value* before_view(Value* y, const Node& view, GraphBuilder& build) {
  if (y->rank() == 0) return y;
  if (const auto* transpose = view.as<Transpose>()) {
    std::vector<int> inverse(transpose->order.size());
    for (std::size_t axis = 0; axis < inverse.size(); ++axis) inverse[transpose->order[axis]] = static_cast<int>(axis);
    return build.transpose(build.reshape(y, with_rank(y->shape(), view.output()->rank())), inverse);
  }
  const auto shape = reshaped_broadcast(y->shape(), view.output()->shape(), view.input(0)->shape());
  return shape ? build.reshape(y, *shape) : nullptr;
}

// f(view(p), y) => view(f(p, inverse view(y)))
Value* move_views_after(const Node& node, int operand, const ViewChain& chain, GraphBuilder& build) {
  Values inputs = node.inputs();
  for (int other = 0; other < static_cast<int>(inputs.size()); ++other) {
    for (auto view = chain.views.rbegin(); other != operand && view != chain.views.rend(); ++view) {
      inputs[other] = before_view(inputs[other], **view, build);
      if (inputs[other] == nullptr) return nullptr;
    }
  }
  inputs[operand] = chain.source;
  Value* result = build.add(node.op(), inputs);
  for (const Node* view : chain.views) result = build.add(view->op(), {result});
  return result;
}

// Clears the way between a product and a pointwise node, so that the node runs in the product's stores.
Value* move_views_aside(const Node& node, GraphBuilder& build) {
  if (!is_elementwise(node)) return nullptr;
  const Shape& shape = node.output()->shape();
  const auto fuses_already = [&](const Value* input) {
    return input->has_one_use() && input->shape() == shape && is_stored_by_product(input);
  };
  if (std::any_of(node.inputs().begin(), node.inputs().end(), fuses_already)) return nullptr;
  for (int operand = 0; operand < static_cast<int>(node.inputs().size()); ++operand) {
    const ViewChain chain = chain_ending_in(node.input(operand));
    if (chain.views.empty() || node.input(operand)->shape() != shape) continue;
    if (!chain.source->has_one_use() || !is_stored_by_product(chain.source)) continue;
    Value* moved = move_views_before_product(node, operand, chain, build);
    return moved != nullptr ? moved : move_views_after(node, operand, chain, build);
  }
  return nullptr;
}

// transpose(x) w + b => transpose(x w + b), where only views follow. The product then reads one dense matrix, and the
// transposition merges with those views.
Value* move_transpose_after_product(const Node& node, GraphBuilder& build) {
  const auto product = as_rowwise_product(node.output());
  const Node* transpose = product ? product->node->input(0)->producer() : nullptr;
  if (transpose == nullptr || transpose->as<Transpose>() == nullptr || !moves_whole_rows(*transpose)) return nullptr;
  const std::vector<Use>& uses = node.output()->uses();
  const bool only_views = std::all_of(uses.begin(), uses.end(), [](const Use& use) { return is_view(*use.node); });
  if (!only_views || node.output()->is_graph_output()) return nullptr;
  return build.add(transpose->op(), {multiply_rows(*product, transpose->input(0), build)});
}

}  // namespace

Rules view_moving_rules() {
  return {{"move_views_aside", move_views_aside}, {"move_transpose_after_product", move_transpose_after_product}};
}

}  // namespace ingot::passes
