#include "graph/ops/reduce.h"

#include <algorithm>
#include <cmath>

#include "graph/evaluation.h"
#include "graph/inference.h"
#include "graph/loops.h"

namespace ingot {
namespace {

// A tensor with the given axes moved last, so that each reduction is over one dense row.
template <class T>
class ReducedRows {
 public:
  ReducedRows(const Tensor& source, const std::vector<int>& axes) {
    for (int axis = 0; axis < source.rank(); ++axis) {
      const bool reduced = std::find(axes.begin(), axes.end(), axis) != axes.end();
      (reduced ? length_ : count_) *= source.dims()[axis];
      if (!reduced) order_.push_back(axis);
    }
    order_.insert(order_.end(), axes.begin(), axes.end());
    moved_ = transposed(source, order_).converted(kDTypeOf<T>);
  }

  std::int64_t count() const { return count_; }
  std::span<const T> operator[](std::int64_t row) const { return moved_.as<T>().subspan(row * length_, length_); }

  /// Calls `function(row, out)` for each row, and returns the outs in the source's shape.
  template <class Function>
  Tensor map(Function function) const {
    Tensor result(kDTypeOf<T>, moved_.dims());
    for (std::int64_t row = 0; row < count_; ++row) function((*this)[row], result.as<T>().data() + row * length_);
    std::vector<int> back(order_.size());
    for (std::size_t i = 0; i < order_.size(); ++i) back[order_[i]] = static_cast<int>(i);
    return transposed(result, back);
  }

