#include "graph/ops/window.h"

#include <algorithm>
#include <cmath>

#include "graph/evaluation.h"
#include "graph/inference.h"
#include "graph/product.h"

namespace ingot {
namespace {

Extent window_span(const Window& window, int axis) { return Extent(window.size[axis] - 1) * window.dilation[axis] + 1; }

void require_window(Inference& inference, const Window& window) {
  const std::size_t rank = window.size.size();
  inference.require(window.stride.size() == rank && window.dilation.size() == rank &&
                        window.pad_before.size() == rank && window.pad_after.size() == rank,
                    "a stride, a dilation and two pads for each axis of its window");
  inference.require_rank(0, window.rank() + 2);
  for (std::size_t axis = 0; axis < rank; ++axis) {
    inference.require(window.size[axis] > 0 && window.stride[axis] > 0 && window.dilation[axis] > 0,
                      "a positive window size, stride and dilation");
  }
}

void require_weights(Inference& inference, const Window& window, std::int64_t groups) {
  inference.require_count(2);
  require_window(inference, window);
  inference.require_same_dtype(0, 1);
  inference.require_rank(1, window.rank() + 2);
  inference.require(groups > 0, "a positive number of groups");
  inference.require_equal(floor_mod(inference.shape(1)[0], groups), 0, "no channels left over by its groups");
  for (int axis = 0; axis < window.rank(); ++axis) {
    inference.require_equal(inference.shape(1)[axis + 2], window.size[axis], "weights of its window's size");
  }
}

TensorType slid_type(Inference& inference, const Window& window, bool ceil_mode) {
  TensorType type = inference.type(0);
  for (int axis = 0; axis < window.rank(); ++axis) {
    Extent& extent = type.shape[axis + 2];
    const Extent least = min(extent, 1);
    const Extent up_to_end = extent + window.pad_before[axis];
    const Extent travel = up_to_end + window.pad_after[axis] - window_span(window, axis);
    const std::int64_t stride = window.stride[axis];
    // A window may hang over the padding's end, but must not start after the data's.
    extent = ceil_mode ? min(ceil_div(travel, stride) + 1, ceil_div(up_to_end, stride)) : floor_div(travel, stride) + 1;
    inference.require_at_most(least, extent, formatted("room for a window on axis {}", axis + 2));
  }
  return type;
}

// Where each tap of the window falls in a plane of the data, for one tile of the window's stops at a time.
class WindowTaps {
 public:
  static constexpr std::int64_t kInPadding = -1;
  static constexpr std::int64_t kPastPadding = -2;

  /// The tiles are sized for `channels` planes of taps.
  WindowTaps(const Window& window, const Evaluation& evaluation, const Dims& data, const Dims& stops,
             std::int64_t channels)
      : window_(window),
        before_(evaluation.resolve(window.pad_before)),
        after_(evaluation.resolve(window.pad_after)),
        data_(data.begin() + 2, data.end()),
        stops_(stops.begin() + 2, stops.end()),
        stop_(stops_.size(), 0),
        taps_(element_count(window.size)),
        stop_count_(element_count(stops_)),
        tile_(std::clamp<std::int64_t>((1 << 20) / (taps_ * std::max<std::int64_t>(channels, 1)) / 8 * 8, 8, 512)) {}

  std::int64_t taps() const { return taps_; }
  std::int64_t plane() const { return element_count(data_); }
  std::int64_t stops() const { return stop_count_; }
  std::int64_t first() const { return first_; }
  std::int64_t count() const { return count_; }
  /// `count()` offsets, one for each stop.
  const std::int64_t* offsets(std::int64_t tap) const { return offsets_.data() + tap * count_; }

  bool next_tile() {
    first_ += count_;
    count_ = std::min(tile_, stop_count_ - first_);
    offsets_.resize(taps_ * count_);
    Dims tap(stops_.size(), 0);
    for (std::int64_t j = 0; j < count_; ++j, next_index(stop_, stops_)) {
      for (std::int64_t t = 0; t < taps_; ++t, next_index(tap, window_.size)) offsets_[t * count_ + j] = locate(tap);
    }
    return count_ > 0;
  }

 private:
  std::int64_t locate(const Dims& tap) const {
    std::int64_t offset = 0;
    bool inside = true;
    for (std::size_t axis = 0; axis < tap.size(); ++axis) {
      const std::int64_t x = stop_[axis] * window_.stride[axis] + tap[axis] * window_.dilation[axis] - before_[axis];
      if (x >= data_[axis] + after_[axis] && x >= data_[axis]) return kPastPadding;
      inside = inside && x >= 0 && x < data_[axis];
      offset = inside ? offset * data_[axis] + x : 0;
    }
    return inside ? offset : kInPadding;
  }

