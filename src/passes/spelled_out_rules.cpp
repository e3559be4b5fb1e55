#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "graph/ops/matmul.h"
#include "graph/ops/reduce.h"
#include "passes/match.h"
#include "passes/rules.h"

namespace ingot::passes {
namespace {

/// Whether a constant of the model is `wanted`, as nearly as its type and six printed digits allow.
bool is_near(double found, double wanted, DType dtype) {
  const double tolerance = dtype == DType::kFloat64   ? 1e-7
                           : size_of(dtype) == 4      ? 5e-6
                           : dtype == DType::kFloat16 ? 2e-3
                                                      : 1e-2;
  return std::abs(found - wanted) <= tolerance * std::abs(wanted);
}

/// A product of values and a number.
struct Factors {
  Values values;
  double number = 1;
};

void collect_factors(const Value* product, Factors& factors, int depth) {
  const auto descend = [&](Value* operand) {
    const bool is_product = made_by(operand, Fn::kMul) != nullptr || as_scaled(operand);
    if (depth > 0 && is_product && operand->has_one_use()) return collect_factors(operand, factors, depth - 1);
    factors.values.push_back(operand);
  };
  if (const auto scaled = as_scaled(product)) {
    factors.number *= scaled->factor;
    descend(scaled->variable);
  } else {
    std::for_each(product->producer()->inputs().begin(), product->producer()->inputs().end(), descend);
  }
}

/// The coefficients of 1, x, x^2 and x^3.
using Cubic = std::array<double, 4>;

std::optional<Cubic> as_cubic(const Value* value, const Value* x, int depth = 5) {
  if (value == x) return Cubic{0, 1, 0, 0};
  if (const auto number = uniform_value(value)) return Cubic{*number, 0, 0, 0};
  if (depth == 0) return std::nullopt;
  if (const auto scaled = as_scaled(value)) {
    auto cubic = as_cubic(scaled->variable, x, depth - 1);
    for (int power = 0; cubic && power < 4; ++power) (*cubic)[power] *= scaled->factor;
    return cubic;
  }
  const bool adds = made_by(value, Fn::kAdd) != nullptr;
  if (!adds && made_by(value, Fn::kMul) == nullptr) return std::nullopt;
  const auto a = as_cubic(value->producer()->input(0), x, depth - 1);
  const auto b = a ? as_cubic(value->producer()->input(1), x, depth - 1) : std::nullopt;
  if (!b) return std::nullopt;
  Cubic result{};
  for (int i = 0; i < 4; ++i) {
    if (adds) result[i] = (*a)[i] + (*b)[i];
    for (int j = 0; !adds && j < 4; ++j) {
      const double term = (*a)[i] * (*b)[j];
      if (i + j > 3 && term != 0) return std::nullopt;
      if (i + j <= 3) result[i + j] += term;
    }
  }
  return result;
}

bool is_cubic_of(const Value* value, const Value* x, const Cubic& wanted) {
  const auto found = as_cubic(value, x);
  return found && std::equal(found->begin(), found->end(), wanted.begin(),
                             [&](double a, double b) { return is_near(a, b, x->dtype()); });
}

/// The activation of `x` that equals `number * x * gate`.
std::optional<Fn> gated_activation(const Value* x, const Value* gate, double number) {
  if (const Node* sigmoid = made_by(gate, Fn::kSigmoid)) {
    return sigmoid->input(0) == x && number == 1 ? std::optional{Fn::kSilu} : std::nullopt;
  }
  const auto sum = with_constant(gate, Fn::kAdd);
  if (!sum) return std::nullopt;
  const Scaled curve = as_scaled(sum->variable).value_or(Scaled{sum->variable, 1});
  if (uniform_value(sum->constant) != curve.factor || curve.factor * number != 0.5) return std::nullopt;
  if (const Node* erf = made_by(curve.variable, Fn::kErf)) {
    if (is_cubic_of(erf->input(0), x, {0, 1 / std::numbers::sqrt2, 0, 0})) return Fn::kGelu;
  } else if (const Node* tanh = made_by(curve.variable, Fn::kTanh)) {
    const double slope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    if (is_cubic_of(tanh->input(0), x, {0, slope, 0, 0.044715 * slope})) return Fn::kGeluTanh;
  }
  return std::nullopt;
}

// x * sigmoid(x) => silu(x), and x * (1 + erf(x / sqrt 2)) / 2 => gelu(x), in any order and also in the tanh form.
Value* recognise_gated_activation(const Node& node, GraphBuilder& build) {
  if (!is_float(node.output()->dtype()) || (!applies(node, Fn::kMul) && !as_scaled(node.output()))) return nullptr;
  Factors factors;
  collect_factors(node.output(), factors, 2);
  for (int side = 0; side < 2 && factors.values.size() == 2; ++side) {
    Value* x = factors.values[side];
    if (const auto fn = gated_activation(x, factors.values[1 - side], factors.number)) return build.apply(*fn, {x});
  }
  return nullptr;
}

struct Mean {
  Value* of;
  std::vector<int> axes;
};

std::optional<Mean> as_mean(const Value* value) {
  const auto scaled = as_scaled(value);
  const Value* reduced = scaled ? scaled->variable : value;
  const auto* reduce = reduced->produced_by<Reduce>();
  if (reduce == nullptr || reduce->kind != (scaled ? Reduce::Kind::kSum : Reduce::Kind::kMean)) return std::nullopt;
  Value* x = reduced->producer()->input(0);
  Extent count = 1;
  for (const int axis : reduce->axes) count *= x->shape()[axis];
  if (scaled &&
      !(count.is_constant() && is_near(scaled->factor * static_cast<double>(count.constant()), 1, x->dtype()))) {
    return std::nullopt;
  }
  return Mean{x, reduce->axes};
}

/// The v of sqrt(v), or if `inverse`, of 1 / sqrt(v).
const Value* under_root(const Value* value, bool inverse) {
  if (const Node* power = made_by(value, Fn::kPow)) {
    return uniform_value(power->input(1)) == (inverse ? -0.5 : 0.5) ? power->input(0) : nullptr;
  }
  const Node* outer = made_by(value, inverse ? Fn::kReciprocal : Fn::kSqrt);
  if (outer == nullptr) return nullptr;
  return inverse ? under_root(outer->input(0), false) : outer->input(0);
}

Value* normalize_by(Value* deviation, const Value* spread, bool inverse, GraphBuilder& build) {
  const Value* variance = spread->has_one_use() ? under_root(spread, inverse) : nullptr;
  if (variance == nullptr) return nullptr;
  double epsilon = 0;
  if (const auto sum = with_constant(variance, Fn::kAdd)) {
    epsilon = uniform_value(sum->constant).value_or(-1);
    variance = sum->variable;
  }
  const auto mean_square = as_mean(variance);
  const Node* square = mean_square ? made_by(mean_square->of, Fn::kMul) : nullptr;
  if (!(epsilon >= 0) || square == nullptr || square->inputs() != Values{deviation, deviation}) return nullptr;

  Normalize normalize{mean_square->axes, static_cast<float>(epsilon), false};
  if (const Node* difference = made_by(deviation, Fn::kSub)) {
    const auto mean = as_mean(difference->input(1));
    normalize.centred = mean && mean->of == difference->input(0) && mean->axes == normalize.axes;
  }
  return build.add(normalize, {normalize.centred ? deviation->producer()->input(0) : deviation});
}

// d / sqrt(mean(d * d) + epsilon) => normalize(x), where d is x - mean(x), or x itself.
Value* recognise_normalization(const Node& node, GraphBuilder& build) {
  if (!is_float(node.output()->dtype())) return nullptr;
  if (applies(node, Fn::kDiv)) return normalize_by(node.input(0), node.input(1), false, build);
  if (!applies(node, Fn::kMul)) return nullptr;
  Value* normalized = normalize_by(node.input(0), node.input(1), true, build);
  return normalized != nullptr ? normalized : normalize_by(node.input(1), node.input(0), true, build);
}

// softmax(c * (x - max(x))) => softmax(c * x), since a softmax ignores a shift along its axis.
Value* drop_shift_before_softmax(const Node& node, GraphBuilder& build) {
  const auto* softmax = node.as<Softmax>();
  if (softmax == nullptr) return nullptr;
  const auto scaled = as_scaled(node.input(0));
  const Node* difference = made_by(scaled ? scaled->variable : node.input(0), Fn::kSub);
  if (difference == nullptr) return nullptr;
  Value* x = difference->input(0);
  const Value* shift = difference->input(1);
  const auto* reduce = shift->produced_by<Reduce>();
  if (reduce == nullptr || reduce->kind != Reduce::Kind::kMax || shift->producer()->input(0) != x) return nullptr;
  if (shift->shape()[softmax->axis] != 1) return nullptr;
  if (!scaled) return build.add(*softmax, {x});
  // Where x may hold a mask's huge numbers, or has a narrow range, the shift is what keeps c * x finite.
  const bool may_overflow = x->produced_by<MatMul>() == nullptr || x->dtype() == DType::kFloat16;
  if (std::abs(scaled->factor) > 1 && may_overflow) return nullptr;
  return build.add(*softmax, {build.apply(Fn::kMul, {x, build.scalar(scaled->factor, x->dtype())})});
}

}  // namespace

Rules spelled_out_rules() {
  return {{"recognise_gated_activation", recognise_gated_activation},
          {"recognise_normalization", recognise_normalization},
          {"drop_shift_before_softmax", drop_shift_before_softmax}};
}

}  // namespace ingot::passes
