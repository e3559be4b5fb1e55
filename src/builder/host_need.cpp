#include "builder/host_need.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/file.h"
#include "base/host_budget.h"
#include "targets/cuda/compiler.h"

namespace ingot {
namespace {

/// Its copies in graphs, layers and plans.
constexpr std::uint64_t kBytesForEachNode = 48 << 10;
/// Reading one page of a mapped file can make so much around it resident.
constexpr std::uint64_t kLargestFolioBytes = 2 << 20;

double least_bytes(const Value& value) {
  return static_cast<double>(std::max<std::int64_t>(element_count(value.shape()).bounds().min, 0)) *
         size_of(value.dtype());
}

// Rounding a tensor makes a narrow copy and a wide one. A node holds the wide copies of all its operands.
std::uint64_t simulation_peak(const Graph& graph) {
  constexpr double kMostBytes = 0x1p60;
  std::vector<std::size_t> reads(graph.value_id_limit());
  double live = 0;
  double peak = 0;
  for (const Value* input : graph.inputs()) live += 2 * least_bytes(*input);
  for (const Node& node : graph.nodes()) {
    double operands = 0;
    double results = 0;
    for (const Value* input : node.inputs()) operands += least_bytes(*input);
    for (const Value* output : node.outputs()) results += least_bytes(*output);
    peak = std::max(peak, live + 1.5 * operands + 2.5 * results);
    live += results;
    for (const Value* input : node.inputs()) {
      const bool spent = ++reads[input->id()] == input->uses().size() && !input->is_graph_output();
      if (spent && input->producer() != nullptr) live -= least_bytes(*input);
    }
  }
  return static_cast<std::uint64_t>(std::min(peak, kMostBytes));
}

}  // namespace

ModelSize measure_model(const Graph& graph) {
  std::map<const void*, std::uint64_t> constants;
  for (const Node& node : graph.nodes()) {
    for (const Value* input : node.inputs()) {
      if (const Tensor* constant = input->constant()) constants[constant->data()] = constant->bytes();
    }
  }
  ModelSize size{.nodes = graph.nodes().size(), .simulation_bytes = simulation_peak(graph)};
  for (const auto& [data, bytes] : constants) {
    size.weight_bytes += bytes;
    if (!lies_in_mapped_file(data, bytes)) continue;
    size.mapped_bytes += bytes;
    size.neighbour_bytes += 2 * kLargestFolioBytes;
  }
  size.neighbour_bytes = std::min(size.neighbour_bytes, size.weight_bytes - size.mapped_bytes);
  return size;
}

std::vector<HostShare> least_host_shares(const ModelSize& model, const std::vector<TargetChain>& chains,
                                         Precision precision) {
  const auto is_gpu = [](const TargetChain& chain) { return chain.front()->name().starts_with("cuda"); };
  const auto is_present_gpu = [&](const TargetChain& chain) { return is_gpu(chain) && runs_here(*chain.front()); };
  const bool compiles = std::ranges::any_of(chains, is_gpu);
  const bool calibrates = precision == Precision::kInt8 || precision == Precision::kBest;
  const bool checks = calibrates || (compiles && precision != Precision::kFp32);
  const bool simulates = checks && std::ranges::none_of(chains, is_present_gpu);
  // These take turns.
  const std::array phases{
      HostShare{model.weight_bytes / 4, "to rewrite them"},
      HostShare{simulates ? model.simulation_bytes : 0, "to check against FP32"},
      HostShare{compiles ? cuda::kCompilerCodeBytes + cuda::kCompilationBytes : 0, "for the kernel compiler"}};
  const HostShare largest = std::ranges::max(phases, {}, &HostShare::bytes);
  // Rewriting leaves holes in the heap, which stay resident.
  const std::uint64_t rest = model.nodes * kBytesForEachNode + model.weight_bytes / 8 + 2 * HostBudget::kMarginBytes;
  return {
      {model.weight_bytes + model.neighbour_bytes, "for the weights"}, largest, {rest, "for the graph and its plans"}};
}

}  // namespace ingot
