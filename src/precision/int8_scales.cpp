#include "precision/int8_scales.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/file.h"
#include "base/log.h"

namespace ingot {
namespace {

constexpr float kLargestStep = 127;

// A tensor that was all zeros gets the range from -1 to 1, which harms nothing and keeps every quotient finite.
float usable_scale(float scale) { return scale > 0 ? std::max(scale, 0x1p-126F) : 1 / kLargestStep; }

// Its parser calls the results of the layers that it adds after those layers.
bool is_tensorrt_own(const std::string& name) {
  return name.starts_with("(Unnamed") || name.starts_with("ONNXTRT_") || name.ends_with("_output");
}

// Our own derived names are a model's name and words in brackets.
bool is_named_in(const ModelNames& names, const std::string& name) {
  for (std::size_t end = name.find(" ("); end != std::string::npos; end = name.find(" (", end + 1)) {
    const std::string stem = name.substr(0, end);
    if (names.tensors.contains(stem) || names.nodes.contains(stem)) return true;
  }
  return names.tensors.contains(name) || names.nodes.contains(name);
}

}  // namespace

Int8Scales::Int8Scales(const Graph& graph, const Roles& roles, const Choices& choices) : roles_(roles) {
  for (const Node& node : graph.nodes()) {
    if (choices.nodes[node.id()] != Precision::kInt8 || !suits_int8(node, roles)) continue;
    const int group = roles.group_of(*node.input(0));
    Values& members = read_members_[group];
    if (!members.empty()) continue;
    for (const Use& use : roles.groups()[group].readers) {
      Value* member = use.node->input(use.operand);
      if (std::find(members.begin(), members.end(), member) == members.end()) members.push_back(member);
    }
  }
}

Values Int8Scales::observed() const {
  Values all;
  for (const auto& [group, members] : read_members_) all.insert(all.end(), members.begin(), members.end());
  return all;
}

void Int8Scales::calibrate(const std::map<int, Histogram>& histograms, Calibrator calibrator, double percentile,
                           Choices& choices) const {
  for (const auto& [group, members] : read_members_) {
    float threshold = 0;
    for (const Value* member : members) {
      threshold = std::max(threshold, clipping_threshold(histograms.at(member->id()), calibrator, percentile));
    }
    choices.ranges[group].int8_scale = usable_scale(threshold / kLargestStep);
  }
}

std::vector<std::string> Int8Scales::adopt(const NamedScales& scales, Choices& choices) const {
  const auto largest_of = [&](const Values& values) {
    float largest = -1;
    for (const Value* value : values) {
      if (const auto found = scales.find(value->name); found != scales.end())
        largest = std::max(largest, found->second);
    }
    return largest;
  };
  std::vector<std::string> missing;
  for (const auto& [group, members] : read_members_) {
    const float own = largest_of(members);
    const float scale = own >= 0 ? own : largest_of(roles_.groups()[group].members);
    float& chosen = choices.ranges[group].int8_scale;
    if (scale >= 0 && std::isfinite(scale)) chosen = usable_scale(scale);
    if (chosen == 0) missing.push_back(members.front()->name);
  }
  return missing;
}

void Int8Scales::adopt_cache(const NamedScales& scales, const std::string& path, Choices& choices) const {
  const std::vector<std::string> missing = adopt(scales, choices);
  if (missing.empty()) return;
  // Deleting a line is a known way to keep a layer out of INT8. Losing the end, or many lines, is an accident.
  const bool lacks_end = choices.ranges[read_members_.rbegin()->first].int8_scale == 0;
  const std::string finding =
      formatted("the calibration cache '{}' has no scale for {} of the {} tensors that need one, such as '{}'", path,
                missing.size(), read_members_.size(), missing.front());
  if (lacks_end || 4 * missing.size() > read_members_.size()) {
    throw error(ErrorCode::kInvalidArgument, "{}: it is cut short, or another model's", finding)
        .hint("calibrate again from data; to keep a layer out of INT8, pin it");
  }
  log_warning("{}; the layers that read them stay in 16 bits", finding);
}

void Int8Scales::require_cache_fits(const Choices& choices, const std::string& path, bool synthetic) const {
  // Calibrators clip outliers, and other samples have other peaks, but not by this much in so many tensors.
  constexpr float kLargestRatio = 16;
  const std::size_t one_in = synthetic ? 2 : 4;
  std::vector<int> misfits;
  for (const auto& [group, members] : read_members_) {
    const GroupRange& range = choices.ranges[group];
    const float ratio = range.int8_scale * kLargestStep / range.peak;
    if (std::isnormal(ratio) && std::max(ratio, 1 / ratio) > kLargestRatio) misfits.push_back(group);
  }
  if (one_in * misfits.size() <= read_members_.size()) return;
  const GroupRange& range = choices.ranges[misfits.back()];
  throw error(ErrorCode::kInvalidArgument,
              "the calibration cache '{}' is another model's, or was made from other data: {} of its {} ranges are far "
              "off, such as {:.2g} for '{}', which reaches {:.2g} on {}",
              path, misfits.size(), read_members_.size(), range.int8_scale * kLargestStep,
              read_members_.at(misfits.back()).front()->name, range.peak,
              synthetic ? "synthetic inputs" : "the samples")
      .hint(synthetic ? "calibrate again, or give --data to have the cache checked on real samples"
                      : "calibrate again: drop the cache, and keep --data");
}

void Int8Scales::invent(Choices& choices) const {
  for (const auto& [group, members] : read_members_) {
    float& scale = choices.ranges[group].int8_scale;
    if (scale == 0) scale = 4 / kLargestStep;
  }
}

ListedScales Int8Scales::by_name(const Choices& choices, const ModelNames& names) const {
  ListedScales scales;
  for (std::size_t group = 0; group < choices.ranges.size(); ++group) {
    const GroupRange& range = choices.ranges[group];
    const float scale = range.int8_scale > 0 ? range.int8_scale : range.peak / kLargestStep;
    if (scale == 0 || !std::isfinite(scale)) continue;
    for (const Value* member : roles_.groups()[group].members) {
      const bool writable = !member->name.empty() && member->name.find('\n') == std::string::npos;
      if (writable && (range.int8_scale > 0 || names.tensors.contains(member->name)))
        scales.emplace_back(member->name, scale);
    }
  }
  return scales;
}

NamedScales read_calibration_cache(const std::string& path, const ModelNames& names) {
  NamedScales scales = parse_calibration_cache(MappedFile::open(path)->bytes(), path);
  std::set<float> known_scales;
  std::vector<std::string> foreign;
  for (const auto& [name, scale] : scales) {
    if (is_named_in(names, name)) {
      known_scales.insert(scale);
    } else if (!is_tensorrt_own(name)) {
      foreign.push_back(name);
    }
  }
  // The result of a node that does nothing, such as Identity, has lost its name here, and has its operand's scale.
  std::erase_if(foreign, [&](const std::string& name) { return known_scales.contains(scales.at(name)); });
  if (!foreign.empty()) {
    throw error(ErrorCode::kInvalidArgument,
                "the calibration cache '{}' is another model's: this one lacks {} of its {} tensors, such as '{}'",
                path, foreign.size(), scales.size(), foreign.front())
        .hint("calibrate again from data; if this model was cut from that one, delete those lines");
  }
  return scales;
}

}  // namespace ingot
