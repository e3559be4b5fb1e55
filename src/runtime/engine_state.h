#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "engine/contents.h"
#include "ingot/engine.h"
#include "runtime/loaded_plan.h"

namespace ingot {

/// An engine's inputs, or its outputs.
class TensorTable {
 public:
  TensorTable(const char* role, std::vector<TensorInfo> infos);
  const std::vector<TensorInfo>& infos() const { return infos_; }
  /// Throws, with the list of real names.
  std::size_t index_of(std::string_view name) const;

 private:
  const char* role_;
  std::vector<TensorInfo> infos_;
  std::map<std::string, std::size_t, std::less<>> indices_;
};

/// The plan that an engine uses on this machine, chosen and loaded by whoever first asks.
struct Preparation {
  std::mutex mutex;
  std::shared_ptr<const LoadedPlan> plan;
  PlanReport report;
};

struct Engine::State {
  std::shared_ptr<const EngineContents> contents;
  Metadata metadata;
  TensorTable inputs;
  TensorTable outputs;
  std::shared_ptr<Preparation> preparation;
};

Engine make_engine(EngineContents contents, Metadata metadata);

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
