// An engine's contents as the plain data of the public API.
#pragma once

#include <vector>

#include "engine/contents.h"
#include "ingot/report.h"

namespace ingot {

TensorInfo describe_tensor(const std::string& name, const TensorType& type, bool data_dependent);
std::vector<TensorInfo> describe_inputs(const Graph& graph);
std::vector<TensorInfo> describe_outputs(const Graph& graph);
StageReport describe_stage(const CompiledStage& compiled);
PlanReport describe_plan(const TargetPlan& plan);
EngineReport describe_engine(const EngineContents& contents);

/// Shared elements count once.
std::uint64_t weight_bytes(const Graph& graph);

}  // namespace ingot
