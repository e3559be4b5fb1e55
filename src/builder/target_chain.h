#pragma once

#include <memory>
#include <string>
#include <vector>

#include "targets/target.h"

namespace ingot {

/// A target, then those that its nodes fall back to. The last one runs everything.
using TargetChain = std::vector<std::shared_ptr<const Target>>;

/// One chain for each name in a list that is joined by commas. It says what `auto` became.
std::vector<TargetChain> make_target_chains(const std::string& names, const BuildOptions& options = {});

struct AutomaticTarget {
  std::string name;
  std::string why_no_gpu;  ///< Empty if it is the GPU.
  bool gpu_idle = false;   ///< There is one, but nothing can be compiled for it.
};

AutomaticTarget choose_automatic_target();

/// Whether this machine can run what the target compiles.
bool runs_here(const Target& target);

}  // namespace ingot
