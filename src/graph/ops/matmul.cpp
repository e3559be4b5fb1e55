#include "graph/ops/matmul.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/evaluation.h"
#include "graph/inference.h"
#include "graph/product.h"

namespace ingot {
namespace {

Tensor swap_last_axes(const Tensor& tensor) {
  std::vector<int> order(tensor.rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[order.size() - 1], order[order.size() - 2]);
  return transposed(tensor, order);
}

// Turns one query's scores into the weights of the values.
template <class T>
void weigh_keys(std::span<T> scores, T scale, const T* bias, std::int64_t bias_stride) {
  T largest = -INFINITY;
  for (std::size_t key = 0; key < scores.size(); ++key) {
    scores[key] = scores[key] * scale + bias[key * bias_stride];
    largest = std::max(largest, scores[key]);
  }
  double sum = 0;
  for (T& score : scores) {
    score = std::exp(score - largest);
    sum += score;
  }
  for (T& score : scores) score = static_cast<T>(score / sum);
}

}  // namespace

TensorTypes MatMul::infer(Inference& inference) const {
  inference.require_count(2);
  inference.require_same_dtype(0, 1);
  inference.require_rank_at_least(0, 2);
  inference.require_rank_at_least(1, 2);
  const Shape& a = inference.shape(0);
  const Shape& b = inference.shape(1);
  inference.require_equal(a.back(), b[b.size() - (transpose_b ? 1 : 2)], "one inner extent");
  Shape shape = inference.broadcast(Shape(a.begin(), a.end() - 2), Shape(b.begin(), b.end() - 2));
  shape.push_back(a[a.size() - 2]);
  shape.push_back(b[b.size() - (transpose_b ? 2 : 1)]);
  return {{inference.dtype(0), shape}};
}

void MatMul::evaluate(Evaluation& evaluation) const {
  with_product_type(evaluation.output_type().dtype, [&]<class T>(T) {
    const Tensor a = evaluation.input(0).converted(kDTypeOf<T>);
    const Tensor b = (transpose_b ? swap_last_axes(evaluation.input(1)) : evaluation.input(1)).converted(kDTypeOf<T>);
    Tensor c(kDTypeOf<T>, evaluation.output_dims());
    const Dims batch(c.dims().begin(), c.dims().end() - 2);
    const std::int64_t m = c.dims()[batch.size()];
    const std::int64_t n = c.dims().back();
    const std::int64_t k = a.dims().back();
    const Dims a_strides = broadcast_strides(a.dims(), c.rank());
    const Dims b_strides = broadcast_strides(b.dims(), c.rank());
    Dims index(batch.size(), 0);
    for (std::int64_t done = 0; done < c.size(); done += m * n, next_index(index, batch)) {
      multiply_matrices<T>(m, n, k, {a.as<T>().data() + offset_of(index, a_strides), k},
                           {b.as<T>().data() + offset_of(index, b_strides), n}, {c.as<T>().data() + done, n});
    }
    evaluation.set_output(0, c);
  });
}

TensorTypes Attention::infer(Inference& inference) const {
  inference.require_count(3, 4);
  for (int operand = 0; operand < inference.count(); ++operand) inference.require_float(operand);
  for (int operand = 0; operand < 3; ++operand) {
    inference.require_rank(operand, 4);
    inference.require_same_dtype(0, operand);
  }
  Shape shape = inference.shape(0);
  const Shape& k = inference.shape(1);
  const Shape& v = inference.shape(2);
  for (const Shape* other : {&k, &v}) {
    shape[0] = inference.require_equal(shape[0], (*other)[0], "one batch size");
    shape[1] = inference.require_equal(shape[1], (*other)[1], "one number of heads");
  }
  inference.require_equal(shape[3], k[3], "queries and keys of one depth");
  shape[3] = inference.require_equal(k[2], v[2], "as many values as keys");
  if (inference.count() == 4) inference.require_broadcasts_to(inference.shape(3), shape);
  shape[3] = v[3];
  return {{inference.dtype(0), shape}};
}

void Attention::evaluate(Evaluation& evaluation) const {
  with_float_type(evaluation.output_type().dtype, [&]<class T>(T) {
    const Tensor q = evaluation.input(0).converted(kDTypeOf<T>);
    const Tensor k = swap_last_axes(evaluation.input(1)).converted(kDTypeOf<T>);
    const Tensor v = evaluation.input(2).converted(kDTypeOf<T>);
    const Tensor bias =
        evaluation.input_count() == 4 ? evaluation.input(3).converted(kDTypeOf<T>) : Tensor::zeros(kDTypeOf<T>, {});
    const Dims bias_strides = broadcast_strides(bias.dims(), 4);
    const std::int64_t heads = q.dims()[1];
    const std::int64_t queries = q.dims()[2];
    const std::int64_t depth = q.dims()[3];
    const std::int64_t keys = v.dims()[2];
    const std::int64_t width = v.dims()[3];
    Tensor result(kDTypeOf<T>, evaluation.output_dims());

    // A block of queries at a time, so that memory does not grow with queries times keys.
    constexpr std::int64_t kBlock = 64;
    Tensor scores(kDTypeOf<T>, {kBlock, keys});
    for (std::int64_t head = 0; head < q.dims()[0] * heads; ++head) {
      for (std::int64_t first = 0; first < queries; first += kBlock) {
        const std::int64_t count = std::min(kBlock, queries - first);
        const std::int64_t row = head * queries + first;
        multiply_matrices<T>(count, keys, depth, {q.as<T>().data() + row * depth, depth},
                             {k.as<T>().data() + head * depth * keys, keys}, {scores.as<T>().data(), keys});
        for (std::int64_t i = 0; i < count; ++i) {
          const std::int64_t offset = offset_of({head / heads, head % heads, first + i}, bias_strides);
          weigh_keys<T>(scores.as<T>().subspan(i * keys, keys), scale, bias.as<T>().data() + offset, bias_strides[3]);
        }
        multiply_matrices<T>(count, width, keys, {scores.as<T>().data(), keys},
                             {v.as<T>().data() + head * keys * width, width},
                             {result.as<T>().data() + row * width, width});
      }
    }
    evaluation.set_output(0, result);
  });
}

}  // namespace ingot
