#include "graph/ops/determinant.h"

#include <algorithm>
#include <cmath>

#include "graph/evaluation.h"
#include "graph/inference.h"

namespace ingot {
namespace {

/// Gaussian elimination with partial pivoting, in place.
double eliminate(double* matrix, std::int64_t size) {
  // A zero pivot would otherwise hide it.
  if (std::any_of(matrix, matrix + size * size, [](double x) { return std::isnan(x); })) return NAN;
  double product = 1;
  for (std::int64_t step = 0; step < size; ++step) {
    double* const top = matrix + step * size;
    double* pivot = top;
    for (double* row = top; row < matrix + size * size; row += size) {
      if (std::abs(row[step]) > std::abs(pivot[step])) pivot = row;
    }
    if (pivot[step] == 0) return 0;
    if (pivot != top) std::swap_ranges(top, top + size, pivot);
    product *= pivot != top ? -top[step] : top[step];
    for (double* row = top + size; row < matrix + size * size; row += size) {
      const double factor = row[step] / top[step];
      for (std::int64_t column = step; column < size; ++column) row[column] -= factor * top[column];
    }
  }
  return product;
}

}  // namespace

TensorTypes Determinant::infer(Inference& inference) const {
  inference.require_count(1);
  inference.require_float(0);
  inference.require_rank_at_least(0, 2);
  const Shape& shape = inference.shape(0);
  inference.require_equal(shape[shape.size() - 2], shape.back(), "square matrices");
  return {{inference.dtype(0), Shape(shape.begin(), shape.end() - 2)}};
}

void Determinant::evaluate(Evaluation& evaluation) const {
  Tensor matrices = evaluation.input().converted(DType::kFloat64).clone();
  const std::int64_t size = matrices.dims().back();
  Tensor result(DType::kFloat64, evaluation.output_dims());
  for (std::int64_t i = 0; i < result.size(); ++i) {
    result.as<double>()[i] = eliminate(matrices.as<double>().data() + i * size * size, size);
  }
  evaluation.set_output(0, result);
}

}  // namespace ingot
