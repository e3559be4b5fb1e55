// The emulated driver's modules, graphs and stream captures.
#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <list>
#include <span>
#include <utility>

#include "emulation/fake_driver.h"
#include "emulation/grid.h"
#include "emulation/scratch_folder.h"

namespace ingot::emulation {

struct FakeNode {
  std::size_t index = 0;
  KernelLaunch launch;
  bool large_clusters_allowed = false;
  std::function<void()> other_work;  ///< A captured copy, instead of the launch.
  std::vector<std::size_t> after;
  std::size_t programmatic_edges = 0;
};

/// An instantiated graph is a copy.
struct FakeGraph {
  std::deque<FakeNode> nodes;
  int launches = 0;
};

namespace {

using cuda::kErrorInvalidValue;
using cuda::kSuccess;

struct FakeFunction {
  std::string name;
  void (*entry)(const void*);
  KernelTraits traits;
  int most_shared_bytes = 48 << 10;
  bool large_clusters_allowed = false;
};

struct FakeModule {
  void* library;
  std::list<FakeFunction> functions;
};

int load_module(void** module, const void* image) {
  static const ScratchFolder folder;
  static int loaded = 0;
  char* rest = nullptr;
  const long architecture = std::strtol(static_cast<const char*>(image), &rest, 10);
  const std::size_t bytes = std::strtoul(rest, &rest, 10);
  if (bytes == 0 || architecture / 10 != fake_device.options.architecture / 10) {
    return refuse_call(kErrorInvalidValue, "the image was not compiled for this emulated GPU");
  }
  dlopen("libm.so.6", RTLD_NOW | RTLD_GLOBAL);  // Kernels are linked against nothing.
  const std::string name = formatted("module{}.so", loaded++);
  void* library = dlopen(folder.write(name, {rest + 1, bytes}).c_str(), RTLD_NOW | RTLD_LOCAL);
  folder.remove(name);
  if (library == nullptr) return refuse_call(kErrorInvalidValue, dlerror());
  if (void* slot = dlsym(library, "ingot_machine")) *static_cast<Machine**>(slot) = &machine;
  *module = new FakeModule{library};
  return kSuccess;
}

int find_function(void** function, void* handle, const char* name) {
  auto& module = *static_cast<FakeModule*>(handle);
  void* entry = dlsym(module.library, name);
  const void* traits = dlsym(module.library, formatted("{}_traits", name).c_str());
  if (entry == nullptr || traits == nullptr) return refuse_call(kErrorInvalidValue, "there is no such kernel");
  *function = &module.functions.emplace_back(
      FakeFunction{name, reinterpret_cast<void (*)(const void*)>(entry), *static_cast<const KernelTraits*>(traits)});
  return kSuccess;
}

void install_modules(cuda::DriverApi& api) {
  api.cuModuleLoadData = [](void** module, const void* image) {
    return driver_call([&] { return load_module(module, image); });
  };
  api.cuModuleUnload = [](void* handle) {
    const std::unique_ptr<FakeModule> module(static_cast<FakeModule*>(handle));
    return dlclose(module->library);
  };
  api.cuModuleGetFunction = find_function;
  api.cuFuncSetAttribute = [](void* handle, int attribute, int value) -> int {
    auto& function = *static_cast<FakeFunction*>(handle);
    if (attribute == cuda::kNonPortableClusterSizeAllowed) {
      function.large_clusters_allowed = value != 0;
    } else if (value <= fake_device.shared_bytes_per_block()) {
      function.most_shared_bytes = value;
    } else {
      return refuse_call(kErrorInvalidValue, "the GPU has less shared memory");
    }
    return kSuccess;
  };
  api.cuFuncGetParamInfo = [](void* function, std::size_t, std::size_t* offset, std::size_t* bytes) -> int {
    *offset = 0;
    *bytes = static_cast<FakeFunction*>(function)->traits.argument_bytes;
    return kSuccess;
  };
}

int set_parameters(FakeNode& node, const cuda::KernelNodeParams& given) {
  const auto& function = *static_cast<const FakeFunction*>(given.function);
  KernelLaunch& launch = node.launch;
  launch = {function.name,
            function.entry,
            {given.grid[0], given.grid[1], given.grid[2]},
            static_cast<int>(given.block[0]),
            static_cast<int>(given.shared_bytes),
            launch.cluster};
  node.large_clusters_allowed = function.large_clusters_allowed;
  const auto refuse = [](const char* reason) { return refuse_call(kErrorInvalidValue, reason); };
  if (launch.threads > std::min(1024, function.traits.most_threads)) return refuse("the launch has too many threads");
  if (launch.shared_bytes > function.most_shared_bytes) return refuse("the launch has too much shared memory");
  if (function.traits.argument_bytes > 4096) return refuse("the arguments exceed 4096 bytes");
  if (std::ranges::count(launch.grid, 0U) > 0 || launch.grid[1] > 0xffff || launch.grid[2] > 0xffff) {
    return refuse("the grid is out of range");
  }
  launch.arguments.resize((function.traits.argument_bytes + 63) / 64);
  std::memcpy(launch.arguments.data(), given.arguments[0], function.traits.argument_bytes);
  return kSuccess;
}

FakeNode& add_node(FakeGraph& graph, std::span<void* const> after) {
  FakeNode& node = graph.nodes.emplace_back(FakeNode{graph.nodes.size()});
  for (void* earlier : after) node.after.push_back(static_cast<FakeNode*>(earlier)->index);
  fake_device.counts.plain_edges += static_cast<int>(after.size());
  return node;
}

int add_edges(void* /*graph*/, void* const* from, void* const* to, const cuda::EdgeData* data, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    auto& node = *static_cast<FakeNode*>(to[i]);
    const std::size_t earlier = static_cast<FakeNode*>(from[i])->index;
    const bool programmatic = data != nullptr && data[i].type == cuda::kDependencyProgrammatic;
    if (std::ranges::count(node.after, earlier) > 0) return refuse_call(kErrorInvalidValue, "the edge exists");
    node.after.push_back(earlier);
    node.programmatic_edges += programmatic ? 1 : 0;
    ++(programmatic ? fake_device.counts.programmatic_edges : fake_device.counts.plain_edges);
  }
  return kSuccess;
}

int set_cluster(void* handle, int /*attribute*/, const cuda::NodeAttributeValue* value) {
  auto& node = *static_cast<FakeNode*>(handle);
  const unsigned size = value->cluster[0];
  if (fake_device.options.architecture < 90 || size > (node.large_clusters_allowed ? 16U : 8U) ||
      node.launch.grid[0] % size != 0) {
    return refuse_call(kErrorInvalidValue, "the cluster is too large, or does not divide the grid");
  }
  node.launch.cluster = static_cast<int>(size);
  return kSuccess;
}

/// The latest node that is ready goes first, which is as far from the plan's order as the edges allow.
std::vector<const FakeNode*> hostile_order(const FakeGraph& graph) {
  std::vector<std::size_t> missing;
  std::vector<std::vector<std::size_t>> followers(graph.nodes.size());
  std::vector<std::size_t> ready;
  for (const FakeNode& node : graph.nodes) {
    missing.push_back(node.after.size());
    for (const std::size_t earlier : node.after) followers[earlier].push_back(node.index);
    if (node.after.empty()) ready.push_back(node.index);
  }
  std::vector<const FakeNode*> order;
  while (!ready.empty()) {
    const std::size_t next = ready.back();
    ready.pop_back();
    order.push_back(&graph.nodes[next]);
    for (const std::size_t follower : followers[next]) {
      if (--missing[follower] == 0) ready.push_back(follower);
    }
  }
  return order;
}

void run_graph(FakeGraph& graph) {
  const bool backwards = graph.launches++ % 2 == 1;
  const std::vector<const FakeNode*> order = hostile_order(graph);
  std::unique_ptr<Grid> started;
  for (std::size_t i = 0; i < order.size(); ++i) {
    if (order[i]->other_work) {
      order[i]->other_work();
      continue;
    }
    const auto grid = started ? std::exchange(started, nullptr) : std::make_unique<Grid>(order[i]->launch, backwards);
    // Whatever a dependent launch touches before its wait, it touches before its predecessor has run.
    const FakeNode* next = i + 1 < order.size() ? order[i + 1] : nullptr;
    if (next != nullptr && next->programmatic_edges > 0 && next->programmatic_edges == next->after.size()) {
      started = std::make_unique<Grid>(next->launch, backwards);
      started->start_early();
    }
    grid->finish();
    fake_device.clock_microseconds += fake_device.options.microseconds_per_kernel;
  }
}

int launch_graph(void* graph, void* stream) {
  return driver_call([&]() -> int {
    if (is_being_captured(stream)) return refuse_call(kErrorCaptureUnsupported, "the stream is being captured");
    ++fake_device.counts.graph_launches;
    try {
      run_graph(*static_cast<FakeGraph*>(graph));
    } catch (const KernelFault& fault) {
      return refuse_call(kErrorLaunchFailed, fault.message);
    }
    return kSuccess;
  });
}

void install_captures(cuda::DriverApi& api) {
  api.cuStreamGetCaptureInfo = [](void* handle, int* status, std::uint64_t*, void** graph, void* const** frontier,
                                  std::size_t* count) -> int {
    const auto& stream = *static_cast<FakeStream*>(handle);
    *status = is_being_captured(handle) ? 1 : 0;
    *graph = stream.capture;
    *frontier = stream.capture_frontier.data();
    *count = stream.capture_frontier.size();
    return kSuccess;
  };
  api.cuStreamUpdateCaptureDependencies = [](void* stream, void** nodes, std::size_t count, unsigned) -> int {
    static_cast<FakeStream*>(stream)->capture_frontier.assign(nodes, nodes + count);
    return kSuccess;
  };
}

}  // namespace

