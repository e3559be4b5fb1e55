#include <algorithm>
#include <cmath>

#include "graph/ops/reduce.h"
#include "graph/ops/views.h"
#include "graph/ops/window.h"
#include "passes/match.h"
#include "passes/rules.h"

namespace ingot::passes {
namespace {

// x + 0, x * 1, x / 1 => x
Value* drop_neutral_operand(const Node& node, GraphBuilder& build) {
  const bool adds = applies(node, Fn::kAdd) || applies(node, Fn::kSub);
  if (!adds && !applies(node, Fn::kMul) && !applies(node, Fn::kDiv)) return nullptr;
  const bool commutes = applies(node, Fn::kAdd) || applies(node, Fn::kMul);
  for (int side = commutes ? 0 : 1; side < 2; ++side) {
    if (uniform_value(node.input(side)) == (adds ? 0 : 1))
      return build.expand(node.input(1 - side), node.output()->shape());
  }
  return nullptr;
}

// x - c => x + (-c), so that other rules need know only sums.
Value* subtract_by_adding(const Node& node, GraphBuilder& build) {
  if (!applies(node, Fn::kSub) || !is_float(node.output()->dtype())) return nullptr;
  if (node.input(0)->constant() != nullptr || node.input(1)->constant() == nullptr) return nullptr;
  return build.apply(Fn::kAdd, {node.input(0), build.apply(Fn::kNeg, {node.input(1)})});
}

// x / c => x * (1 / c), where that is exact, or off by a last place that nothing magnifies.
Value* divide_by_multiplying(const Node& node, GraphBuilder& build) {
  const DType dtype = node.output()->dtype();
  if (!applies(node, Fn::kDiv) || !is_float(dtype)) return nullptr;
  if (uniform_value(node.input(0)) == 1 && node.input(1)->shape() == node.output()->shape()) {
    return build.apply(Fn::kReciprocal, {node.input(1)});
  }
  const Tensor* divisors = node.input(1)->constant();
  if (divisors == nullptr) return nullptr;
  // Both a divisor and its reciprocal must be normal numbers.
  const int max_exponent = dtype == DType::kFloat16 ? 13 : 125;
  bool exact = true;
  for (std::int64_t i = 0; i < divisors->size(); ++i) {
    const double divisor = divisors->number_at(i);
    int exponent = 0;
    exact = std::abs(std::frexp(divisor, &exponent)) == 0.5 && exact;
    if (!std::isnormal(divisor) || std::abs(exponent) > max_exponent) return nullptr;
  }
  if (!exact && (size_of(dtype) < 4 || may_be_rounded(node.output()))) return nullptr;
  return build.apply(Fn::kMul, {node.input(0), build.apply(Fn::kReciprocal, {node.input(1)})});
}

// pow(x, 1), pow(x, 2), pow(x, 3) => x, x * x, x * x * x
Value* multiply_out_power(const Node& node, GraphBuilder& build) {
  if (!applies(node, Fn::kPow) || node.input(0)->type() != node.output()->type()) return nullptr;
  Value* x = node.input(0);
  const auto exponent = uniform_value(node.input(1));
  if (exponent == 1) return x;
  if (exponent == 2) return build.apply(Fn::kMul, {x, x});
  if (exponent == 3) return build.apply(Fn::kMul, {build.apply(Fn::kMul, {x, x}), x});
  return nullptr;
}

// max(x, 0) => relu(x)
Value* recognise_relu(const Node& node, GraphBuilder& build) {
  const auto operands = with_constant(node.output(), Fn::kMax);
  if (!operands || !is_float(node.output()->dtype()) || uniform_value(operands->constant) != 0) return nullptr;
  return build.apply(Fn::kRelu, {operands->variable});
}

// true ? a : b => a
Value* settle_select(const Node& node, GraphBuilder& build) {
  if (!applies(node, Fn::kSelect)) return nullptr;
  const auto condition = uniform_value(node.input(0));
  return condition ? build.expand(node.input(*condition != 0 ? 1 : 2), node.output()->shape()) : nullptr;
}

bool widens(DType from, DType to) {
  if (from == DType::kBool) return true;
  if (size_of(to) <= size_of(from)) return false;
  return is_float(from) ? is_float(to) : is_integer(to) && (is_signed(to) || !is_signed(from));
}

// cast(cast(x)) => cast(x), where the first loses nothing.
Value* merge_casts(const Node& node, GraphBuilder& build) {
  const auto* cast = node.as<Cast>();
  if (cast == nullptr) return nullptr;
  Value* x = node.input(0);
  if (x->dtype() == cast->to) return x;
  if (x->produced_by<Cast>() == nullptr) return nullptr;
  Value* source = x->producer()->input(0);
  return widens(source->dtype(), x->dtype()) ? build.cast(source, cast->to) : nullptr;
}

// f(expand(x), y) => expand(f(x, y)), where the second Expand is usually nothing.
Value* broadcast_without_expand(const Node& node, GraphBuilder& build) {
  if (!is_elementwise(node)) return nullptr;
  Values inputs = node.inputs();
  for (Value*& input : inputs) {
    if (input->produced_by<Expand>() != nullptr) input = input->producer()->input(0);
  }
  if (inputs == node.inputs()) return nullptr;
  return build.expand(build.add(node.op(), inputs), node.output()->shape());
}

Value* drop_reduction_of_one(const Node& node, GraphBuilder& /*build*/) {
  return node.as<Reduce>() != nullptr && node.input(0)->type() == node.output()->type() ? node.input(0) : nullptr;
}

// A pool whose one window is the whole input is a reduction, which has far better kernels.
Value* reduce_whole_window(const Node& node, GraphBuilder& build) {
  const auto* pool = node.as<Pool>();
  if (pool == nullptr) return nullptr;
  const Window& window = pool->window;
  Reduce reduce{pool->kind == Pool::Kind::kMax ? Reduce::Kind::kMax : Reduce::Kind::kMean, {}};
  for (int axis = 0; axis < window.rank(); ++axis) {
    if (window.pad_before[axis] != 0 || window.pad_after[axis] != 0) return nullptr;
    if (node.input(0)->shape()[axis + 2] != window.size[axis]) return nullptr;
    if (window.dilation[axis] != 1 && window.size[axis] != 1) return nullptr;  // With ceil_mode, it skips elements.
    reduce.axes.push_back(axis + 2);
  }
  return build.add(reduce, {node.input(0)});
}

}  // namespace

Rules arithmetic_rules() {
  return {{"drop_neutral_operand", drop_neutral_operand},
          {"broadcast_without_expand", broadcast_without_expand},
          {"subtract_by_adding", subtract_by_adding},
          {"divide_by_multiplying", divide_by_multiplying},
          {"multiply_out_power", multiply_out_power},
          {"recognise_relu", recognise_relu},
          {"settle_select", settle_select},
          {"merge_casts", merge_casts},
          {"drop_reduction_of_one", drop_reduction_of_one},
          {"reduce_whole_window", reduce_whole_window}};
}

}  // namespace ingot::passes
