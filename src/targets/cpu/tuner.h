#pragma once

#include <vector>

#include "ingot/options.h"
#include "targets/cpu/tactics.h"

namespace ingot::cpu {

/// Sets each step's tactic, and returns for each step the tactics considered, the chosen one first. The ranking
/// decides, unless the optimisation level asks for the best-ranked to be timed.
std::vector<std::vector<TacticRecord>> choose_tactics(Plan& plan, const BuildOptions& options);

}  // namespace ingot::cpu
