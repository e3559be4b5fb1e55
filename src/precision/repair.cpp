#include "precision/repair.h"

#include <algorithm>
#include <cmath>

#include "base/build_control.h"
#include "base/log.h"
#include "precision/sensitivity.h"

namespace ingot {
namespace {

PrecisionReport::Repair repair_of(const PrecisionLayer& layer, Precision wide, std::string reason) {
  return {node_name(*layer.nodes.front()), wide == Precision::kFp32 ? "kept in float32" : "kept in float16",
          std::move(reason)};
}

}  // namespace

Judgement Repairer::try_out(const Choices& choices, std::optional<std::size_t> only_sample) {
  report_progress(options_, "try precisions", trials_, trials_ + 1);
  annotate(graph_, roles_, choices);
  Judgement judgement = judge_.judge(backend_.trial(graph_), only_sample);
  log_verbose("precision trial {}: error {:.2e}", ++trials_, judgement.worst);
  return judgement;
}

bool Repairer::can_widen(const Node& node, Precision wide, const Choices& choices) const {
  const Precision now = choices.nodes[node.id()];
  if (pinned_.contains(node.id()) || now == wide) return false;
  // Integers multiply the model's own quantised values exactly.
  if (now == Precision::kInt8 && has_int8_form(node) && choices.ranges[roles_.group_of(*node.input(0))].on_grid)
    return false;
  return wide == Precision::kFp32 || now == Precision::kInt8;
}

Repairer::Layers Repairer::layers_below(Precision wide, const Choices& choices) {
  annotate(graph_, roles_, choices);
  const auto rounds = [&](const Node* node) {
    if (!can_widen(*node, wide, choices)) return false;
    if (wide != Precision::kFp32) return arithmetic_of(*node) == Precision::kInt8;
    const auto narrowed = [](const Value* value) { return value->narrowed.has_value(); };
    return !node->narrowed_operands.empty() || std::any_of(node->outputs().begin(), node->outputs().end(), narrowed);
  };
  Layers layers;
  for (const PrecisionLayer& layer : roles_.layers()) {
    if (std::any_of(layer.nodes.begin(), layer.nodes.end(), rounds)) layers.push_back(&layer);
  }
  return layers;
}

Choices Repairer::widened(Choices choices, const Layers& layers, Precision wide) const {
  for (const PrecisionLayer* layer : layers) {
    for (const Node* node : layer->nodes) {
      if (can_widen(*node, wide, choices)) choices.nodes[node->id()] = wide;
    }
  }
  return choices;
}

// A tensor is narrow only if its readers are, so those that multiply nothing are narrowed along with the layers.
Choices Repairer::with_only(const Choices& narrow, Choices wide, const Layers& layers) const {
  for (const PrecisionLayer* layer : layers) {
    for (const Node* node : layer->nodes) {
      wide.nodes[node->id()] = narrow.nodes[node->id()];
      for (const Value* value : {node->output(), multiplied_operands(*node) > 0 ? node->input(0) : node->output()}) {
        if (roles_.group_of(*value) < 0) continue;
        for (const Use& use : roles_.groups()[roles_.group_of(*value)].readers) {
          if (multiplied_operands(*use.node) == 0) wide.nodes[use.node->id()] = narrow.nodes[use.node->id()];
        }
      }
    }
  }
  return wide;
}

bool Repairer::widen_enough(Choices& choices, Precision wide, double target, Judgement& judgement,
                            std::vector<PrecisionReport::Repair>& record) {
  const Layers layers = layers_below(wide, choices);
  if (layers.empty()) return false;
  const Choices all_wide = widened(choices, layers, wide);
  const Judgement at_best = try_out(all_wide);
  const std::string& output = graph_.output_names()[judgement.worst_output];
  if (at_best.worst > target) {
    for (const PrecisionLayer* layer : layers) {
      record.push_back(repair_of(*layer, wide, formatted("'{}' was off by {:.1e}", output, judgement.worst)));
    }
    choices = all_wide;
    judgement = at_best;
    return false;
  }

  const auto picked = [&](const std::vector<std::size_t>& indices) {
    Layers some;
    for (const std::size_t index : indices) some.push_back(layers[index]);
    return some;
  };
  WideningProblem problem{.least_error = at_best.worst, .target = target};
  for (const PrecisionLayer* layer : layers) problem.costs.push_back(layer->operations);
  problem.error_of_only = [&](std::size_t first, std::size_t last) {
    return try_out(with_only(choices, all_wide, Layers(layers.data() + first, layers.data() + last)),
                   judgement.worst_sample)
        .worst;
  };
  problem.error_with = [&](const std::vector<std::size_t>& indices) {
    return try_out(widened(choices, picked(indices), wide)).worst;
  };

  Layers chosen;
  for (const Widening& widening : find_widening(problem)) {
    chosen.push_back(layers[widening.layer]);
    const std::string share =
        std::isfinite(widening.error) ? formatted(", about {:.1e} of it from this layer", widening.error) : "";
    record.push_back(
        repair_of(*chosen.back(), wide, formatted("'{}' was off by {:.1e}{}", output, judgement.worst, share)));
  }
  choices = widened(choices, chosen, wide);
  return true;
}

void Repairer::repair(Choices& choices, double target, std::vector<PrecisionReport::Repair>& record) {
  Judgement judgement = try_out(choices);
  if (judgement.worst <= target) return;
  if (choices.has_short_floats && widen_enough(choices, Precision::kFp16, target, judgement, record)) return;
  widen_enough(choices, Precision::kFp32, target, judgement, record);
}

void Repairer::give_up(Choices& choices, const std::string& reason, std::vector<PrecisionReport::Repair>& record) {
  const bool to_half = choices.has_short_floats && !layers_below(Precision::kFp16, choices).empty();
  const Precision wide = to_half ? Precision::kFp16 : Precision::kFp32;
  const Layers layers = layers_below(wide, choices);
  for (const PrecisionLayer* layer : layers) record.push_back(repair_of(*layer, wide, reason));
  choices = widened(choices, layers, wide);
}

}  // namespace ingot
