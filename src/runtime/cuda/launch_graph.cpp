#include "runtime/cuda/launch_graph.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "runtime/cuda/arguments.h"

namespace ingot::cuda {
namespace {

/// The parameters of a step's node, with the storage that they point to.
class NodeParameters {
 public:
  NodeParameters(const BoundSchedule& bound, const Step& step)
      : arguments_(encode_arguments(*bound.loaded.gpu, *step.launch, bound.schedule.bindings, bound.bases)),
        pointer_(arguments_.data()),
        parameters_{.function = bound.loaded.functions[step.launch->kernel],
                    .grid = {step.grid[0], step.grid[1], step.grid[2]},
                    .block = {static_cast<unsigned>(step.launch->threads), 1, 1},
                    .shared_bytes = static_cast<unsigned>(step.launch->shared_bytes),
                    .arguments = &pointer_} {}
  NodeParameters(const NodeParameters&) = delete;
  NodeParameters& operator=(const NodeParameters&) = delete;

  const KernelNodeParams* get() const { return &parameters_; }

 private:
  std::vector<std::byte> arguments_;
  void* pointer_;
  KernelNodeParams parameters_;
};

bool overlaps_launches(const BoundSchedule& bound) {
  const Driver& gpu = *bound.loaded.gpu;
  return bound.dependent_launch && bound.loaded.plan.architecture >= 90 && gpu.cuGraphAddDependencies != nullptr;
}

/// A programmatic edge lets the node start once its predecessor has called `release_dependents` in every block.
void* add_node(const BoundSchedule& bound, const Step& step, void* graph, std::span<void* const> after,
               bool programmatic) {
  const Driver& gpu = *bound.loaded.gpu;
  const Launch& launch = *step.launch;
  void* node = nullptr;
  try {
    const std::size_t plain_edges = programmatic ? 0 : after.size();
    gpu.check(gpu.cuGraphAddKernelNode(&node, graph, plain_edges > 0 ? after.data() : nullptr, plain_edges,
                                       NodeParameters(bound, step).get()),
              "add a kernel to a graph");
    if (launch.cluster > 1) {
      const NodeAttributeValue value{{static_cast<unsigned>(launch.cluster), 1, 1}};
      gpu.check(gpu.cuGraphKernelNodeSetAttribute(node, kNodeAttributeClusterDimension, &value), "form clusters");
    }
    const EdgeData edge{.from_port = kPortProgrammatic, .type = kDependencyProgrammatic};
    for (void* const& earlier : after.subspan(plain_edges)) {
      if (gpu.cuGraphAddDependencies(graph, &earlier, &node, &edge, 1) == kSuccess) continue;
      log_verbose("the GPU driver refused to overlap kernel '{}' with one before it",
                  bound.loaded.plan.kernels[launch.kernel].entry);
      gpu.check(gpu.cuGraphAddDependencies(graph, &earlier, &node, nullptr, 1), "order two kernels");
    }
  } catch (Error& failure) {
    failure.during(formatted("launching '{}' on {}x{}x{} blocks of {} threads with {} bytes of shared memory",
                             bound.loaded.plan.kernels[launch.kernel].entry, step.grid[0], step.grid[1], step.grid[2],
                             launch.threads, launch.shared_bytes));
    throw;
  }
  return node;
}

/// Steps that wait for no other wait for all of `entry`.
std::vector<void*> add_dag(const BoundSchedule& bound, void* graph, std::span<void* const> entry) {
  std::vector<void*> nodes;
  std::vector<void*> after;
  for (const Step& step : bound.schedule.steps) {
    after.clear();
    for (const int earlier : step.after) after.push_back(nodes[earlier]);
    nodes.push_back(after.empty() ? add_node(bound, step, graph, entry, false)
                                  : add_node(bound, step, graph, after, overlaps_launches(bound)));
  }
  return nodes;
}

std::vector<void*> add_chain(const BoundSchedule& bound, void* graph, int first, int end) {
  std::vector<void*> nodes;
  for (int step = first; step < end; ++step) {
    const auto previous = std::span(nodes).last(nodes.empty() ? 0 : 1);
    nodes.push_back(add_node(bound, bound.schedule.steps[step], graph, previous, overlaps_launches(bound)));
  }
  return nodes;
}

}  // namespace

LaunchGraph::LaunchGraph(const BoundSchedule& bound) : gpu_(bound.loaded.gpu) { build(bound, 0, 0, false); }

LaunchGraph::LaunchGraph(const BoundSchedule& bound, int first, int end) : gpu_(bound.loaded.gpu) {
  build(bound, first, end, true);
}

void LaunchGraph::build(const BoundSchedule& bound, int first, int end, bool serial) {
  const CaptureExemption exemption(*gpu_);
  void* graph = nullptr;
  gpu_->check(gpu_->cuGraphCreate(&graph, 0), "create a graph");
  graph_ = gpu_->own(graph, HandleKind::kGraph);
  nodes_ = serial ? add_chain(bound, graph, first, end) : add_dag(bound, graph, {});
  void* executable = nullptr;
  const int result = gpu_->cuGraphInstantiateWithFlags(&executable, graph, 0);
  if (result != kSuccess && overlaps_launches(bound) && nodes_.size() > 1) {
    build({bound.loaded, bound.schedule, bound.bases, false}, first, end, serial);
    log_warning("the GPU driver refused dependent launches (error {}), so kernels will not overlap", result);
    return;
  }
  gpu_->check(result, "instantiate a graph");
  executable_ = gpu_->own(executable, HandleKind::kGraphExec);
  bases_.assign(bound.bases.begin(), bound.bases.end());
}

void LaunchGraph::rebind(const BoundSchedule& bound) {
  // Until every node is updated the graph matches no buffers, so a failure cannot leave it half right.
  const std::vector<char*> old_bases = std::move(bases_);
  bases_.clear();
  const auto moved = [&](const Address& address) {
    return old_bases.empty() || old_bases[address.buffer] != bound.bases[address.buffer];
  };
  for (std::size_t index = 0; index < nodes_.size(); ++index) {
    const Step& step = bound.schedule.steps[index];
    if (std::ranges::none_of(step.launch->pointers, moved) &&
        std::ranges::none_of(step.launch->maps, moved, &TensorMap::base)) {
      continue;
    }
    gpu_->check(
        gpu_->cuGraphExecKernelNodeSetParams(executable_.get(), nodes_[index], NodeParameters(bound, step).get()),
        "update a graph");
  }
  bases_.assign(bound.bases.begin(), bound.bases.end());
}

void LaunchGraph::launch(void* stream) const {
  gpu_->check(gpu_->cuGraphLaunch(executable_.get(), stream), "launch a graph");
}

void add_to_capture(const BoundSchedule& bound, void* stream) {
  const Driver& gpu = *bound.loaded.gpu;
  int status = 0;
  std::uint64_t id = 0;
  void* graph = nullptr;
  void* const* pending = nullptr;
  std::size_t pending_count = 0;
  gpu.check(gpu.cuStreamGetCaptureInfo(stream, &status, &id, &graph, &pending, &pending_count), "join a capture");
  if (graph == nullptr) throw error(ErrorCode::kDevice, "the stream's capture has already failed");
  const std::vector<void*> entry(pending, pending + pending_count);
  std::vector<void*> leaves = add_dag(bound, graph, entry);
  for (const Step& step : bound.schedule.steps) {
    for (const int earlier : step.after) leaves[earlier] = nullptr;
  }
  std::erase(leaves, nullptr);
  gpu.check(gpu.cuStreamUpdateCaptureDependencies(stream, leaves.data(), leaves.size(), kSetCaptureDependencies),
            "continue a capture");
}

}  // namespace ingot::cuda
