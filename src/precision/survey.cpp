#include "precision/survey.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/build_control.h"
#include "base/typical.h"
#include "graph/builder.h"
#include "graph/interpreter.h"
#include "graph/ops/reduce.h"

namespace ingot {
namespace {

// Float16 reaches 2^16, and loses bits below 2^-14. Fresh inputs may go well beyond the samples in either direction.
constexpr float kLeastSafePeak = 0x1p-7F;
constexpr float kLargestSafePeak = 0x1p12F;
constexpr int kRescaledPeakExponent = 8;
// Below this a subnormal has fewer than seven bits left.
constexpr double kLeastUsefulHalf = 0x1p-18;
constexpr double kMostLostShare = 0.05;

bool may_be_narrowed(const StorageGroup& group) {
  return !group.exact && (group.multiplied || !(group.at_border || group.delicate));
}

bool holds_input(const StorageGroup& group) {
  return std::any_of(group.members.begin(), group.members.end(),
                     [](const Value* value) { return value->producer() == nullptr && value->constant() == nullptr; });
}

// A view holds nothing that its operand does not.
Values sources_of(const StorageGroup& group) {
  Values sources = group.members;
  std::erase_if(sources,
                [](const Value* value) { return value->producer() != nullptr && is_plain_view(*value->producer()); });
  return sources;
}

// Each probe follows its value at once, so that it keeps no tensor alive for longer.
void add_peak_outputs(Graph& graph, const std::vector<int>& ids) {
  std::vector<Node*> follower(graph.node_id_limit());
  Node* next = nullptr;
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node)
    follower[node->id()] = std::exchange(next, &*node);
  for (const int id : ids) {
    Value* value = graph.value(id);
    const Node* producer = value->producer();
    GraphBuilder build(graph, producer != nullptr ? follower[producer->id()] : next,
                       {formatted("range of {}", value->name)});
    std::vector<int> axes(value->rank());
    std::iota(axes.begin(), axes.end(), 0);
    Value* magnitudes = build.apply(Fn::kAbs, {value});
    graph.add_output(formatted("peak #{}", id),
                     axes.empty() ? magnitudes : build.add(Reduce{Reduce::Kind::kMax, axes}, {magnitudes}));
  }
}

double bytes_at(const Value& value, Bindings bindings) {
  const Extent count = element_count(value.shape());
  bind_typical({count}, bindings);
  return static_cast<double>(count.evaluate(bindings)) * size_of(value.dtype());
}

}  // namespace

Survey::Survey(const Graph& graph, const Roles& roles, const Samples& samples, const BuildOptions& options,
               const Backend& backend)
    : graph_(graph.clone()), roles_(roles), samples_(samples), options_(options), backend_(backend) {}

std::vector<std::string> Survey::run(Judge& judge, bool find_peaks) {
  std::vector<int> probed;
  for (const StorageGroup& group : roles_.groups()) {
    // A cache lists the inputs' ranges too, so that a build from it can make up inputs of that size.
    const bool listed = !options_.calibration_cache_output.empty() && holds_input(group);
    if (!find_peaks || !(may_be_narrowed(group) || listed)) continue;
    for (const Value* value : sources_of(group)) {
      if (value->constant() == nullptr) {
        probed.push_back(value->id());
        continue;
      }
      Histogram histogram;
      histogram.add(*value->constant());
      peaks_[value->id()] = histogram.peak();
    }
  }
  Graph probing = graph_.clone();
  add_peak_outputs(probing, probed);
  const Runnable runnable = backend_.trial(probing);

  const std::size_t answers = graph_.outputs().size();
  samples_.each("measure ranges", [&](std::size_t index, const std::vector<Tensor>& inputs) {
    std::vector<Tensor> results = runnable.run(inputs);
    for (std::size_t i = 0; i < probed.size(); ++i) {
      const auto peak = static_cast<float>(results.at(answers + i).number_at(0));
      peaks_[probed[i]] = std::isnan(peak) ? INFINITY : std::max(peaks_[probed[i]], peak);
    }
    results.resize(answers);
    judge.offer(index, inputs, results);
    varieties_.resize(inputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) varieties_[i].add(inputs[i]);
    Bindings shapes;
    for (std::size_t i = 0; i < inputs.size(); ++i) bind_symbols(graph_.inputs()[i]->shape(), inputs[i].dims(), shapes);
    for (const auto& [name, extent] : shapes) largest_shapes_[name] = std::max(largest_shapes_[name], extent);
  });
  return judge.close_offers(graph_, runnable, samples_);
}

std::map<int, Histogram> Survey::histograms(const Values& values, const ValueObserver& observer) const {
  constexpr std::uint64_t kMostBytesAtOnce = std::uint64_t{1} << 30;
  std::uint64_t budget = std::min(spare_host_bytes(options_) / 4, kMostBytesAtOnce);
  if (options_.device_memory_bytes != 0) budget = std::min(budget, options_.device_memory_bytes / 4);

  std::map<int, Histogram> found;
  for (auto next = values.begin(); next != values.end();) {
    Graph probing = graph_.clone();
    std::vector<int> probed;
    for (double bytes = 0; next != values.end(); ++next) {
      const Value& value = **next;
      if (found.contains(value.id())) continue;
      bytes += bytes_at(value, largest_shapes_);
      if (!probed.empty() && bytes > static_cast<double>(budget)) break;
      Histogram& histogram = found[value.id()];
      if (value.constant() != nullptr) {
        histogram.add(*value.constant());
      } else {
        probed.push_back(value.id());
        probing.add_output(formatted("tensor #{}", value.id()), probing.value(value.id()));
      }
    }
    if (probed.empty()) continue;
    const Runnable runnable = backend_.trial(probing);
    samples_.each("calibrate", [&](std::size_t /*index*/, const std::vector<Tensor>& inputs) {
      std::vector<Tensor> results = runnable.run(inputs);
      for (std::size_t i = 0; i < probed.size(); ++i) {
        Tensor& tensor = results.at(graph_.outputs().size() + i);
        found[probed[i]].add(tensor);
        if (observer) observer(*graph_.value(probed[i]), tensor);
      }
    });
  }
  return found;
}

void Survey::fit_half_ranges(std::vector<GroupRange>& ranges) const {
  // Scaling down can drown small elements, and an infinity hides the true peak, so those get a closer look.
  Values large;
  for (const auto& [id, peak] : peaks_) {
    if (peak > kLargestSafePeak && graph_.value(id)->dtype() == DType::kFloat32) large.push_back(graph_.value(id));
  }
  const std::map<int, Histogram> closer = histograms(large);
  for (const auto& [id, peak] : peaks_) {
    GroupRange& range = ranges[roles_.group_of(*graph_.value(id))];
    range.peak = std::max(range.peak, closer.contains(id) ? closer.at(id).peak() : peak);
  }
  for (GroupRange& range : ranges) {
    if (!std::isnormal(range.peak) || (range.peak >= kLeastSafePeak && range.peak <= kLargestSafePeak)) continue;
    range.half_scale = std::ldexp(1.0F, std::max(std::ilogb(range.peak) - kRescaledPeakExponent, -126));
  }
  for (const auto& [id, histogram] : closer) {
    GroupRange& range = ranges[roles_.group_of(*graph_.value(id))];
    const double lost = histogram.share_between(0x1p-14, kLeastUsefulHalf * range.half_scale);
    range.beyond_half = range.beyond_half || lost > kMostLostShare;
  }
}

}  // namespace ingot
