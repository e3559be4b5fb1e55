// Widens layers until a graph meets its tolerance.
#pragma once

#include <map>
#include <vector>

#include "ingot/report.h"
#include "precision/choices.h"
#include "precision/judge.h"

namespace ingot {

class Repairer {
 public:
  /// All of these must outlive it. It leaves the graph's annotations in any state.
  Repairer(Graph& graph, const Roles& roles, const std::map<int, Precision>& pinned, const Judge& judge,
           const BuildOptions& options, const Backend& backend)
      : graph_(graph), roles_(roles), pinned_(pinned), judge_(judge), options_(options), backend_(backend) {}

  Judgement try_out(const Choices& choices, std::optional<std::size_t> only_sample = {});

  /// Moves layers from INT8 to FP16, and if that cannot be enough from anything to FP32, until a trial meets `target`
  /// or only pinned layers are left.
  void repair(Choices& choices, double target, std::vector<PrecisionReport::Repair>& record);

  /// Moves every layer that is not pinned out of INT8, or if none is left in it, to FP32.
  void give_up(Choices& choices, const std::string& reason, std::vector<PrecisionReport::Repair>& record);

 private:
  using Layers = std::vector<const PrecisionLayer*>;

  Layers layers_below(Precision wide, const Choices& choices);
  bool can_widen(const Node& node, Precision wide, const Choices& choices) const;
  Choices widened(Choices choices, const Layers& layers, Precision wide) const;
  Choices with_only(const Choices& narrow, Choices wide, const Layers& layers) const;
  bool widen_enough(Choices& choices, Precision wide, double target, Judgement& judgement,
                    std::vector<PrecisionReport::Repair>& record);

  Graph& graph_;
  const Roles& roles_;
  const std::map<int, Precision>& pinned_;
  const Judge& judge_;
  const BuildOptions& options_;
  const Backend& backend_;
  std::size_t trials_ = 0;
};

}  // namespace ingot
