#include <cmath>
#include <limits>

#include "graph/ops/matmul.h"
#include "graph/ops/reduce.h"
#include "graph/ops/views.h"
#include "passes/match.h"
#include "passes/rules.h"

namespace ingot::passes {
namespace {

// An attention kernel keeps a tile of whole heads in registers. Anything wider is better off as two products.
constexpr std::int64_t kMaxHeadDepth = 256;
constexpr int kMaxScoreSteps = 7;
constexpr int kMaxViewSteps = 4;
// Adding a float32 score to this leaves it unchanged, so adding it is the same as overwriting the score with it.
constexpr double kAbsorbingMask = -1e30;
// Beside any real score, this weighs exactly nothing.
constexpr double kWeightlessMask = -1e9;

Shape batch_axes(const Shape& shape) { return {shape.begin(), shape.end() - 2}; }

Shape with_batch_axes(Shape batch, const Shape& matrices) {
  batch.insert(batch.end(), matrices.end() - 2, matrices.end());
  return batch;
}

bool reshapes_batch_only(const Node& node) {
  if (node.as<Reshape>() == nullptr || node.input(0)->rank() < 2 || node.output()->rank() < 2) return false;
  return with_batch_axes({}, node.input(0)->shape()) == with_batch_axes({}, node.output()->shape());
}

/// Looks through nodes that change neither the matrices nor, by more than rounding, their values.
Value* skip_batch_reshapes_and_casts(Value* value) {
  for (int step = 0; step < kMaxViewSteps && value->has_one_use() && value->producer() != nullptr; ++step) {
    const Node& node = *value->producer();
    if (!reshapes_batch_only(node) && !(node.as<Cast>() != nullptr && is_float(node.input(0)->dtype()))) break;
    value = node.input(0);
  }
  return value;
}

/// One node on the way from q k^T to the softmax, and which of its operands carries the scores.
struct ScoreStep {
  const Node* node;
  int operand;
};

/// The MatMul that `scores` comes from. `steps` gets the way from there, in order.
const Node* trace_scores(const Value* scores, std::vector<ScoreStep>& steps, int budget = kMaxScoreSteps) {
  const Node* node = scores->producer();
  if (node == nullptr || !scores->has_one_use() || !is_float(scores->dtype())) return nullptr;
  if (node->as<MatMul>() != nullptr) return node;
  for (int operand = 0; budget > 0 && operand < static_cast<int>(node->inputs().size()); ++operand) {
    const Value* input = node->input(operand);
    const auto scaled = as_scaled(scores);
    const bool masks = applies(*node, Fn::kSelect) && operand > 0 && uniform_value(node->input(3 - operand));
    const bool keeps_shape = applies(*node, Fn::kAdd) || node->as<Cast>() != nullptr || masks ||
                             (scaled && scaled->variable == input && scaled->factor > 0);
    if (!reshapes_batch_only(*node) && !(keeps_shape && input->shape() == scores->shape())) continue;
    if (const Node* product = trace_scores(input, steps, budget - 1)) {
      steps.push_back({node, operand});
      return product;
    }
  }
  return nullptr;
}

/// The scores as `scale * q k^T + bias`.
struct Scores {
  double scale = 1;
  Value* bias = nullptr;
  Shape shape;  ///< What the bias broadcasts to.

