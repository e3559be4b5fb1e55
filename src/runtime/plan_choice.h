#pragma once

#include <memory>
#include <string>

#include "runtime/loaded_plan.h"

namespace ingot {

/// Chooses a stored plan and loads it, or plans again.
std::shared_ptr<const LoadedPlan> load_fitting_plan(const std::shared_ptr<const EngineContents>& contents);

struct Replanned {
  std::shared_ptr<const TargetPlan> plan;
  std::string accuracy;  ///< What is known of it: "in FP32".
};

/// Plans an engine's graph for this machine. The builder registers one wherever it is linked, and its absence is what
/// makes a runtime lean.
using Replanner = Replanned (*)(const EngineContents& contents);
/// Returns the one that was registered.
Replanner set_replanner(Replanner replanner) noexcept;

}  // namespace ingot