  const Window& window_;
  Dims before_, after_, data_, stops_, stop_;
  std::int64_t taps_, stop_count_, tile_;
  std::int64_t first_ = 0;
  std::int64_t count_ = 0;
  Dims offsets_;
};

template <class T>
void pool_tile(const Pool& pool, const WindowTaps& taps, const T* plane, T* out, T lowest) {
  for (std::int64_t j = 0; j < taps.count(); ++j) {
    T largest = lowest;
    double sum = 0;
    double count = 0;
    for (std::int64_t tap = 0; tap < taps.taps(); ++tap) {
      const std::int64_t offset = taps.offsets(tap)[j];
      if (offset >= (pool.counts_padding ? WindowTaps::kInPadding : 0)) ++count;
      if (offset < 0) continue;
      const T x = plane[offset];
      sum += static_cast<double>(x);
      if (x > largest || std::isnan(x)) largest = x;
    }
    out[j] = pool.kind == Pool::Kind::kMax ? largest : static_cast<T>(sum / std::max(count, 1.0));
  }
}

}  // namespace

TensorTypes Conv::infer(Inference& inference) const {
  require_weights(inference, window, groups);
  inference.require_equal(inference.shape(0)[1], inference.shape(1)[1] * groups,
                          "as many channels as its weights take");
  TensorType type = slid_type(inference, window, false);
  type.shape[1] = inference.shape(1)[0];
  return {type};
}

// Gathers the taps of a tile into columns, and multiplies the weights by them.
void Conv::evaluate(Evaluation& evaluation) const {
  with_product_type(evaluation.output_type().dtype, [&]<class T>(T) {
    const Tensor x = evaluation.input(0).converted(kDTypeOf<T>);
    const Tensor weights = evaluation.input(1).converted(kDTypeOf<T>);
    Tensor result(kDTypeOf<T>, evaluation.output_dims());
    const std::int64_t channels = weights.dims()[1];
    const std::int64_t filters = weights.dims()[0] / groups;
    WindowTaps taps(window, evaluation, x.dims(), result.dims(), channels);
    const std::int64_t depth = channels * taps.taps();
    const std::int64_t plane = taps.plane();
    while (taps.next_tile()) {
      const std::int64_t count = taps.count();
      Tensor columns(kDTypeOf<T>, {depth, count});
      for (std::int64_t group = 0; group < x.dims()[0] * groups; ++group) {
        const T* in = x.as<T>().data() + group * channels * plane;
        T* column = columns.as<T>().data();
        for (std::int64_t channel = 0; channel < channels; ++channel, in += plane) {
          const std::int64_t* offsets = taps.offsets(0);
          for (std::int64_t i = 0; i < taps.taps() * count; ++i) *column++ = offsets[i] < 0 ? T{} : in[offsets[i]];
        }
        multiply_matrices<T>(filters, count, depth, {weights.as<T>().data() + group % groups * filters * depth, depth},
                             {columns.as<T>().data(), count},
                             {result.as<T>().data() + group * filters * taps.stops() + taps.first(), taps.stops()});
      }
    }
    evaluation.set_output(0, result);
  });
}

TensorTypes ConvTranspose::infer(Inference& inference) const {
  require_weights(inference, window, groups);
  inference.require_equal(inference.shape(0)[1], inference.shape(1)[0], "as many channels as its weights take");
  TensorType type = inference.type(0);
  type.shape[1] = inference.shape(1)[1] * groups;
  for (int axis = 0; axis < window.rank(); ++axis) {
    Extent& extent = type.shape[axis + 2];
    extent = (extent - 1) * window.stride[axis] + window_span(window, axis) - window.pad_before[axis] -
             window.pad_after[axis];
    inference.require_at_most(0, extent, "pads that crop no more than there is");
  }
  return {type};
}

// A convolution backwards: multiplies first, then adds each column to the taps of the result.
void ConvTranspose::evaluate(Evaluation& evaluation) const {
  with_product_type(evaluation.output_type().dtype, [&]<class T>(T) {
    const Tensor x = evaluation.input(0).converted(kDTypeOf<T>);
    Tensor result = Tensor::zeros(kDTypeOf<T>, evaluation.output_dims());
    const std::int64_t channels = x.dims()[1] / groups;
    const std::int64_t filters = result.dims()[1] / groups;
    WindowTaps taps(window, evaluation, result.dims(), x.dims(), filters);
    const std::int64_t rows = filters * taps.taps();
    const std::int64_t plane = taps.plane();
    const Tensor weights =
        transposed(evaluation.input(1).reshaped({groups, channels, rows}), {0, 2, 1}).converted(kDTypeOf<T>);
    while (taps.next_tile()) {
      const std::int64_t count = taps.count();
      Tensor columns(kDTypeOf<T>, {rows, count});
      for (std::int64_t group = 0; group < x.dims()[0] * groups; ++group) {
        multiply_matrices<T>(rows, count, channels,
                             {weights.as<T>().data() + group % groups * rows * channels, channels},
                             {x.as<T>().data() + group * channels * taps.stops() + taps.first(), taps.stops()},
                             {columns.as<T>().data(), count});
        const T* column = columns.as<T>().data();
        T* out = result.as<T>().data() + group * filters * plane;
        for (std::int64_t filter = 0; filter < filters; ++filter, out += plane) {
          const std::int64_t* offsets = taps.offsets(0);
          for (std::int64_t i = 0; i < taps.taps() * count; ++i, ++column) {
            if (offsets[i] >= 0) out[offsets[i]] += *column;
          }
        }
      }
    }
    evaluation.set_output(0, result);
  });
}

TensorTypes Pool::infer(Inference& inference) const {
  inference.require_count(1);
  require_window(inference, window);
  return {slid_type(inference, window, ceil_mode)};
}

void Pool::evaluate(Evaluation& evaluation) const {
  const DType dtype = evaluation.input().dtype();
  with_wide_type(dtype, [&]<class T>(T) {
    const Tensor x = evaluation.input().converted(kDTypeOf<T>);
    Tensor result(kDTypeOf<T>, evaluation.output_dims());
    WindowTaps taps(window, evaluation, x.dims(), result.dims(), 1);
    const std::int64_t plane = taps.plane();
    while (taps.next_tile()) {
      for (std::int64_t i = 0; i < x.dims()[0] * x.dims()[1]; ++i) {
        pool_tile(*this, taps, x.as<T>().data() + i * plane, result.as<T>().data() + i * taps.stops() + taps.first(),
                  lowest_of<T>(dtype));
      }
    }
    evaluation.set_output(0, result);
  });
}

}  // namespace ingot
