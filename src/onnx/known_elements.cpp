#include "onnx/known_elements.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "graph/evaluation.h"
#include "graph/ops/movement.h"
#include "graph/ops/pointwise.h"
#include "graph/ops/reduce.h"
#include "graph/ops/sources.h"
#include "graph/ops/views.h"

namespace ingot::onnx {
namespace {

using Element = std::optional<Ratio>;

bool is_followed(const TensorType& type) {
  const bool exact = type.dtype == DType::kInt64 || type.dtype == DType::kInt32 || type.dtype == DType::kBool ||
                     type.dtype == DType::kFloat32 || type.dtype == DType::kFloat64;
  const auto small = [](const Extent& extent) {
    return extent.is_constant() && extent.constant() <= KnownElements::kMostElements;
  };
  return exact && type.rank() <= 4 && std::ranges::all_of(type.shape, small) && small(element_count(type.shape));
}

bool within(const Extent& extent, std::int64_t limit) {
  const Interval bounds = extent.bounds();
  return bounds.min >= -limit && bounds.max <= limit;
}

Element constant_element(const Tensor& tensor, std::int64_t index) {
  if (!is_float(tensor.dtype())) return Ratio{tensor.integer_at(index)};
  for (std::int64_t denominator = 1; denominator <= 1024; denominator *= 2) {
    const double scaled = tensor.number_at(index) * static_cast<double>(denominator);
    if (std::abs(scaled) < 0x1p40 && scaled == std::floor(scaled)) {
      return Ratio{static_cast<std::int64_t>(scaled), denominator};
    }
  }
  return std::nullopt;
}

/// Floating-point arithmetic is followed only while it rounds nothing.
Element if_representable(Element element, DType dtype) {
  // Expressions can double in size at each node. A detector's count of boxes, with a term for each class, must fit.
  constexpr std::size_t kLongestText = 8000;
  if (element && !element->numerator.is_constant() && to_string(element->numerator).size() > kLongestText)
    return std::nullopt;
  if (!element || !is_float(dtype)) return element;
  const std::int64_t limit = std::int64_t{1} << (dtype == DType::kFloat32 ? 24 : 53);
  return within(element->numerator, limit) && element->denominator <= (1 << 20) ? element : std::nullopt;
}

Element truncated_quotient(const Extent& a, const Extent& b) {
  if (b == 0) return std::nullopt;
  if (const auto exact = exact_div(a, b)) return Ratio{*exact};
  if (is_at_most(0, b) != Verdict::kProven) return std::nullopt;
  if (is_at_most(0, a) == Verdict::kProven) return Ratio{floor_div(a, b)};
  return Ratio{floor_div(max(a, 0), b) - floor_div(max(0 - a, 0), b)};
}

Element apply_unary(Fn fn, const Ratio& x, DType dtype) {
  // clang-format off
  switch (fn) {
    case Fn::kNeg: return Ratio{0 - x.numerator, x.denominator};
    case Fn::kAbs: return Ratio{max(x.numerator, 0 - x.numerator), x.denominator};
    case Fn::kRelu: return Ratio{max(x.numerator, 0), x.denominator};
    case Fn::kFloor: return Ratio{floor_div(x.numerator, x.denominator)};
    case Fn::kCeil: return Ratio{ceil_div(x.numerator, x.denominator)};
    case Fn::kNot: return dtype == DType::kBool ? Element(Ratio{1 - x.numerator}) : std::nullopt;
    default: return std::nullopt;
  }
  // clang-format on
}

Element apply_binary(Fn fn, const Ratio& x, const Ratio& y, DType dtype) {
  // A quotient such as n / 3.0 was rounded, so it may only be floored or ceiled.
  if (!std::has_single_bit(static_cast<std::uint64_t>(x.denominator * y.denominator))) return std::nullopt;
  const std::int64_t common = std::max(x.denominator, y.denominator);
  const Extent a = x.numerator * (common / x.denominator);
  const Extent b = y.numerator * (common / y.denominator);
  const bool logical = dtype == DType::kBool;
  const bool natural = is_at_most(0, a) == Verdict::kProven && is_at_most(1, b) == Verdict::kProven;
  // clang-format off
  switch (fn) {
    case Fn::kAdd: return Ratio{a + b, common};
    case Fn::kSub: return Ratio{a - b, common};
    case Fn::kMul: return Ratio{x.numerator * y.numerator, x.denominator * y.denominator};
    case Fn::kMax: return Ratio{max(a, b), common};
    case Fn::kMin: return Ratio{min(a, b), common};
    case Fn::kMod: return b == 0 ? std::nullopt : Element(Ratio{floor_mod(a, b), common});
    case Fn::kFmod: return natural ? Element(Ratio{floor_mod(a, b), common}) : std::nullopt;
    case Fn::kLess: return Ratio{less_than(a, b)};
    case Fn::kLessEqual: return Ratio{1 - less_than(b, a)};
    case Fn::kEqual: return Ratio{is_equal(a, b) == Verdict::kDisproven ? 0 : 1 - less_than(a, b) - less_than(b, a)};
    case Fn::kAnd: return logical ? Element(Ratio{min(a, b)}) : std::nullopt;
    case Fn::kOr: return logical ? Element(Ratio{max(a, b)}) : std::nullopt;
    case Fn::kDiv:
      if (!is_float(dtype)) return truncated_quotient(a, b);
      if (b == 0) return std::nullopt;
      if (const auto exact = exact_div(a, b)) return Ratio{*exact};
      return b.is_constant() && b.constant() > 0 ? Element(Ratio{a, b.constant()}) : std::nullopt;
    default: return std::nullopt;
  }
  // clang-format on
}

Element apply_to_elements(Fn fn, const Elements& operands, DType dtype) {
  if (fn == Fn::kSelect && operands[0] && operands[0]->numerator.is_constant()) {
    return operands[operands[0]->numerator == 0 ? 2 : 1];
  }
  // Exporters write "to the end" as the largest integer, on which arithmetic would overflow.
  const auto usable = [](const Element& x) {
    return x && (!x->numerator.is_constant() || within(x->numerator, std::int64_t{1} << 40));
  };
  if (!std::ranges::all_of(operands, usable)) return std::nullopt;
  if (operands.size() == 1) return apply_unary(fn, *operands[0], dtype);
  if (operands.size() == 2) return apply_binary(fn, *operands[0], *operands[1], dtype);
  if (operands[1]->denominator != 1 || operands[2]->denominator != 1) return std::nullopt;
  const Extent& chosen = operands[0]->numerator;
  return Ratio{chosen * operands[1]->numerator + (1 - chosen) * operands[2]->numerator};
}

Element cast_element(const Element& x, DType to) {
  if (!x) return x;
  if (to == DType::kBool) return Ratio{less_than(x->numerator, 0) + less_than(0, x->numerator)};
  if (is_float(to)) return std::has_single_bit(static_cast<std::uint64_t>(x->denominator)) ? x : std::nullopt;
  if (to == DType::kInt32 && x->numerator.is_constant() && !within(x->numerator, INT32_MAX)) return std::nullopt;
  return x->denominator == 1 ? x : truncated_quotient(x->numerator, x->denominator);
}

/// Runs an operator that only moves elements, on their positions.
Elements move_elements(const Op& op, const Values& operands, const std::vector<Elements>& elements,
                       const Shape& shape) {
  Elements pool;
  std::vector<Tensor> inputs;
  TensorTypes types;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (i < elements.size()) {
      const auto positions = inputs.emplace_back(DType::kInt64, evaluate(operands[i]->shape())).as<std::int64_t>();
      std::iota(positions.begin(), positions.end(), std::ssize(pool));
      pool.insert(pool.end(), elements[i].begin(), elements[i].end());
    } else {
      inputs.push_back(*operands[i]->constant());
    }
    types.push_back({inputs.back().dtype(), operands[i]->shape()});
  }
  Bindings none;
  Evaluation evaluation(inputs, types, {{DType::kInt64, shape}}, none);
  op.evaluate(evaluation);
  Elements moved;
  for (const std::int64_t position : evaluation.output().as<std::int64_t>()) moved.push_back(pool.at(position));
  return moved;
}

Elements derive_pointwise(const Node& node, Fn fn, std::vector<Elements> operands) {
  const Shape& shape = node.output()->shape();
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (node.inputs()[i]->shape() == shape) continue;
    operands[i] = move_elements(Expand{shape}, {node.inputs()[i]}, {operands[i]}, shape);
  }
  Elements results;
  for (std::size_t index = 0; index < operands[0].size(); ++index) {
    Elements arguments;
    for (const Elements& operand : operands) arguments.push_back(operand[index]);
    results.push_back(apply_to_elements(fn, arguments, node.inputs().back()->dtype()));
  }
  return results;
}

