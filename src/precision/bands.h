// The sets of an output's channels that are judged on their own, so that the others cannot hide their loss.
#pragma once

#include <cstdint>
#include <vector>

#include "graph/graph.h"

namespace ingot {

/// What is told apart by less than a join or a clear gap is held to this many times the tolerance: a healthy tensor's
/// quiet end shares the noise of the rest.
inline constexpr double kLenience = 4;
/// Channels are of unlike range if nothing lies within this factor above them.
inline constexpr double kRangeGap = 8;
/// Fewer elements than this can all be small by chance.
inline constexpr double kFewElements = 4;
/// With this many, their level and their spread can be trusted.
inline constexpr double kManyElements = 8;

struct Band {
  /// -1 for the whole tensor, which is then channel 0.
  int axis = -1;
  std::vector<std::int64_t> channels;
  /// Its error counts divided by this.
  double lenience = 1;
  /// Its sum of squares in a usual sample.
  double usual_signal = 0;
  /// Whether the samples are so few that one model in some hundreds has such a band by chance.
  bool doubtful = false;
};

/// Sums over elements that are not zero.
struct Moments {
  double count = 0;
  double sum = 0;
  double squares = 0;
};

/// The tensors that the model joins to make `output`, along axes of a fixed extent.
std::vector<Band> joined_bands(const Value& output);

/// The channels that are quieter than the rest by kind, and not by chance. Each band lies within the one before.
/// `control`, unless empty, is the same channels on another input: a doubtful band must be quiet there too.
std::vector<Band> quiet_bands(int axis, const std::vector<Moments>& channels, const std::vector<Moments>& control);

}  // namespace ingot
