#include "precision/deviation.h"

#include <algorithm>
#include <cmath>

#include "graph/loops.h"

namespace ingot {
namespace {

constexpr std::int64_t kMostLearntChannels = 1 << 16;

struct Squares {
  Moments signal;
  double noise = 0;

  double ratio(double least_signal = 0) const {
    return noise == 0 ? 0 : std::sqrt(noise / std::max(signal.squares, least_signal));
  }
  void add(const Squares& other) {
    signal = {signal.count + other.signal.count, signal.sum + other.signal.sum, signal.squares + other.signal.squares};
    noise += other.noise;
  }
};

// A mask's sentinel would drown every other element, so it is compared on its own, as infinities are. Exporters use
// anything from -10000 down, and what tells it from a result is that nothing else comes near.
template <class T>
double least_sentinel(std::span<const T> numbers) {
  constexpr double kAlways = 1e30;
  constexpr double kMildest = 9000;
  constexpr double kLeastDistance = 64;
  double least = kAlways;
  double others = 0;
  for (const double number : numbers) {
    if (number <= -kMildest) {
      least = std::min(least, -number);
    } else if (number < kAlways) {
      others = std::max(others, std::abs(number));
    }
  }
  return others > 0 && others * kLeastDistance < least ? least : kAlways;
}

void add_element(double actual, double expected, double sentinel, Squares& squares) {
  if (std::abs(expected) < sentinel) {
    squares.signal.count += expected != 0 ? 1 : 0;
    squares.signal.sum += expected;
    squares.signal.squares += expected * expected;
    squares.noise += std::isnan(actual) ? INFINITY : (actual - expected) * (actual - expected);
  } else if (std::isnan(expected) ? !std::isnan(actual)
                                  : actual != expected && !(std::abs(actual / expected - 1) < 0.01)) {
    squares.noise = INFINITY;
  }
}

// Two real tensors of one shape.
class TensorPair {
 public:
  TensorPair(const Tensor& actual, const Tensor& expected) {
    with_float_type(expected.dtype(), [&]<class T>(T) {
      actual_ = actual.converted(kDTypeOf<T>);
      expected_ = expected.converted(kDTypeOf<T>);
      sentinel_ = least_sentinel<T>(expected_.as<T>());
    });
  }

  // Axis -1 has one channel, which holds everything.
  std::vector<Squares> channels(int axis) const {
    const AxisSplit split = axis < 0 ? AxisSplit{1, 1, expected_.size()} : split_at(expected_.dims(), axis);
    std::vector<Squares> channels(split.extent);
    with_float_type(expected_.dtype(), [&]<class T>(T) {
      const T* got = actual_.as<T>().data();
      const T* wanted = expected_.as<T>().data();
      for (std::int64_t outer = 0; outer < split.outer; ++outer) {
        for (Squares& channel : channels) {
          for (std::int64_t i = 0; i < split.inner; ++i) add_element(*got++, *wanted++, sentinel_, channel);
        }
      }
    });
    return channels;
  }