Elements derive_reduction(const Node& node, Reduce::Kind kind, const Elements& operand) {
  using Kind = Reduce::Kind;
  if (kind == Kind::kMean || operand.empty() || element_count(node.output()->shape()) != 1) return {};
  const Fn fn = kind == Kind::kSum   ? Fn::kAdd
                : kind == Kind::kMax ? Fn::kMax
                : kind == Kind::kMin ? Fn::kMin
                                     : Fn::kMul;
  Element total = operand[0];
  for (std::size_t i = 1; i < operand.size(); ++i)
    total = apply_to_elements(fn, {total, operand[i]}, node.output()->dtype());
  return {total};
}

}  // namespace

Extent less_than(const Extent& a, const Extent& b) {
  const Verdict at_least = is_at_most(b, a);
  if (at_least == Verdict::kUnknown) return min(max(b - a, 0), 1);
  return at_least == Verdict::kProven ? 0 : 1;
}

std::optional<Elements> KnownElements::of(const Value& value) const {
  if (!is_followed(value.type())) return std::nullopt;
  if (const auto found = elements_.find(&value); found != elements_.end()) return found->second;
  Elements elements(element_count(value.shape()).constant());
  for (std::size_t i = 0; i < elements.size(); ++i) {
    if (const Tensor* tensor = value.constant()) elements[i] = constant_element(*tensor, static_cast<std::int64_t>(i));
    if (const auto* source = value.produced_by<ExtentValues>()) elements[i] = Ratio{source->values[i]};
  }
  return elements;
}

