#include "targets/cpu/support.h"

#include <algorithm>

#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/ops/pointwise.h"
#include "graph/ops/reduce.h"
#include "graph/ops/resize.h"
#include "graph/ops/views.h"
#include "graph/ops/window.h"

namespace ingot::cpu {
namespace {

template <class... Ops>
bool is_one_of(const Node& node) {
  return ((node.as<Ops>() != nullptr) || ...);
}

bool fits_program(const Value* value) { return computes_as_float(value->dtype()) || value->dtype() == DType::kBool; }

const Window* window_of(const Node& node) {
  if (const auto* conv = node.as<Conv>()) return &conv->window;
  if (const auto* transposed = node.as<ConvTranspose>()) return &transposed->window;
  if (const auto* pool = node.as<Pool>()) return &pool->window;
  return nullptr;
}

}  // namespace

bool computes_as_float(DType dtype) { return is_float(dtype) && dtype != DType::kFloat64; }

bool has_kernel(const Node& node) {
  if (is_one_of<Reshape, Transpose, Slice, Expand, Concat, Gather>(node)) return true;
  if (const auto* pad = node.as<Pad>()) return pad->mode == Pad::Mode::kConstant;
  if (const auto* cast = node.as<Cast>()) {
    // By way of float32, a float64 would be rounded twice.
    return fits_program(node.output()) && (node.input(0)->dtype() != DType::kFloat64 || cast->to == DType::kFloat32);
  }
  if (node.as<Pointwise>() != nullptr) return std::ranges::all_of(node.inputs(), fits_program);
  if (node.inputs().empty() || !computes_as_float(node.input(0)->dtype())) return false;
  if (const auto* resize = node.as<Resize>()) return resize->coordinates != Resize::Coordinates::kTfCropAndResize;
  if (const Window* window = window_of(node)) return window->rank() >= 1 && window->rank() <= 3;
  return is_one_of<MatMul, Attention, Reduce, Softmax, Normalize>(node);
}

bool has_epilogue(const Node& node) { return is_one_of<Conv, ConvTranspose, Pool, MatMul>(node) && has_kernel(node); }

bool is_depthwise(const Node& node) {
  const auto* conv = node.as<Conv>();
  if (conv == nullptr || conv->groups == 1 || node.input(1)->constant() == nullptr) return false;
  return node.input(1)->shape()[0] == conv->groups && node.input(1)->shape()[1] == 1;
}

bool multiplies_int8(const Node& node) {
  const auto is_int8 = [](const Storage& storage) { return storage.dtype == DType::kInt8; };
  if (node.narrowed_operands.size() != 2 || !std::ranges::all_of(node.narrowed_operands, is_int8)) return false;
  const Tensor* weights = node.input(1)->constant();
  if (weights == nullptr || weights->size() == 0 || !has_kernel(node)) return false;
  return node.as<MatMul>() != nullptr ? weights->rank() == 2 : node.as<Conv>() != nullptr && !is_depthwise(node);
}

float quantized_scale(const Value& value, int concats_left) {
  if (!value.narrowed || value.narrowed->dtype != DType::kInt8 || value.is_graph_output()) return 0;
  const float scale = value.narrowed->scale;
  const auto reads_bytes = [&](const Use& use) {
    if (use.node->as<Concat>() != nullptr) {
      return concats_left > 0 && quantized_scale(*use.node->output(), concats_left - 1) == scale;
    }
    return use.operand == 0 && multiplies_int8(*use.node) && use.node->narrowed_operands[0].scale == scale;
  };
  return std::ranges::any_of(value.uses(), reads_bytes) ? scale : 0;
}

}  // namespace ingot::cpu
