#include "precision/bands.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <set>
#include <span>

#include "graph/ops/movement.h"
#include "graph/ops/pointwise.h"
#include "graph/ops/views.h"

namespace ingot {
namespace {

// The indices along an axis at which one joined tensor ends and the next begins.
using Seams = std::set<std::int64_t>;

Extent count_before(const Shape& shape, int axis) { return element_count(Shape(shape.begin(), shape.begin() + axis)); }

// The axis of `operand` whose indices become those of `axis` in the node's result.
std::optional<int> source_axis(const Node& node, const Value& operand, int axis) {
  const Shape& shape = node.output()->shape();
  if (const auto* transpose = node.as<Transpose>()) return transpose->order[axis];
  if (node.as<Reshape>() != nullptr) {
    for (int from = 0; from < operand.rank(); ++from) {
      if (operand.shape()[from] == shape[axis] && count_before(operand.shape(), from) == count_before(shape, axis))
        return from;
    }
    return std::nullopt;
  }
  const int from = axis + operand.rank() - node.output()->rank();
  if (const auto* gather = node.as<Gather>()) {
    if (&operand != node.input(0)) return std::nullopt;
    if (axis < gather->axis) return axis;
    return from > gather->axis ? std::optional(from) : std::nullopt;
  }
  const auto* slice = node.as<Slice>();
  const bool keeps_places = node.as<Pointwise>() != nullptr || node.as<Cast>() != nullptr ||
                            node.as<Concat>() != nullptr || (slice != nullptr && slice->axis != axis);
  return keeps_places && from >= 0 && operand.shape()[from] == shape[axis] ? std::optional(from) : std::nullopt;
}

Seams seams_of(const Value& output, int output_axis) {
  // Without a bound, a chain whose every tensor is an output would take quadratic time.
  constexpr int kFarthestJoin = 256;
  struct Place {
    const Value* value;
    int axis;
    std::int64_t offset;
    int distance;
  };
  Seams seams;
  std::set<std::pair<int, int>> seen;
  for (std::vector<Place> pending{{&output, output_axis, 0, 0}}; !pending.empty();) {
    Place place = pending.back();
    pending.pop_back();
    if (place.distance == kFarthestJoin) continue;
    const Node* node = place.value->producer();
    if (node == nullptr || node->outputs().size() != 1 || !seen.emplace(place.value->id(), place.axis).second) continue;
    const auto* concat = node->as<Concat>();
    for (const Value* operand : node->inputs()) {
      if (concat != nullptr && concat->axis == place.axis) {
        if (!operand->shape()[place.axis].is_constant()) break;
        seams.insert(place.offset);
        pending.push_back({operand, place.axis, place.offset, place.distance + 1});
        place.offset += operand->shape()[place.axis].constant();
      } else if (const std::optional<int> from = source_axis(*node, *operand, place.axis)) {
        pending.push_back({operand, *from, place.offset, place.distance + 1});
      }
    }
  }
  return seams;
}

double level_of(const Moments& moments) { return std::sqrt(moments.squares / moments.count); }

// Totals over a run of channels.
struct ChannelRun {
  double channels = 0;
  double elements = 0;
  double squared_levels = 0;
  double variances = 0;

