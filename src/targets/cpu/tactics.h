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

/// The ways to run a step, at its typical shape, by rising estimate of the time on one core. There is at least one.
std::vector<Candidate> ranked_tactics(const Step& step);

/// A multiply-add counts as two.
Extent operations_of(const Step& step);

/// Marks the steps that are better run band by band together with the next one.
void chain_steps(Plan& plan);

}  // namespace ingot::cpu