std::optional<Elements> KnownElements::derive(const Node& node) const {
  if (node.outputs().size() != 1 || !is_followed(node.output()->type())) return std::nullopt;
  const bool gathers = node.as<Gather>() != nullptr && node.input(1)->constant() != nullptr;
  std::vector<Elements> operands;
  for (const Value* operand : node.inputs()) {
    std::optional<Elements> elements = of(*operand);
    if (!elements) return std::nullopt;
    operands.push_back(std::move(*elements));
    if (gathers) break;
  }

  Elements results;
  const auto* slice = node.as<Slice>();
  if (const auto* pointwise = node.as<Pointwise>()) {
    results = derive_pointwise(node, pointwise->fn, std::move(operands));
  } else if (const auto* reduce = node.as<Reduce>()) {
    results = derive_reduction(node, reduce->kind, operands[0]);
  } else if (const auto* cast = node.as<Cast>()) {
    for (const Element& element : operands[0]) results.push_back(cast_element(element, cast->to));
  } else if (node.as<Reshape>() != nullptr) {
    results = std::move(operands[0]);
  } else if (gathers || node.as<Concat>() != nullptr || node.as<Transpose>() != nullptr ||
             node.as<Expand>() != nullptr || (slice != nullptr && slice->start.is_constant())) {
    results = move_elements(node.op(), node.inputs(), operands, node.output()->shape());
  }
  for (Element& element : results) element = if_representable(element, node.output()->dtype());
  if (std::ranges::none_of(results, &Element::has_value)) return std::nullopt;
  return results;
}

}  // namespace ingot::onnx