 private:
  std::vector<int> order_;
  Tensor moved_;
  std::int64_t count_ = 1;
  std::int64_t length_ = 1;
};

TensorType reduced_type(Inference& inference, const std::vector<int>& axes) {
  inference.require_count(1);
  inference.require_axes(0, axes);
  TensorType type = inference.type(0);
  for (const int axis : axes) type.shape[axis] = 1;
  return type;
}

// NaN beats everything.
template <class T>
T extreme_of(std::span<const T> row, bool largest, T best) {
  for (const T x : row) {
    if (std::isnan(x) || (largest ? x > best : x < best)) best = x;
  }
  return best;
}

template <class T>
T reduce_row(Reduce::Kind kind, std::span<const T> row, DType dtype) {
  if (kind == Reduce::Kind::kMax || kind == Reduce::Kind::kMin) {
    const bool largest = kind == Reduce::Kind::kMax;
    return extreme_of(row, largest, largest ? lowest_of<T>(dtype) : highest_of<T>(dtype));
  }
  using Total = std::conditional_t<std::is_integral_v<T>, std::uint64_t, double>;
  Total total = kind == Reduce::Kind::kProduct ? 1 : 0;
  for (const T x : row)
    total = kind == Reduce::Kind::kProduct ? total * static_cast<Total>(x) : total + static_cast<Total>(x);
  if (kind != Reduce::Kind::kMean) return static_cast<T>(total);
  if constexpr (std::is_integral_v<T>) {
    return row.empty() ? 0 : static_cast<T>(total) / static_cast<T>(row.size());
  } else {
    return static_cast<T>(total / static_cast<double>(row.size()));
  }
}

template <class T>
std::pair<double, double> mean_and_variance(std::span<const T> row, bool centred) {
  const auto count = static_cast<double>(row.size());
  double sum = 0;
  for (const T x : row) sum += x;
  const double mean = centred ? sum / count : 0;
  double squares = 0;
  for (const T x : row) squares += (x - mean) * (x - mean);
  return {mean, squares / count};
}

template <class T>
std::pair<double, double> max_and_exp_sum(std::span<const T> row) {
  const T largest = extreme_of<T>(row, true, -INFINITY);
  double sum = 0;
  for (const T x : row) sum += std::exp(x - largest);
  return {largest, sum};
}

}  // namespace

TensorTypes Reduce::infer(Inference& inference) const { return {reduced_type(inference, axes)}; }

void Reduce::evaluate(Evaluation& evaluation) const {
  const DType dtype = evaluation.input().dtype();
  with_wide_type(dtype, [&]<class T>(T) {
    const ReducedRows<T> rows(evaluation.input(), axes);
    Tensor result(kDTypeOf<T>, evaluation.output_dims());
    for (std::int64_t i = 0; i < rows.count(); ++i) result.as<T>()[i] = reduce_row(kind, rows[i], dtype);
    evaluation.set_output(0, result);
  });
}

TensorTypes ArgReduce::infer(Inference& inference) const {
  return {{DType::kInt64, reduced_type(inference, {axis}).shape}};
}

void ArgReduce::evaluate(Evaluation& evaluation) const {
  with_wide_type(evaluation.input().dtype(), [&]<class T>(T) {
    const ReducedRows<T> rows(evaluation.input(), {axis});
    const auto beats = [&](T x, T y) { return !std::isnan(y) && (std::isnan(x) || (largest ? x > y : x < y)); };
    const std::span<std::int64_t> positions = evaluation.output().as<std::int64_t>();
    for (std::int64_t i = 0; i < rows.count(); ++i) {
      const std::span<const T> row = rows[i];
      std::size_t best = 0;
      for (std::size_t j = 1; j < row.size(); ++j) {
        if (last_of_equals ? !beats(row[best], row[j]) : beats(row[j], row[best])) best = j;
      }
      positions[i] = static_cast<std::int64_t>(best);
    }
  });
}

TensorTypes Softmax::infer(Inference& inference) const {
  inference.require_count(1);
  inference.require_float(0);
  inference.require_axis(0, axis);
  return {inference.type(0)};
}

void Softmax::evaluate(Evaluation& evaluation) const {
  with_float_type(evaluation.input().dtype(), [&]<class T>(T) {
    const auto soften = [&](std::span<const T> row, T* out) {
      const auto [largest, sum] = max_and_exp_sum(row);
      const double log_sum = std::log(sum);
      for (const T x : row) {
        const T shifted = x - static_cast<T>(largest);
        *out++ = static_cast<T>(logarithm ? shifted - log_sum : std::exp(shifted) / sum);
      }
    };
    evaluation.set_output(0, ReducedRows<T>(evaluation.input(), {axis}).map(soften));
  });
}

TensorTypes Normalize::infer(Inference& inference) const {
  inference.require_count(1);
  inference.require_float(0);
  inference.require_axes(0, axes);
  return {inference.type(0)};
}

void Normalize::evaluate(Evaluation& evaluation) const {
  with_float_type(evaluation.input().dtype(), [&]<class T>(T) {
    const auto normalize = [&](std::span<const T> row, T* out) {
      const auto [mean, variance] = mean_and_variance(row, centred);
      const double gain = 1 / std::sqrt(variance + epsilon);
      for (const T x : row) *out++ = static_cast<T>((x - mean) * gain);
    };
    evaluation.set_output(0, ReducedRows<T>(evaluation.input(), axes).map(normalize));
  });
}

TensorTypes Statistics::infer(Inference& inference) const {
  inference.require_float(0);
  return TensorTypes(2, reduced_type(inference, axes));
}

void Statistics::evaluate(Evaluation& evaluation) const {
  with_float_type(evaluation.input().dtype(), [&]<class T>(T) {
    const ReducedRows<T> rows(evaluation.input(), axes);
    Tensor first(DType::kFloat64, evaluation.output_dims());
    Tensor second(DType::kFloat64, first.dims());
    for (std::int64_t i = 0; i < rows.count(); ++i) {
      std::tie(first.as<double>()[i], second.as<double>()[i]) =
          kind == Kind::kMeanAndVariance ? mean_and_variance(rows[i], true) : max_and_exp_sum(rows[i]);
    }
    evaluation.set_output(0, first);
    evaluation.set_output(1, second);
  });
}

}  // namespace ingot
