#include "operators/variants.h"

#include <algorithm>
#include <cmath>

#include "graph/interpreter.h"
#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/ops/views.h"
#include "graph/ops/window.h"

namespace ingot::test {
namespace {

std::size_t multiplied_operands(const Node& node) {
  if (node.outputs().empty() || node.output()->dtype() != DType::kFloat32) return 0;
  if (node.as<Attention>() != nullptr) return 3;
  return node.as<Conv>() != nullptr || node.as<ConvTranspose>() != nullptr || node.as<MatMul>() != nullptr ? 2 : 0;
}

bool only_picks_elements(const Node& node) {
  const auto* pool = node.as<Pool>();
  return node.as<Reshape>() != nullptr || node.as<Transpose>() != nullptr || node.as<Slice>() != nullptr ||
         node.as<Concat>() != nullptr || (pool != nullptr && pool->kind == Pool::Kind::kMax);
}

/// The largest finite magnitude of each value, by id.
std::vector<double> measure_peaks(const Graph& graph, const std::vector<Tensor>& inputs, const Bindings& bindings) {
  std::vector<double> peaks(graph.value_id_limit());
  const auto measure = [&](const Value& value, const Tensor& tensor) {
    if (tensor.dtype() != DType::kFloat32) return;
    for (const float element : tensor.as<float>()) {
      if (std::isfinite(element)) peaks[value.id()] = std::max<double>(peaks[value.id()], std::abs(element));
    }
  };
  for (std::size_t i = 0; i < inputs.size(); ++i) measure(*graph.inputs()[i], inputs[i]);
  interpret(graph, inputs, bindings, measure);
  return peaks;
}

/// The peak of `value`, and of all that it picks its elements from. They are stored alike.
double peak_of_sources(const Value* value, const std::vector<double>& peaks) {
  double peak = peaks[value->id()];
  if (value->producer() == nullptr || !only_picks_elements(*value->producer())) return peak;
  for (const Value* input : value->producer()->inputs()) peak = std::max(peak, peak_of_sources(input, peaks));
  return peak;
}

void store_with_sources(Value* value, const Storage& storage) {
  if (value->producer() == nullptr) return;
  value->narrowed = storage;
  if (!only_picks_elements(*value->producer())) return;
  for (Value* input : value->producer()->inputs()) store_with_sources(input, storage);
}

void narrow_to_int8(Node& node, const std::vector<double>& peaks) {
  // Half as much again leaves room for other inputs. With a power of two, dividing and multiplying round alike.
  const double step = std::max(1.5 * peak_of_sources(node.input(0), peaks), 1e-3) / 127;
  const bool is_input = node.input(0)->producer() == nullptr;
  const Storage storage{DType::kInt8, static_cast<float>(is_input ? std::exp2(std::round(std::log2(step))) : step)};
  node.narrowed_operands = {storage, Storage{DType::kInt8}};
  store_with_sources(node.input(0), storage);
}

}  // namespace

const std::vector<Variant>& all_variants() {
  static const std::vector<Variant> variants{{"fp32"},
                                             {"fp32_dynamic", DType::kFloat32, true},
                                             {"fp32_wide", DType::kFloat32, true, 1, true},
                                             {"fp16_wide", DType::kFloat16, true, 1, true},
                                             {"fp16", DType::kFloat16},
                                             {"fp16_dynamic", DType::kFloat16, true},
                                             {"fp16_scaled", DType::kFloat16, false, 0.125F},
                                             {"bf16", DType::kBfloat16},
                                             {"int8", DType::kInt8}};
  return variants;
}

bool has_products(const Graph& graph) {
  return std::any_of(graph.nodes().begin(), graph.nodes().end(), multiplied_operands);
}

void annotate(Graph& graph, const Variant& variant, const std::vector<Tensor>& inputs, const Bindings& bindings) {
  if (variant.arithmetic == DType::kFloat32) return;
  const std::vector<double> peaks = measure_peaks(graph, inputs, bindings);
  const Storage half{variant.arithmetic == DType::kInt8 ? DType::kFloat16 : variant.arithmetic, variant.scale};
  for (Node& node : graph.nodes()) {
    for (Value* output : node.outputs()) {
      const bool fits = half.dtype == DType::kBfloat16 || peaks[output->id()] < 3e4 * half.scale;
      if (output->dtype() == DType::kFloat32 && fits) output->narrowed = half;
    }
    for (std::size_t operand = 0; operand < multiplied_operands(node); ++operand) {
      const bool is_weights = node.inputs()[operand]->constant() != nullptr;
      node.narrowed_operands.push_back(is_weights ? Storage{half.dtype} : half);
    }
    const bool takes_int8 = node.narrowed_operands.size() == 2 && node.as<ConvTranspose>() == nullptr &&
                            node.input(1)->constant() != nullptr && node.input(0)->constant() == nullptr;
    if (variant.arithmetic == DType::kInt8 && takes_int8) narrow_to_int8(node, peaks);
  }
}

}  // namespace ingot::test