  void move_bias_to(const Shape& new_shape, GraphBuilder& build) {
    if (bias != nullptr && shape != new_shape) {
      const auto narrow = reshaped_broadcast(bias->shape(), shape, new_shape);
      if (narrow) {
        bias = build.reshape(bias, *narrow);
      } else {
        const Shape own = with_rank(bias->shape(), static_cast<int>(shape.size()));
        bias = build.reshape(build.expand(bias, with_batch_axes(batch_axes(shape), own)),
                             with_batch_axes(batch_axes(new_shape), own));
      }
    }
    shape = new_shape;
  }
};

std::optional<Scores> replay(const Node& product, const std::vector<ScoreStep>& steps, GraphBuilder& build) {
  Scores scores{.shape = product.output()->shape()};
  bool must_stay_only_bias = false;
  for (const auto& [node, operand] : steps) {
    const DType dtype = node->output()->dtype();
    if (node->as<Reshape>() != nullptr) continue;
    if (scores.bias != nullptr) scores.bias = build.cast(scores.bias, dtype);
    if (node->as<Cast>() != nullptr) continue;
    if (const auto scaled = as_scaled(node->output())) {
      if (must_stay_only_bias && (scaled->factor < 1e-3 || scaled->factor > 1e3)) return std::nullopt;
      scores.scale *= scaled->factor;
      if (scores.bias != nullptr)
        scores.bias = build.apply(Fn::kMul, {scores.bias, build.scalar(scaled->factor, dtype)});
      continue;
    }
    if (must_stay_only_bias) return std::nullopt;
    scores.move_bias_to(node->output()->shape(), build);
    if (applies(*node, Fn::kAdd)) {
      Value* term = node->input(1 - operand);
      scores.bias = scores.bias != nullptr ? build.apply(Fn::kAdd, {scores.bias, term}) : term;
      continue;
    }
    // A row that is masked throughout must still come out even, which adding a moderate number would not give.
    double fill = uniform_value(node->input(3 - operand)).value_or(0);
    if (!(fill <= kWeightlessMask) || (dtype == DType::kFloat64 && std::isfinite(fill))) return std::nullopt;
    if (fill > kAbsorbingMask) {
      if (scores.bias != nullptr) return std::nullopt;
      fill = kAbsorbingMask;
      must_stay_only_bias = true;
    }
    Values choices{node->input(0), nullptr, nullptr};
    choices[operand] = scores.bias != nullptr ? scores.bias : build.scalar(0, dtype);
    choices[3 - operand] = build.scalar(fill, dtype);
    scores.bias = build.apply(Fn::kSelect, choices);
  }
  return scores;
}

/// `x` without a factor that it was given before or between its views. The factor goes into `scale`.
Value* without_factor(Value* x, double& scale, GraphBuilder& build, int budget = kMaxViewSteps) {
  if (budget == 0 || x->producer() == nullptr) return x;
  if (const auto scaled = as_scaled(x); scaled && scaled->factor > 0 && x->has_one_use()) {
    scale *= scaled->factor;
    return without_factor(scaled->variable, scale, build, budget - 1);
  }
  if (!is_rearrangement(*x->producer()) || !x->has_one_use()) return x;
  Value* source = without_factor(x->producer()->input(0), scale, build, budget - 1);
  return source == x->producer()->input(0) ? x : build.add(x->producer()->op(), {source});
}

/// Splits batch axes into [batch, heads]. Where a model has joined the two, its views of q show how.
Shape batch_and_heads(const Shape& batch, const Value* q) {
  if (batch.size() == 2) return batch;
  const Extent count = element_count(batch);
  const Extent depth = q->shape().back();
  for (int step = 0; batch.size() == 1 && step < kMaxViewSteps && q->producer() != nullptr; ++step) {
    if (!is_rearrangement(*q->producer())) break;
    const bool reshapes = q->produced_by<Reshape>() != nullptr;
    q = q->producer()->input(0);
    if (!reshapes || q->rank() < 2) continue;
    const auto heads = q->rank() == 4 && q->shape()[3] == depth ? q->shape()[1] : exact_div(q->shape().back(), depth);
    if (!heads || !heads->is_constant() || heads->constant() < 2) continue;
    if (const auto items = exact_div(count, *heads)) return {*items, *heads};
  }
  if (batch.size() < 2) return {count, 1};
  return {element_count(Shape(batch.begin(), batch.end() - 1)), batch.back()};
}

/// The p of `isnan(p) ? 0 : p`, with which PyTorch zeroes the rows that are masked throughout.
Value* guarded_probabilities(const Value* value) {
  const Node* select = made_by(value, Fn::kSelect);
  const Node* test = select != nullptr ? made_by(select->input(0), Fn::kIsNan) : nullptr;
  if (test == nullptr || !value->has_one_use() || !test->output()->has_one_use()) return nullptr;
  Value* p = select->input(2);
  const bool guards = test->input(0) == p && uniform_value(select->input(1)) == 0 && p->shape() == value->shape();
  return guards && p->uses().size() == 2 && !p->is_graph_output() ? p : nullptr;
}

bool is_provably_finite(const Value* bias) {
  const Node* select = made_by(bias, Fn::kSelect);
  const auto is_finite = [](const Value* value) { return std::isfinite(uniform_value(value).value_or(NAN)); };
  return select != nullptr && is_finite(select->input(1)) && is_finite(select->input(2));
}

// Finite q and k give a row of NaN only where the largest bias of the row is not finite.
Value* zero_masked_rows(Value* attended, Value* bias, GraphBuilder& build) {
  Value* largest = build.add(Reduce{Reduce::Kind::kMax, {3}}, {bias});
  Value* infinity = build.scalar(std::numeric_limits<double>::infinity(), bias->dtype());
  Value* is_live = build.apply(Fn::kLess, {build.apply(Fn::kAbs, {largest}), infinity});
  return build.apply(Fn::kSelect, {is_live, attended, build.scalar(0, attended->dtype())});
}

bool fits_a_head(const Extent& depth) {
  return depth.is_constant() && depth.constant() > 0 && depth.constant() <= kMaxHeadDepth;
}

// softmax(scale * q k^T + bias) v => attention(q, k, v, bias)
Value* recognise_attention(const Node& node, GraphBuilder& build) {
  if (node.as<MatMul>() == nullptr || node.input(1)->constant() != nullptr) return nullptr;
  const Value* weights = skip_batch_reshapes_and_casts(node.input(0));
  const Value* guarded = guarded_probabilities(weights);
  const Value* probabilities = guarded != nullptr ? guarded : weights;
  const auto* softmax = probabilities->produced_by<Softmax>();
  if (softmax == nullptr || softmax->logarithm || softmax->axis != probabilities->rank() - 1) return nullptr;
  if (guarded == nullptr && !probabilities->has_one_use()) return nullptr;

  std::vector<ScoreStep> steps;
  const Node* product = trace_scores(probabilities->producer()->input(0), steps);
  const Shape& result_shape = node.output()->shape();
  if (product == nullptr || product->input(1)->constant() != nullptr) return nullptr;
  if (product->output()->dtype() != node.output()->dtype()) return nullptr;
  if (!fits_a_head(product->input(0)->shape().back()) || !fits_a_head(result_shape.back())) return nullptr;
  if (element_count(batch_axes(result_shape)) != element_count(batch_axes(product->output()->shape()))) return nullptr;

  std::optional<Scores> scores = replay(*product, steps, build);
  if (!scores) return nullptr;
  Value* q = without_factor(product->input(0), scores->scale, build);
  Value* k = without_factor(product->input(1), scores->scale, build);
  Value* v = node.input(1);
  if (!product->as<MatMul>()->transpose_b) k = build.transpose(k, matrix_transposition(k->rank()));
  if (node.as<MatMul>()->transpose_b) v = build.transpose(v, matrix_transposition(v->rank()));
  if (!std::isnormal(static_cast<float>(scores->scale))) return nullptr;
  // The scale is kept as a float32.
  if (q->dtype() == DType::kFloat64 && static_cast<float>(scores->scale) != scores->scale) return nullptr;

  const Shape batch = batch_and_heads(batch_axes(scores->shape), q);
  const auto as_heads = [&](Value* x, const Node& user) {
    Value* whole = build.expand(x, with_batch_axes(batch_axes(user.output()->shape()), x->shape()));
    return build.reshape(whole, with_batch_axes(batch, x->shape()));
  };
  Values operands{as_heads(q, *product), as_heads(k, *product), as_heads(v, node)};
  const bool may_mask_whole_rows = guarded != nullptr && scores->bias != nullptr && !is_provably_finite(scores->bias);
  if (scores->bias != nullptr) {
    // Narrowing a bias would turn the largest finite masks into infinities.
    if (scores->bias->dtype() != q->dtype()) {
      const auto* widening = scores->bias->produced_by<Cast>();
      if (widening == nullptr || scores->bias->producer()->input(0)->dtype() != q->dtype()) return nullptr;
      scores->bias = scores->bias->producer()->input(0);
    }
    scores->move_bias_to(with_batch_axes(batch, scores->shape), build);
    operands.push_back(build.reshape(scores->bias, with_rank(scores->bias->shape(), 4)));
  }
  Value* attended = build.add(Attention{static_cast<float>(scores->scale)}, operands);
  if (may_mask_whole_rows) attended = zero_masked_rows(attended, operands.back(), build);
  return build.reshape(attended, result_shape);
}

// A bias broadcasts anyway, and its kernel reads less of a small one.
Value* broadcast_attention_bias(const Node& node, GraphBuilder& build) {
  if (node.as<Attention>() == nullptr || node.inputs().size() < 4) return nullptr;
  Values operands = node.inputs();
  if (operands[3]->produced_by<Expand>() == nullptr) return nullptr;
  Value* bias = operands[3]->producer()->input(0);
  operands[3] = build.reshape(bias, with_rank(bias->shape(), 4));
  return build.add(node.op(), operands);
}

}  // namespace

Rules attention_rules() {
  return {{"recognise_attention", recognise_attention}, {"broadcast_attention_bias", broadcast_attention_bias}};
}

}  // namespace ingot::passes
