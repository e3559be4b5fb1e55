#pragma once

#include <string>
#include <vector>

#include "engine/stage.h"
#include "runtime/cpu/plan.h"

namespace ingot::cpu {

struct Candidate {
  Tactic tactic;
  TacticRecord record;
};

/// For each step, the ways to run it at its typical shape, by rising estimate of the time on one core. There is at
/// least one. Where Winograd would more than double a plan's weights, the largest stay compact if that costs little
/// time.
std::vector<std::vector<Candidate>> ranked_tactics(const Plan& plan);

/// A multiply-add counts as two.
Extent operations_of(const Step& step);

/// Marks the steps that are better run band by band together with the next one.
void chain_steps(Plan& plan);

}  // namespace ingot::cpu
