#include "onnx/rules/linear.h"

#include "graph/ops/determinant.h"
#include "graph/ops/matmul.h"
#include "onnx/broadcast.h"
#include "onnx/rules/rules.h"

namespace ingot::onnx {
namespace {

Value* scaled(Emitter& e, Value* x, float factor) {
  if (factor == 1) return x;
  return is_float(x->dtype()) ? e.mul(x, factor) : e.cast(e.mul(e.cast(x, DType::kFloat64), factor), x->dtype());
}

Value* gemm(NodeImport& n) {
  Value* a = n.input_of_rank(0, 2);
  if (n.flag("transA")) a = n.transpose(a, {1, 0});
  Value* y = scaled(n, n.emit(MatMul{n.flag("transB")}, {a, n.input_of_rank(1, 2)}), n.real("alpha", 1));
  const float beta = n.real("beta", 1);
  return n.has_input(2) && beta != 0 ? n.add(y, scaled(n, n.input_of_rank(2, 0, 2), beta)) : y;
}

}  // namespace

Value* matrix_product(Emitter& e, Value* a, Value* b) {
  Value* left = a->rank() == 1 ? e.unsqueeze(a, 0) : a;
  Value* right = b->rank() == 1 ? e.unsqueeze(b, 1) : b;
  Value* y = e.emit(MatMul{}, stretch_open_axes(e, {left, right}, 2));
  std::vector<int> added;
  if (a->rank() == 1) added.push_back(y->rank() - 2);
  if (b->rank() == 1) added.push_back(y->rank() - 1);
  return e.squeeze(y, added);
}

Rules linear_rules() {
  return {
      {"Det", [](NodeImport& n) { return n.emit(Determinant{}, {n.input()}); }},
      {"Gemm", gemm},
      {"MatMul", [](NodeImport& n) { return matrix_product(n, n.input(0), n.input(1)); }, 1},
  };
}

}  // namespace ingot::onnx
