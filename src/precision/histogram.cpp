#include "precision/histogram.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

namespace ingot {
namespace {

constexpr int kOctaveShift = 23;
constexpr int kBinShift = 15;
constexpr std::uint32_t kBinsPerOctave = 1U << (kOctaveShift - kBinShift);
constexpr int kInt8Levels = 128;

using Bins = std::vector<Histogram::Bin>;

double total_count(const Bins& bins) {
  return std::accumulate(bins.begin(), bins.end(), 0.0,
                         [](double sum, const Histogram::Bin& bin) { return sum + bin.count; });
}

double percentile_threshold(const Bins& bins, double zeros, double percentile) {
  double left = (total_count(bins) + zeros) * percentile / 100 - zeros;
  // A tensor so sparse that the percentile falls among its zeros is not clipped at all.
  if (left <= 0) return bins.back().high;
  for (const Histogram::Bin& bin : bins) {
    left -= bin.count;
    if (left <= 0) return bin.high;
  }
  return bins.back().high;
}

// Balances the squared error of clipping against that of rounding, which is step^2 / 12 for each element.
double least_squares_threshold(const Bins& bins) {
  double inside = total_count(bins);
  std::array<double, 3> clipped{};  // Sums of 1, x and x^2.
  double best = 0;
  double least_error = INFINITY;
  for (auto bin = bins.rbegin(); bin != bins.rend(); ++bin) {
    const double limit = bin->high;
    const double step = limit / (kInt8Levels - 1);
    const double error = inside * step * step / 12 + clipped[2] - 2 * limit * clipped[1] + limit * limit * clipped[0];
    if (error < least_error) {
      least_error = error;
      best = limit;
    }
    const double x = (bin->low + bin->high) / 2;
    inside -= bin->count;
    clipped = {clipped[0] + bin->count, clipped[1] + bin->count * x, clipped[2] + bin->count * x * x};
  }
  return best;
}

std::vector<double> spread_evenly(const Bins& bins, std::size_t count) {
  std::vector<double> even(count);
  const double per_unit = static_cast<double>(count) / bins.back().high;
  for (const Histogram::Bin& bin : bins) {
    const double low = bin.low * per_unit;
    const double high = bin.high * per_unit;
    for (auto i = static_cast<std::size_t>(low); i < count && static_cast<double>(i) < high; ++i) {
      const auto start = static_cast<double>(i);
      even[i] += bin.count * (std::min(high, start + 1) - std::max(low, start)) / (high - low);
    }
  }
  return even;
}

// The Kullback-Leibler divergence of the first `kept` bins, merged into INT8's levels, from those bins with the clipped
// tail in the last of them.
double clipping_divergence(const std::vector<double>& even, std::size_t kept) {
  const auto end = even.begin() + static_cast<std::ptrdiff_t>(kept);
  const double inside = std::accumulate(even.begin(), end, 0.0);
  const double tail = std::accumulate(end, even.end(), 0.0);
  if (inside <= tail) return INFINITY;
  double divergence = 0;
  for (std::size_t level = 0; level < kInt8Levels; ++level) {
    const std::size_t first = level * kept / kInt8Levels;
    const std::size_t last = (level + 1) * kept / kInt8Levels;
    double mass = 0;
    double occupied = 0;
    for (std::size_t i = first; i < last; ++i) {
      mass += even[i];
      occupied += even[i] > 0 ? 1 : 0;
    }
    const double merged = std::max(mass / std::max(occupied, 1.0), 0.5) / inside;
    for (std::size_t i = first; i < last; ++i) {
      const double share = (even[i] + (i + 1 == kept ? tail : 0)) / (inside + tail);
      if (share > 0) divergence += share * std::log(share / merged);
    }
  }
  return divergence;
}

double entropy_threshold(const Bins& bins) {
  constexpr std::size_t kEvenBins = 2048;
  constexpr std::size_t kStride = 16;
  std::vector<double> even = spread_evenly(bins, kEvenBins);
  // A spike next to zero says nothing about where to clip.
  even[0] = even[1];
  std::size_t best = kEvenBins;
  double least = INFINITY;
  for (std::size_t kept = kEvenBins; kept >= kInt8Levels; kept -= kStride) {
    const double divergence = clipping_divergence(even, kept);
    if (divergence < least) {
      least = divergence;
      best = kept;
    }
  }
  return bins.back().high * static_cast<double>(best) / kEvenBins;
}

}  // namespace

void Histogram::add(const Tensor& tensor) {
  const Tensor wide = tensor.converted(DType::kFloat32);
  auto peak = std::bit_cast<std::uint32_t>(peak_);
  std::uint64_t zeros = 0;
  for (const std::uint32_t word : wide.as<std::uint32_t>()) {
    const std::uint32_t magnitude = word & 0x7FFFFFFFU;
    if (magnitude >> kOctaveShift >= octaves_.size()) continue;
    std::vector<std::uint64_t>& octave = octaves_[magnitude >> kOctaveShift];
    if (octave.empty()) octave.resize(kBinsPerOctave);
    // Without a branch on zero, which after a ReLU would be mispredicted half the time.
    octave[(magnitude >> kBinShift) % kBinsPerOctave] += magnitude != 0 ? 1 : 0;
    zeros += magnitude == 0 ? 1 : 0;
    peak = std::max(peak, magnitude);
  }
  zeros_ += zeros;
  peak_ = std::bit_cast<float>(peak);
}

std::vector<Histogram::Bin> Histogram::bins() const {
  std::vector<Bin> found;
  for (std::uint32_t octave = 0; octave < octaves_.size(); ++octave) {
    for (std::uint32_t i = 0; i < octaves_[octave].size(); ++i) {
      if (octaves_[octave][i] == 0) continue;
      const std::uint32_t first = (octave * kBinsPerOctave + i) << kBinShift;
      found.push_back({std::bit_cast<float>(first), std::bit_cast<float>(first + (1U << kBinShift) - 1),
                       static_cast<double>(octaves_[octave][i])});
    }
  }
  return found;
}

double Histogram::share_between(double low, double high) const {
  Bins some = bins();
  const double all = total_count(some);
  std::erase_if(some, [&](const Bin& bin) { return bin.low < low || bin.low >= high; });
  return all > 0 ? total_count(some) / all : 0;
}

float clipping_threshold(const Histogram& histogram, Calibrator calibrator, double percentile) {
  const Bins bins = histogram.bins();
  if (bins.empty() || calibrator == Calibrator::kMinMax) return histogram.peak();
  const double threshold = calibrator == Calibrator::kPercentile
                               ? percentile_threshold(bins, histogram.zeros(), percentile)
                           : calibrator == Calibrator::kEntropy ? entropy_threshold(bins)
                                                                : least_squares_threshold(bins);
  return std::min(static_cast<float>(threshold), histogram.peak());
}

}  // namespace ingot