int enqueue(void* handle, std::function<void()> work) {
  if (is_being_captured(handle)) {
    auto& stream = *static_cast<FakeStream*>(handle);
    FakeNode& node = add_node(*stream.capture, stream.capture_frontier);
    node.other_work = std::move(work);
    stream.capture_frontier = {&node};
  } else {
    work();
  }
  return kSuccess;
}

int begin_capture(void* stream, int /*mode*/) {
  *static_cast<FakeStream*>(stream) = {new FakeGraph};
  return kSuccess;
}

int end_capture(void* stream, void** graph) {
  *graph = std::exchange(static_cast<FakeStream*>(stream)->capture, nullptr);
  return kSuccess;
}

void install_graphs(cuda::DriverApi& api) {
  install_modules(api);
  install_captures(api);
  api.cuGraphCreate = [](void** graph, unsigned) -> int {
    *graph = new FakeGraph;
    return kSuccess;
  };
  api.cuGraphDestroy = api.cuGraphExecDestroy = [](void* graph) -> int {
    delete static_cast<FakeGraph*>(graph);
    return kSuccess;
  };
  api.cuGraphAddKernelNode = [](void** result, void* graph, void* const* after, std::size_t count,
                                const cuda::KernelNodeParams* parameters) {
    return driver_call([&] {
      FakeNode& node = add_node(*static_cast<FakeGraph*>(graph), {after, count});
      *result = &node;
      return set_parameters(node, *parameters);
    });
  };
  api.cuGraphAddDependencies = [](void* graph, void* const* from, void* const* to, const cuda::EdgeData* data,
                                  std::size_t count) {
    return driver_call([&] { return add_edges(graph, from, to, data, count); });
  };
  api.cuGraphKernelNodeSetAttribute = set_cluster;
  api.cuGraphInstantiateWithFlags = [](void** executable, void* graph, unsigned long long) {
    return driver_call([&]() -> int {
      ++fake_device.counts.instantiations;
      *executable = new FakeGraph(*static_cast<FakeGraph*>(graph));
      return kSuccess;
    });
  };
  api.cuGraphExecKernelNodeSetParams = [](void* executable, void* node, const cuda::KernelNodeParams* parameters) {
    return driver_call([&] {
      ++fake_device.counts.node_updates;
      return set_parameters(static_cast<FakeGraph*>(executable)->nodes[static_cast<FakeNode*>(node)->index],
                            *parameters);
    });
  };
  api.cuGraphLaunch = launch_graph;
}

}  // namespace ingot::emulation
