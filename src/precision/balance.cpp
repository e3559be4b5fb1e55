#include "precision/balance.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/builder.h"
#include "graph/interpreter.h"
#include "graph/loops.h"
#include "graph/ops/reduce.h"
#include "graph/ops/window.h"
#include "precision/choices.h"

namespace ingot {
namespace {

// What an activation's channel gains, the weights that read it lose, so the gain is the root of the imbalance.
constexpr float kLargestGain = 4;
// A channel that the samples left quiet may be loud on other inputs. So only the few loudest are singled out, and this
// share of the channels all get one gain, which keeps their headroom.
constexpr double kCommonShare = 0.98;

// Tensors that must all carry the same gains, such as the shortcuts of one stage of a ResNet.
struct Stream {
  Values members;
  /// For each channel, its peak over its tensor's, in whichever quantised member that is highest.
  std::vector<float> loudness;
};

bool is_weighted_conv(const Node& node) { return node.as<Conv>() != nullptr && weight_axis(node, 1); }

// Whether f(g*x, g*y) = g*f(x, y) for every positive g.
bool passes_gains(const Node& node) {
  const auto* pointwise = node.as<Pointwise>();
  if (pointwise == nullptr) return node.as<Pool>() != nullptr;
  const auto fits = [&](const Value* x) { return x->constant() != nullptr || x->shape() == node.output()->shape(); };
  return (pointwise->fn == Fn::kRelu || pointwise->fn == Fn::kAdd || pointwise->fn == Fn::kSub) &&
         std::all_of(node.inputs().begin(), node.inputs().end(), fits);
}

bool pools_each_channel(const Node& node) {
  const auto* reduce = node.as<Reduce>();
  return reduce != nullptr && reduce->kind != Reduce::Kind::kProduct &&
         std::count(reduce->axes.begin(), reduce->axes.end(), 1) == 0;
}

bool is_quantised(const Value& value) {
  return std::any_of(value.uses().begin(), value.uses().end(), [](const Use& use) { return has_int8_form(*use.node); });
}

// Everything that is tied to `first`. Empty if any of it could not take a gain, or none of it is quantised.
Values stream_from(Value* first, std::vector<bool>& seen) {
  Values members;
  const auto reach = [&](Value* value) {
    if (value->constant() != nullptr || seen[value->id()]) return;
    seen[value->id()] = true;
    members.push_back(value);
  };
  bool closed = first->dtype() == DType::kFloat32;
  reach(first);
  for (std::size_t next = 0; next < members.size(); ++next) {
    const Value& value = *members[next];
    const Node* producer = value.producer();
    closed = closed && producer != nullptr && !value.is_graph_output() &&
             (passes_gains(*producer) || is_weighted_conv(*producer));
    if (producer != nullptr && passes_gains(*producer))
      std::for_each(producer->inputs().begin(), producer->inputs().end(), reach);
    for (const Use& use : value.uses()) {
      if (passes_gains(*use.node)) {
        reach(use.node->output());
      } else {
        closed = closed && (is_weighted_conv(*use.node) || pools_each_channel(*use.node));
      }
    }
  }
  const bool gains =
      std::any_of(members.begin(), members.end(), [](const Value* value) { return is_quantised(*value); });
  return closed && gains ? members : Values{};
}

void measure_loudness(const Graph& graph, std::vector<Stream>& streams, const Samples& samples,
                      const Backend& backend) {
  Graph probing = graph.clone();
  std::vector<std::pair<Stream*, std::vector<float>>> probes;
  for (Stream& stream : streams) {
    for (const Value* member : stream.members) {
      if (!is_quantised(*member)) continue;
      Value* value = probing.value(member->id());
      GraphBuilder build(probing, value->uses().front().node, {formatted("range of {}", value->name)});
      std::vector<int> axes(value->rank());
      std::iota(axes.begin(), axes.end(), 0);
      axes.erase(axes.begin() + 1);
      probing.add_output(formatted("peaks #{}", value->id()),
                         build.add(Reduce{Reduce::Kind::kMax, axes}, {build.apply(Fn::kAbs, {value})}));
      probes.emplace_back(&stream, std::vector<float>(stream.loudness.size()));
    }
  }
  const Runnable runnable = backend.trial(probing);
  samples.each("balance channels", [&](std::size_t /*index*/, const std::vector<Tensor>& inputs) {
    const std::vector<Tensor> results = runnable.run(inputs);
    for (std::size_t i = 0; i < probes.size(); ++i) {
      std::vector<float>& peaks = probes[i].second;
      const std::span<const float> found = results.at(graph.outputs().size() + i).as<float>();
      for (std::size_t c = 0; c < peaks.size(); ++c) peaks[c] = std::max(peaks[c], found[c]);
    }
  });
  for (auto& [stream, peaks] : probes) {
    const float loudest =
        std::accumulate(peaks.begin(), peaks.end(), 0.0F, [](float a, float b) { return std::max(a, b); });
    for (std::size_t c = 0; c < peaks.size(); ++c) {
      stream->loudness[c] = std::max(stream->loudness[c], std::isnormal(loudest) ? peaks[c] / loudest : 1);
    }
  }
}

class GainWriter {
 public:
  explicit GainWriter(Graph& graph) : graph_(graph), gains_(graph.value_id_limit()) {}