  ChannelRun with(const Moments& next) const {
    const double mean = next.sum / next.count;
    const double mean_square = next.squares / next.count;
    return {channels + 1, elements + next.count, squared_levels + mean_square,
            variances + std::max(mean_square - mean * mean, 0.0)};
  }
  ChannelRun without(const ChannelRun& part) const {
    return {channels - part.channels, elements - part.elements, squared_levels - part.squared_levels,
            variances - part.variances};
  }
  double level() const { return std::sqrt(squared_levels / channels); }
  double spread() const { return std::sqrt(std::max(variances, 0.0) / channels); }
};

// Terms that cancel leave about `expected` channels this near zero. By Stirling, the logarithm of expected^k / k!,
// which bounds the chance of `found` of them.
double log_chance_of(double found, double expected) {
  return found * (std::log(expected / found) + 1) - std::log(2 * std::numbers::pi * found) / 2;
}

// `top` is the level of the loudest quiet channel.
double log_chance_of(const ChannelRun& quiet, const ChannelRun& loud, double top) {
  return log_chance_of(quiet.channels, (quiet.channels + loud.channels) * top / loud.level());
}

bool is_quiet_by_kind(const ChannelRun& quiet, const ChannelRun& loud, double top) {
  constexpr double kLeastRatio = 4;
  if (kLeastRatio * top > loud.level()) return false;
  // Cancellation moves a channel's mean to zero, but leaves it varying as much as the others.
  const bool well_observed = quiet.elements >= kManyElements * quiet.channels;
  if (well_observed && kLeastRatio * quiet.spread() < loud.spread()) return true;
  return log_chance_of(quiet, loud, top) < std::log(well_observed ? 0.05 : 0.002);
}

bool is_doubtful(const ChannelRun& quiet, const ChannelRun& loud, double top) {
  // Chance is as good as ruled out once a channel has been small twice.
  return quiet.elements < 2 * quiet.channels && log_chance_of(quiet, loud, top) > std::log(1e-10);
}

double mean_square_of(const std::vector<Moments>& channels, std::span<const std::int64_t> chosen) {
  double sum = 0;
  for (const std::int64_t c : chosen) sum += channels[c].squares / std::max(channels[c].count, 1.0);
  return sum / static_cast<double>(chosen.size());
}

// Whether the first `cut` channels have come more than half way, as a ratio, to the level of the rest.
bool grows_loud(const std::vector<Moments>& channels, const std::vector<Moments>& control,
                std::span<const std::int64_t> order, std::size_t cut) {
  const auto ratio = [&](const std::vector<Moments>& seen) {
    return mean_square_of(seen, order.first(cut)) / mean_square_of(seen, order.subspan(cut));
  };
  return ratio(control) > std::sqrt(ratio(channels));
}

}  // namespace

std::vector<Band> joined_bands(const Value& output) {
  std::vector<Band> bands;
  for (int axis = 0; axis < output.rank(); ++axis) {
    if (!output.shape()[axis].is_constant()) continue;
    Seams seams = seams_of(output, axis);
    seams.insert(output.shape()[axis].constant());
    seams.erase(0);
    if (seams.size() < 2) continue;
    std::int64_t first = 0;
    for (const std::int64_t end : seams) {
      std::vector<std::int64_t> channels(end - first);
      std::iota(channels.begin(), channels.end(), first);
      bands.push_back({axis, std::move(channels)});
      first = end;
    }
  }
  return bands;
}

std::vector<Band> quiet_bands(int axis, const std::vector<Moments>& channels, const std::vector<Moments>& control) {
  std::vector<std::int64_t> order(channels.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](std::int64_t channel) { return !(channels[channel].squares > 0); });
  std::sort(order.begin(), order.end(),
            [&](std::int64_t a, std::int64_t b) { return level_of(channels[a]) < level_of(channels[b]); });
  std::vector<ChannelRun> quietest(1);
  for (const std::int64_t channel : order) quietest.push_back(quietest.back().with(channels[channel]));

  // Each band is searched as a tensor of its own, since it too has channels that are near zero by chance.
  std::vector<Band> bands;
  for (std::ptrdiff_t end = std::ssize(order), cut = end - 1; cut > 0; --cut) {
    const ChannelRun& quiet = quietest[cut];
    const double top = level_of(channels[order[cut - 1]]);
    const bool apart =
        kRangeGap * top < level_of(channels[order[cut]]) && quiet.elements >= kFewElements * quiet.channels;
    const ChannelRun loud = quietest[end].without(quiet);
    if (!apart && !is_quiet_by_kind(quiet, loud, top)) continue;
    const bool doubtful = is_doubtful(quiet, loud, top);
    if (doubtful && !control.empty() && grows_loud(channels, control, std::span(order).first(end), cut)) continue;
    bands.push_back({axis, {order.begin(), order.begin() + cut}, apart ? 1 : kLenience, 0, doubtful});
    end = cut;
  }
  return bands;
}

}  // namespace ingot
