#pragma once

#include "emulation/emulated_gpu.h"
#include "engine/support.h"
#include "runtime/cuda/device.h"

namespace ingot {

inline BuildOptions gpu_options(const std::string& target = "cuda") {
  return {.target = target, .disk_cache = false, .optimization_level = 0};
}

/// The GPU, for all but one node.
struct GpuWithout : Target {
  explicit GpuWithout(std::string origin) : origin(std::move(origin)) {}
  std::string name() const override { return gpu->name(); }
  std::optional<std::string> refusal(const Node& node) const override {
    return node.origins.front() == origin ? std::optional<std::string>("the test says so") : gpu->refusal(node);
  }
  CompiledStage compile(Graph graph, const BuildOptions& options) const override {
    return gpu->compile(std::move(graph), options);
  }

  std::string origin;
  std::unique_ptr<Target> gpu = make_cuda_target();
};

/// On this machine's GPU, or else on the emulated one.
struct GpuContext : testing::Test {
  void SetUp() override {
    if (cuda::find_device()) return;
    if (const auto refusal = emulation::emulation_refusal()) GTEST_SKIP() << *refusal;
    emulated.emplace(86);
  }

  std::optional<emulation::EmulatedGpu> emulated;
  Warnings warnings;
};

}  // namespace ingot