  void set(const Stream& stream) {
    std::vector<float> gains = stream.loudness;
    if (gains.empty()) return;
    std::sort(gains.begin(), gains.end());
    const float common = gains[static_cast<std::size_t>(kCommonShare * static_cast<double>(gains.size() - 1))];
    const float least = std::max(common, 1 / (kLargestGain * kLargestGain));
    for (std::size_t c = 0; c < gains.size(); ++c) gains[c] = 1 / std::sqrt(std::max(stream.loudness[c], least));
    for (Value* member : stream.members) {
      gains_[member->id()] = gains;
      member->name += " (balanced)";
    }
  }

  void rewrite(Node& node, Node* next) {
    if (is_weighted_conv(node)) return rewrite_weights(node);
    if (pools_each_channel(node) && !gains_[node.input(0)->id()].empty()) return undo_after(node, next);
    if (!passes_gains(node) || gains_[node.output()->id()].empty()) return;
    for (int i = 0; i < std::ssize(node.inputs()); ++i) {
      if (node.input(i)->constant() == nullptr) continue;
      Graph scratch;
      GraphBuilder build(scratch);
      scratch.add_output("scaled", build.apply(Fn::kMul, {build.constant(*node.input(i)->constant()),
                                                          build.constant(gains_of(*node.output()))}));
      graph_.set_input(&node, i, graph_.add_constant(interpret(scratch, {}).front(), node.input(i)->name));
    }
  }

 private:
  Tensor gains_of(const Value& value) const {
    const std::vector<float>& gains = gains_[value.id()];
    Dims dims(value.rank() - 1, 1);
    dims[0] = std::ssize(gains);
    return Tensor::borrow(DType::kFloat32, dims, gains.data()).clone();
  }

  void rewrite_weights(Node& conv) {
    const std::vector<float>& in = gains_[conv.input(0)->id()];
    const std::vector<float>& out = gains_[conv.output()->id()];
    if (in.empty() && out.empty()) return;
    Tensor weights = conv.input(1)->constant()->clone();
    const auto [filters, channels, taps] = split_at(weights.dims(), 1);
    const std::int64_t filters_in_group = filters / conv.as<Conv>()->groups;
    float* weight = weights.as<float>().data();
    for (std::int64_t filter = 0; filter < filters; ++filter) {
      for (std::int64_t channel = 0; channel < channels; ++channel) {
        const float factor =
            (out.empty() ? 1 : out[filter]) / (in.empty() ? 1 : in[filter / filters_in_group * channels + channel]);
        for (std::int64_t tap = 0; tap < taps; ++tap) *weight++ *= factor;
      }
    }
    graph_.set_input(&conv, 1, graph_.add_constant(std::move(weights), conv.input(1)->name));
  }

  void undo_after(Node& reduce, Node* next) {
    Value* pooled = reduce.output();
    GraphBuilder build(graph_, next, reduce.origins);
    Value* restored = build.apply(Fn::kDiv, {pooled, build.constant(gains_of(*reduce.input(0)))});
    graph_.replace_uses(pooled, restored);
    graph_.set_input(restored->producer(), 0, pooled);
    restored->name = pooled->name;
    pooled->name += " (balanced)";
    gains_.resize(graph_.value_id_limit());
  }

  Graph& graph_;
  std::vector<std::vector<float>> gains_;  // By value id.
};

}  // namespace

void balance_channels(Graph& graph, const Samples& samples, const Backend& backend) {
  std::vector<Stream> streams;
  std::vector<bool> seen(graph.value_id_limit());
  for (const Node& node : graph.nodes()) {
    if (!is_weighted_conv(node) || seen[node.output()->id()]) continue;
    Values members = stream_from(node.output(), seen);
    if (!members.empty())
      streams.push_back({std::move(members), std::vector<float>(node.input(1)->constant()->dims()[0])});
  }
  if (streams.empty()) return;
  measure_loudness(graph, streams, samples, backend);

  GainWriter writer(graph);
  for (const Stream& stream : streams) writer.set(stream);
  for (auto next = graph.nodes().begin(); next != graph.nodes().end();) {
    Node& node = *next++;
    writer.rewrite(node, next != graph.nodes().end() ? &*next : nullptr);
  }
  graph.remove_dead();
}

}  // namespace ingot
