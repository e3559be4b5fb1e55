#include "sketch/compare.h"

#include <algorithm>
#include <cmath>

#include "graph/ops/matmul.h"
#include "graph/ops/recurrence.h"
#include "graph/ops/reduce.h"
#include "graph/ops/window.h"

namespace ingot::test {
namespace {

// The worst of thousands of elements is some five standard deviations out, and one rounding has a deviation of less
// than half its unit.
constexpr double kSpread = 4;
// A library function or a hardware approximation may be off by several units.
constexpr double kRoundingsPerNode = 64;

/// The largest relative error of one rounding. An int8 step is 1/127 of a largest value that is some three times the
/// root mean square.
double rounding_unit(DType dtype) {
  switch (dtype) {
    case DType::kFloat64:
      return 0x1p-53;
    case DType::kFloat32:
      return 0x1p-24;
    case DType::kFloat16:
      return 0x1p-11;
    case DType::kBfloat16:
      return 0x1p-8;
    default:
      return 0.5 * 3 / 127;
  }
}

double terms_summed(const Node& node, const Bindings& bindings) {
  const auto count = [&](const Extent& extent) { return static_cast<double>(extent.evaluate(bindings)); };
  const auto size = [&](const Value* value) { return std::max(1.0, count(element_count(value->shape()))); };
  if (node.as<Conv>() != nullptr) return size(node.input(1)) / count(node.input(1)->shape()[0]);
  if (node.as<ConvTranspose>() != nullptr) return size(node.input(1)) / count(node.input(1)->shape()[1]);
  if (node.as<MatMul>() != nullptr) return count(node.input(0)->shape().back());
  if (node.as<Attention>() != nullptr) return count(node.input(1)->shape()[2] + node.input(1)->shape()[3]);
  if (node.as<Recurrence>() != nullptr) return count(node.input(1)->shape()[1] * node.input(0)->shape()[0]);
  if (node.as<Reduce>() != nullptr) return size(node.input(0)) / size(node.output());
  if (const auto* pool = node.as<Pool>()) return static_cast<double>(element_count(pool->window.size));
  if (const auto* softmax = node.as<Softmax>()) return count(node.input(0)->shape()[softmax->axis]);
  double terms = 1;
  if (const auto* normalize = node.as<Normalize>()) {
    for (const int axis : normalize->axes) terms *= count(node.input(0)->shape()[axis]);
  }
  return terms;
}

double root_mean_square(std::span<const double> numbers) {
  double sum = 0;
  for (const double number : numbers) sum += std::isfinite(number) ? number * number : 0;
  return std::sqrt(sum / static_cast<double>(std::max<std::size_t>(numbers.size(), 1)));
}

Dims position_of(std::int64_t index, const Dims& dims) {
  Dims position(dims.size());
  for (std::size_t axis = dims.size(); axis-- > 0; index /= dims[axis]) position[axis] = index % dims[axis];
  return position;
}

std::string tensor_mismatch(const Tensor& found, const Tensor& wanted, double tolerance) {
  if (found.dtype() != wanted.dtype() || found.dims() != wanted.dims()) {
    return formatted("is {}{}, not {}{}", found.dtype(), found.dims(), wanted.dtype(), wanted.dims());
  }
  const Tensor wide_found = found.converted(DType::kFloat64);
  const Tensor wide_wanted = wanted.converted(DType::kFloat64);
  const double typical = root_mean_square(wide_wanted.as<double>());
  const auto* a = static_cast<const double*>(wide_found.data());
  const auto* b = static_cast<const double*>(wide_wanted.data());
  const bool exact = !is_float(wanted.dtype());
  std::int64_t wrong = 0;
  std::string examples;
  for (std::int64_t i = 0, count = wanted.size(); i < count; ++i) {
    const double allowed = tolerance * (std::abs(b[i]) + typical);
    const bool right = exact                 ? a[i] == b[i] && found.integer_at(i) == wanted.integer_at(i)
                       : std::isfinite(b[i]) ? std::abs(a[i] - b[i]) <= allowed
                                             : a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i]));
    if (right || ++wrong > 5) continue;
    examples += formatted("\n  at {}: {:.9g}, not {:.9g} (within {:.2g})", position_of(i, wanted.dims()), a[i], b[i],
                          exact ? 0 : allowed);
  }
  return wrong == 0 ? "" : formatted("{} has {} wrong of {}{}", wanted.dims(), wrong, wanted.size(), examples);
}

}  // namespace

std::vector<double> tolerances_for(const Graph& graph, const Bindings& bindings) {
  std::vector<double> variances(graph.value_id_limit());
  const auto squared_unit = [](DType dtype) { return std::pow(rounding_unit(dtype), 2); };
  for (const Node& node : graph.nodes()) {
    double inherited = 0;
    for (const Value* input : node.inputs()) inherited = std::max(inherited, variances[input->id()]);
    // The oracle rounds the operands of int8 products too, so only their storage counts.
    for (const Storage& operand : node.narrowed_operands)
      inherited += is_float(operand.dtype) ? squared_unit(operand.dtype) : 0;
    for (const Value* output : node.outputs()) {
      if (!is_float(output->dtype())) continue;
      const DType arithmetic = output->dtype() == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32;
      variances[output->id()] = inherited + squared_unit(output->storage().dtype) +
                                squared_unit(arithmetic) * (kRoundingsPerNode + terms_summed(node, bindings));
    }
  }
  std::vector<double> tolerances;
  for (const Value* output : graph.outputs()) tolerances.push_back(kSpread * std::sqrt(variances[output->id()]));
  return tolerances;
}

std::string mismatch(const std::vector<Tensor>& found, const std::vector<Tensor>& wanted,
                     const std::vector<double>& tolerances) {
  if (found.size() != wanted.size()) return formatted("there are {} outputs, not {}", found.size(), wanted.size());
  std::string report;
  for (std::size_t i = 0; i < found.size(); ++i) {
    const std::string problem = tensor_mismatch(found[i], wanted[i], tolerances.at(i));
    if (!problem.empty()) report += formatted("output {} {}\n", i, problem);
  }
  return report;
}

}  // namespace ingot::test
