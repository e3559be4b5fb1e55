#include "graph/ops/ordering.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "graph/evaluation.h"
#include "graph/inference.h"
#include "graph/loops.h"

namespace ingot {
namespace {

template <class T>
T combine_elements(Scatter::Combine combine, T old, T update) {
  // Unsigned, so that integers wrap.
  using Arithmetic = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
  // clang-format off
  switch (combine) {
    case Scatter::Combine::kAdd: return static_cast<T>(static_cast<Arithmetic>(old) + static_cast<Arithmetic>(update));
    case Scatter::Combine::kMultiply: return static_cast<T>(static_cast<Arithmetic>(old) * static_cast<Arithmetic>(update));
    case Scatter::Combine::kMax: return old > update || std::isnan(old) ? old : update;
    case Scatter::Combine::kMin: return old < update || std::isnan(old) ? old : update;
    default: return update;
  }
  // clang-format on
}

}  // namespace

TensorTypes TopK::infer(Inference& inference) const {
  inference.require_count(1);
  inference.require_rank_at_least(0, 1);
  inference.require_at_most(0, count, "a k that is not negative");
  inference.require_at_most(count, inference.shape(0).back(), "at least k elements");
  Shape shape = inference.shape(0);
  shape.back() = count;
  return {{inference.dtype(0), shape}, {DType::kInt64, shape}};
}

void TopK::evaluate(Evaluation& evaluation) const {
  const Tensor& x = evaluation.input();
  const AxisSplit split = split_at(x.dims(), x.rank() - 1);
  const std::int64_t kept = evaluation.resolve(count);
  if (kept > split.extent)
    throw error(ErrorCode::kInvalidArgument, "k is {}, but there are {} elements", kept, split.extent);
  const auto positions = evaluation.output(1).as<std::int64_t>();

  Tensor wide;
  std::function<bool(std::int64_t, std::int64_t)> below;
  with_wide_type(x.dtype(), [&]<class T>(T) {
    wide = x.converted(kDTypeOf<T>);
    below = [at = wide.as<T>()](std::int64_t a, std::int64_t b) {
      return at[a] < at[b] || (std::isnan(at[b]) && !std::isnan(at[a]));
    };
  });
  Dims order(split.extent);
  Dims offsets;
  for (std::int64_t row = 0; row < split.outer; ++row) {
    std::iota(order.begin(), order.end(), row * split.extent);
    std::partial_sort(order.begin(), order.begin() + kept, order.end(), [&](std::int64_t a, std::int64_t b) {
      return below(a, b) ? !largest : below(b, a) ? largest : a < b;
    });
    for (std::int64_t i = 0; i < kept; ++i) positions[row * kept + i] = order[i] - row * split.extent;
    offsets.insert(offsets.end(), order.begin(), order.begin() + kept);
  }
  evaluation.set_output(0, take_along(x.reshaped({x.size()}), 0, offsets).reshaped(evaluation.output_dims()));
}

TensorTypes Cumulative::infer(Inference& inference) const {
  inference.require_count(1);
  inference.require_axis(0, axis);
  return {inference.type(0)};
}

void Cumulative::evaluate(Evaluation& evaluation) const {
  const Tensor& x = evaluation.input();
  const AxisSplit split = split_at(x.dims(), axis);
  const auto combine = kind == Kind::kSum ? Scatter::Combine::kAdd : Scatter::Combine::kMultiply;
  with_wide_type(is_float(x.dtype()) ? DType::kFloat64 : x.dtype(), [&]<class T>(T) {
    Tensor result = x.converted(kDTypeOf<T>).clone();
    const std::span<T> totals = result.as<T>();
    for (std::int64_t i = 0; i < result.size(); ++i) {
      if (i / split.inner % split.extent > 0) totals[i] = combine_elements(combine, totals[i - split.inner], totals[i]);
    }
    evaluation.set_output(0, result);
  });
}

TensorTypes Scatter::infer(Inference& inference) const {
  inference.require_count(3);
  inference.require_rank(0, 2);
  inference.require_rank(1, 1);
  inference.require_rank(2, 2);
  inference.require_same_dtype(0, 2);
  inference.require(inference.dtype(1) == DType::kInt64, "int64 indices");
  inference.require_equal(inference.shape(1)[0], inference.shape(2)[0], "an update for each index");
  inference.require_equal(inference.shape(0)[1], inference.shape(2)[1], "updates as wide as its data");
  return {inference.type(0)};
}

void Scatter::evaluate(Evaluation& evaluation) const {
  const Dims& dims = evaluation.input().dims();
  const auto rows = evaluation.input(1).as<std::int64_t>();
  with_wide_type(evaluation.input().dtype(), [&]<class T>(T) {
    Tensor result = evaluation.input().converted(kDTypeOf<T>).clone();
    const Tensor updates = evaluation.input(2).converted(kDTypeOf<T>);
    if (updates.dims() != Dims{std::ssize(rows), dims[1]}) {
      throw error(ErrorCode::kInvalidArgument, "updates {} do not fit {} indices into {}", updates.dims(), rows.size(),
                  dims);
    }
    for (std::int64_t i = 0; i < std::ssize(rows); ++i) {
      if (rows[i] < 0 || rows[i] >= dims[0]) continue;
      T* target = result.as<T>().data() + rows[i] * dims[1];
      const T* source = updates.as<T>().data() + i * dims[1];
      for (std::int64_t j = 0; j < dims[1]; ++j) target[j] = combine_elements(combine, target[j], source[j]);
    }
    evaluation.set_output(0, result);
  });
}

}  // namespace ingot