 private:
  Tensor actual_, expected_;
  double sentinel_ = 0;
};

// Channels that lie far below the rest in this sample, whatever they do in others.
double worst_below_gap(std::vector<Squares> channels, std::int64_t channel_size) {
  // A channel that a ReLU has all but silenced is small by chance, not by kind.
  std::erase_if(channels, [&](const Squares& channel) {
    return channel.signal.count < std::max(kManyElements, static_cast<double>(channel_size) / 2);
  });
  std::sort(channels.begin(), channels.end(),
            [](const Squares& a, const Squares& b) { return a.signal.squares < b.signal.squares; });
  double worst = 0;
  Squares below;
  for (std::size_t i = 0; i + 1 < channels.size(); ++i) {
    below.add(channels[i]);
    if (channels[i + 1].signal.squares > kRangeGap * kRangeGap * channels[i].signal.squares)
      worst = std::max(worst, below.ratio());
  }
  return worst;
}

// A large batch must not hide the loss of one of its items.
double worst_row(const std::vector<Squares>& rows) {
  double worst = 0;
  for (const Squares& row : rows) {
    if (row.signal.count >= kManyElements) worst = std::max(worst, row.ratio() / kLenience);
  }
  return worst;
}

}  // namespace

void Yardstick::learn(const Tensor& answer) {
  if (!is_float(answer.dtype()) || answer.size() == 0) return;
  const TensorPair pair(answer, answer);
  axes_.resize(answer.rank() + 1);
  for (int axis = -1; axis < answer.rank(); ++axis) {
    Channels& known = axes_[axis + 1];
    const std::int64_t extent = axis < 0 ? 1 : answer.dims()[axis];
    if (samples_ == 0 && extent <= kMostLearntChannels) {
      known = {std::vector<Moments>(extent), std::vector<double>(extent), std::vector<double>(extent)};
    }
    if (std::ssize(known.moments) != extent) {
      known = {};
      continue;
    }
    const std::vector<Squares> seen = pair.channels(axis);
    for (std::size_t c = 0; c < seen.size(); ++c) {
      const Moments& signal = seen[c].signal;
      if (signal.squares == 0) continue;
      Moments& all = known.moments[c];
      all = {all.count + signal.count, all.sum + signal.sum, all.squares + signal.squares};
      known.live_samples[c] += 1;
      known.log_signals[c] += std::log(signal.squares);
    }
  }
  samples_ += 1;
}

void Yardstick::learn_control(const Tensor& answer) {
  if (axes_.empty() || answer.size() == 0) return;
  const TensorPair pair(answer, answer);
  for (int axis = 0; axis < answer.rank(); ++axis) {
    Channels& known = axes_[axis + 1];
    if (std::ssize(known.moments) != answer.dims()[axis]) continue;
    for (const Squares& channel : pair.channels(axis)) known.control.push_back(channel.signal);
  }
}

std::vector<Band> Yardstick::bands() const {
  std::vector<Band> bands{{-1, {0}}};
  if (axes_.empty()) return bands;
  bands.insert(bands.end(), joined_.begin(), joined_.end());
  for (int axis = 0; axis + 1 < std::ssize(axes_); ++axis) {
    const Channels& known = axes_[axis + 1];
    for (Band& band : quiet_bands(axis, known.moments, known.control)) bands.push_back(std::move(band));
  }
  for (Band& band : bands) {
    const Channels& known = axes_[band.axis + 1];
    if (known.moments.empty()) continue;
    for (const std::int64_t c : band.channels) {
      // A geometric mean, so that one loud sample does not excuse the loss of all the others.
      const double live = known.live_samples[c];
      if (live > 0) band.usual_signal += live / samples_ * std::exp(known.log_signals[c] / live);
    }
  }
  return bands;
}

double Deviation::add(const Tensor& actual, const Tensor& expected) {
  if (actual.dims() != expected.dims()) return worst_ = INFINITY;
  if (expected.size() == 0) return 0;
  return is_float(expected.dtype()) ? add_reals(actual, expected) : add_integers(actual, expected);
}

double Deviation::add_reals(const Tensor& actual, const Tensor& expected) {
  const TensorPair pair(actual, expected);
  double found = 0;
  const auto note = [&](double error) {
    found = std::max(found, error);
    worst_ = std::max(worst_, error);
  };
  for (int axis = -1; axis < expected.rank(); ++axis) {
    const std::int64_t extent = axis < 0 ? 1 : expected.dims()[axis];
    const std::int64_t channel_size = expected.size() / extent;
    const bool judges_singly = extent > 1 && static_cast<double>(channel_size) >= kManyElements;
    const auto on_axis = [&](const Band& band) { return band.axis == axis; };
    if (!judges_singly && std::none_of(bands_.begin(), bands_.end(), on_axis)) continue;
    const std::vector<Squares> channels = pair.channels(axis);
    if (judges_singly) note(std::max(worst_below_gap(channels, channel_size), axis == 0 ? worst_row(channels) : 0));

    for (std::size_t i = 0; i < bands_.size(); ++i) {
      const Band& band = bands_[i];
      if (!on_axis(band)) continue;
      Squares squares;
      for (const std::int64_t c : band.channels) {
        if (c < extent) squares.add(channels[c]);
      }
      // Among many samples, a lone number is bound to pass near zero, where its relative error means nothing.
      const bool few = squares.signal.count < kFewElements;
      note(squares.ratio(few ? band.usual_signal : 0) / band.lenience);
      if (squares.signal.squares == 0) continue;
      const double own = few ? std::min(squares.ratio(), 1.0) / band.lenience : 0;
      means_[i] = {means_[i].sum + own, means_[i].count + 1};
      found = std::max(found, own);
    }
  }
  return found;
}

double Deviation::add_integers(const Tensor& actual, const Tensor& expected) {
  // Among many samples, a lone label is bound to meet a tie.
  constexpr double kFewLabels = 100;
  const Tensor got = actual.converted(DType::kInt64);
  const Tensor wanted = expected.converted(DType::kInt64);
  const std::int64_t* next = got.as<std::int64_t>().data();
  double different = 0;
  for (const std::int64_t number : wanted.as<std::int64_t>()) different += *next++ != number ? 1 : 0;
  const auto size = static_cast<double>(wanted.size());
  worst_ = std::max(worst_, different / std::max(size, kFewLabels));
  means_[0] = {means_[0].sum + different / size, means_[0].count + 1};
  return different / size;
}

double Deviation::error() const {
  double error = worst_;
  for (const Mean& mean : means_) error = std::max(error, mean.count > 0 ? mean.sum / mean.count : 0);
  return error;
}

double deviation(const Tensor& actual, const Tensor& expected) {
  Yardstick yardstick;
  yardstick.learn(expected);
  Deviation found(yardstick);
  found.add(actual, expected);
  return found.error();
}

}  // namespace ingot
