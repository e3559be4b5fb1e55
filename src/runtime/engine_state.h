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

}  // namespace ingot
