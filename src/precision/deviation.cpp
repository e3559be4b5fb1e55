#include "precision/deviation.h"

#include <algorithm>
#include <cmath>

#include "graph/loops.h"

namespace ingot {
namespace {

// Channels are of unlike range if nothing lies within this factor above them.
constexpr double kRangeGap = 8;
constexpr std::int64_t kLeastChannelSize = 4;
// A mask's sentinel would drown every other element, so it is compared on its own, as infinities are.
constexpr double kLeastSentinel = 1e30;

struct Squares {
  double signal = 0;
  double noise = 0;
  std::int64_t nonzero = 0;

  double ratio() const { return noise == 0 ? 0 : std::sqrt(noise / signal); }
  void add(const Squares& other) {
    signal += other.signal;
    noise += other.noise;
  }
};

void add_element(double actual, double expected, Squares& squares) {
  if (std::abs(expected) < kLeastSentinel) {
    squares.signal += expected * expected;
    squares.noise += std::isnan(actual) ? INFINITY : (actual - expected) * (actual - expected);
    squares.nonzero += expected != 0 ? 1 : 0;
  } else if (std::isnan(expected) ? !std::isnan(actual)
                                  : actual != expected && !(std::abs(actual / expected - 1) < 0.01)) {
    squares.noise = INFINITY;
  }
}

template <class T>
std::vector<Squares> channel_squares(const Tensor& actual, const Tensor& expected, const AxisSplit& split) {
  std::vector<Squares> channels(split.extent);
  const T* got = actual.as<T>().data();
  const T* wanted = expected.as<T>().data();
  for (std::int64_t outer = 0; outer < split.outer; ++outer) {
    for (Squares& channel : channels) {
      for (std::int64_t i = 0; i < split.inner; ++i) add_element(*got++, *wanted++, channel);
    }
  }
  return channels;
}

double worst_band(std::vector<Squares> channels, std::int64_t channel_size) {
  // A channel that a ReLU has all but silenced is small by chance, not by kind.
  std::erase_if(channels, [&](const Squares& channel) { return 2 * channel.nonzero < channel_size; });
  std::sort(channels.begin(), channels.end(), [](const Squares& a, const Squares& b) { return a.signal < b.signal; });
  double worst = 0;
  Squares below;
  for (std::size_t i = 0; i + 1 < channels.size(); ++i) {
    below.add(channels[i]);
    if (channels[i + 1].signal > kRangeGap * kRangeGap * channels[i].signal) worst = std::max(worst, below.ratio());
  }
  return worst;
}

template <class T>
double real_deviation(const Tensor& actual, const Tensor& expected) {
  double worst = channel_squares<T>(actual, expected, {1, 1, expected.size()}).front().ratio();
  for (int axis = 0; axis < expected.rank(); ++axis) {
    const AxisSplit split = split_at(expected.dims(), axis);
    const std::int64_t channel_size = split.outer * split.inner;
    if (split.extent < 2 || channel_size < kLeastChannelSize) continue;
    worst = std::max(worst, worst_band(channel_squares<T>(actual, expected, split), channel_size));
  }
  return worst;
}

double share_that_differs(const Tensor& actual, const Tensor& expected) {
  const std::span<const std::int64_t> got = actual.as<std::int64_t>();
  const std::span<const std::int64_t> wanted = expected.as<std::int64_t>();
  double different = 0;
  for (std::size_t i = 0; i < got.size(); ++i) different += got[i] != wanted[i] ? 1 : 0;
  return different / static_cast<double>(got.size());
}

}  // namespace

double deviation(const Tensor& actual, const Tensor& expected) {
  if (actual.dims() != expected.dims()) return INFINITY;
  if (expected.size() == 0) return 0;
  if (!is_float(expected.dtype()))
    return share_that_differs(actual.converted(DType::kInt64), expected.converted(DType::kInt64));
  double result = 0;
  with_float_type(expected.dtype(), [&]<class T>(T) {
    result = real_deviation<T>(actual.converted(kDTypeOf<T>), expected.converted(kDTypeOf<T>));
  });
  return result;
}

}  // namespace ingot
