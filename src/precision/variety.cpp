#include "precision/variety.h"

#include <algorithm>

#include "graph/loops.h"

namespace ingot {
namespace {

constexpr std::int64_t kMostBlankChannels = 4;
constexpr std::int64_t kLeastRepeats = 8;

AxisSplit split_or_whole(const Tensor& tensor, int axis) {
  return axis < 0 ? AxisSplit{1, 1, tensor.size()} : split_at(tensor.dims(), axis);
}

}  // namespace

void Variety::add(const Tensor& tensor) {
  if (tensor.size() == 0) return;
  for (int axis = -1; elements_ == 0 && axis < tensor.rank(); ++axis) {
    const AxisSplit split = split_or_whole(tensor, axis);
    if (axis >= 0 && (split.extent == 1 || split.extent > kMostBlankChannels)) continue;
    Pattern& pattern = patterns_.emplace_back(Pattern{axis, {}});
    for (std::int64_t c = 0; c < split.extent; ++c) pattern.numbers.push_back(tensor.number_at(c * split.inner));
  }
  elements_ += tensor.size();
  std::erase_if(patterns_, [&](const Pattern& pattern) {
    const AxisSplit split = split_or_whole(tensor, pattern.axis);
    if (split.extent != std::ssize(pattern.numbers)) return true;
    for (std::int64_t i = 0; i < tensor.size(); ++i) {
      if (tensor.number_at(i) != pattern.numbers[i / split.inner % split.extent]) return true;
    }
    return false;
  });
}

bool Variety::is_blank() const {
  return std::any_of(patterns_.begin(), patterns_.end(), [&](const Pattern& pattern) {
    return elements_ >= (pattern.axis < 0 ? 2 : kLeastRepeats * std::ssize(pattern.numbers));
  });
}

bool are_blank(const std::vector<Variety>& inputs) {
  return std::any_of(inputs.begin(), inputs.end(), [](const Variety& input) { return input.is_blank(); }) &&
         std::none_of(inputs.begin(), inputs.end(), [](const Variety& input) { return input.varies(); });
}

}  // namespace ingot
