#include "runtime/cuda/stage.h"

#include <algorithm>
#include <cstdlib>
#include <set>

#include "base/error.h"
#include "base/host_budget.h"
#include "runtime/cuda/arguments.h"
#include "runtime/cuda/loaded_plan.h"
#include "runtime/cuda/schedule.h"
#include "runtime/cuda/weights.h"

namespace ingot::cuda {
namespace {

constexpr int kSharedBytesWithoutOptIn = 48 << 10;
constexpr int kLargestPortableCluster = 8;
/// Weights go up in batches, so that the host never holds a second copy of a large model.
constexpr std::uint64_t kUploadBatchBytes = std::uint64_t{64} << 20;

void require_sound(bool holds, const char* what) {
  if (!holds) throw error(ErrorCode::kInvalidEngine, "the GPU plan is damaged: {}", what);
}

void verify_plan(const Plan& plan) {
  for (const Buffer& buffer : plan.buffers) {
    require_sound(buffer.index >= 0, "a buffer has a negative index");
    require_sound(buffer.kind != Buffer::Kind::kWeight || (buffer.bytes.is_constant() && buffer.bytes.constant() >= 0),
                  "a weight has no fixed size");
  }
  const auto verify_address = [&](const Address& address) {
    require_sound(address.buffer >= 0 && address.buffer < std::ssize(plan.buffers), "a launch uses no known buffer");
    const Buffer::Kind kind = plan.buffers[address.buffer].kind;
    require_sound(!address.written || (kind != Buffer::Kind::kWeight && kind != Buffer::Kind::kInput),
                  "a launch writes a weight or an input");
  };
  for (const Launch& launch : plan.launches) {
    require_sound(launch.kernel >= 0 && launch.kernel < std::ssize(plan.kernels), "a launch has no known kernel");
    require_sound(launch.layer >= 0 && launch.layer < plan.layer_count, "a launch has no known layer");
    require_sound(launch.grid.size() == 3 && launch.threads > 0 && launch.cluster > 0 && launch.shared_bytes >= 0,
                  "a launch has an impossible size");
    for (const Address& address : launch.pointers) verify_address(address);
    for (const TensorMap& map : launch.maps) {
      verify_address(map.base);
      require_sound(
          std::set{1, 2, 4, 8}.contains(map.element_bytes) && std::set{0, 32, 64, 128}.contains(map.swizzle_bytes),
          "a tensor map has an impossible element or swizzle");
    }
  }
}

std::vector<std::string> symbols_of(const Plan& plan) {
  std::set<std::string> names;
  const auto add = [&](const Extent& extent) {
    if (extent.is_constant()) return;
    for (const Symbol& symbol : extent.symbols()) names.insert(symbol.name);
  };
  for (const Buffer& buffer : plan.buffers) add(buffer.bytes);
  for (const Launch& launch : plan.launches) {
    std::ranges::for_each(launch.grid, add);
    std::ranges::for_each(launch.extents, add);
    for (const Address& address : launch.pointers) add(address.offset_bytes);
    for (const TensorMap& map : launch.maps) {
      add(map.base.offset_bytes);
      for (const Shape* list : {&map.extents, &map.strides_bytes, &map.lower_corner, &map.upper_corner}) {
        std::ranges::for_each(*list, add);
      }
    }
  }
  return {names.begin(), names.end()};
}

void require_matching_arguments(const Driver& gpu, void* function, const Launch& launch, const std::string& entry) {
  std::size_t offset = 0;
  std::size_t taken = 0;
  if (gpu.cuFuncGetParamInfo == nullptr || gpu.cuFuncGetParamInfo(function, 0, &offset, &taken) != kSuccess) return;
  const std::size_t given = argument_bytes(launch);
  if (taken < given || taken >= given + (launch.maps.empty() ? 8 : kArgumentPadding)) {
    throw error(ErrorCode::kInvalidEngine, "kernel '{}' takes {} bytes of arguments, but its launch gives {}", entry,
                taken, given);
  }
}

void load_kernels(const Plan& plan, LoadedPlan& loaded) {
  const Driver& gpu = *loaded.gpu;
  loaded.functions.resize(plan.kernels.size());
  std::vector<int> shared_bytes(plan.kernels.size(), kSharedBytesWithoutOptIn);
  for (const Launch& launch : plan.launches) {
    const Kernel& kernel = plan.kernels[launch.kernel];
    void*& function = loaded.functions[launch.kernel];
    try {
      if (function == nullptr) {
        void* module = nullptr;
        gpu.check(gpu.cuModuleLoadData(&module, kernel.image.c_str()), "load a kernel");
        loaded.modules.push_back(gpu.own(module, HandleKind::kModule));
        gpu.check(gpu.cuModuleGetFunction(&function, module, kernel.entry.c_str()), "find a kernel in its module");
      }
      require_matching_arguments(gpu, function, launch, kernel.entry);
      if (launch.shared_bytes > gpu.device.shared_bytes_per_block) {
        throw error(ErrorCode::kDevice, "a kernel needs {} bytes of shared memory, but the {} has {}",
                    launch.shared_bytes, gpu.device.name, gpu.device.shared_bytes_per_block)
            .hint("build the engine again on this GPU");
      }
      if (launch.shared_bytes > shared_bytes[launch.kernel]) {
        shared_bytes[launch.kernel] = launch.shared_bytes;
        gpu.check(gpu.cuFuncSetAttribute(function, kMaxDynamicSharedBytes, launch.shared_bytes), "grant shared memory");
      }
      if (launch.cluster > kLargestPortableCluster) {
        gpu.check(gpu.cuFuncSetAttribute(function, kNonPortableClusterSizeAllowed, 1), "allow a large cluster");
      }
    } catch (Error& failure) {
      failure.during(formatted("loading kernel '{}'", kernel.entry));
      throw;
    }
  }
}

/// The claim ends here, since the threads that fill the block would wait for it for ever if they needed room.
auto zeroed_host_block(std::size_t bytes) {
  const HostClaim claim(bytes, "weights on their way to the GPU");
  // calloc takes large blocks from the kernel already zeroed, and the packing threads share the page faults.
  std::unique_ptr<void, decltype(&std::free)> host(std::calloc(bytes + 1, 1), std::free);
  if (!host) {
    throw error(ErrorCode::kOutOfMemory, "{} of weights do not fit in host memory",
                format_bytes(static_cast<double>(bytes)));
  }
  claim.make_resident(host.get());
  return host;
}

/// Packs neighbouring weights on the host and copies them up together.
void upload_batch(const Plan& plan, const LoadedPlan& loaded, std::span<const int> batch, const Stream& stream) {
  char* const first = loaded.weight_bases[batch.front()];
  const auto bytes = static_cast<std::size_t>(loaded.weight_bases[batch.back()] - first) +
                     padded_buffer_bytes(plan.buffers[batch.back()].bytes.constant());
  const auto host = zeroed_host_block(bytes);
  std::vector<WeightTarget> targets;
  for (const int index : batch) {
    targets.push_back(
        {&plan.buffers[index], static_cast<std::byte*>(host.get()) + (loaded.weight_bases[index] - first)});
  }
  pack_weights(targets);
  copy(first, host.get(), bytes, stream.handle());
  stream.synchronize();
}

void load_weights(const Plan& plan, LoadedPlan& loaded) {
  loaded.weight_bases.resize(plan.buffers.size());
  std::vector<int> weights;
  std::vector<std::uint64_t> offsets{0};
  for (int index = 0; index < std::ssize(plan.buffers); ++index) {
    if (plan.buffers[index].kind != Buffer::Kind::kWeight) continue;
    weights.push_back(index);
    offsets.push_back(offsets.back() + padded_buffer_bytes(plan.buffers[index].bytes.constant()));
  }
  if (weights.empty()) return;
  try {
    loaded.weights = DeviceMemory(offsets.back());
  } catch (Error& failure) {
    failure.during("loading the model's weights");
    throw;
  }
  const Stream stream;
  std::size_t batch_begin = 0;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    loaded.weight_bases[weights[i]] = static_cast<char*>(loaded.weights.data()) + offsets[i];
    if (i + 1 < weights.size() && offsets[i + 2] - offsets[batch_begin] <= kUploadBatchBytes) continue;
    upload_batch(plan, loaded, std::span(weights).subspan(batch_begin, i + 1 - batch_begin), stream);
    batch_begin = i + 1;
  }
}

Plan without_payload(const Plan& plan) {
  Plan light{plan.architecture, {}, {}, plan.launches, plan.layer_count};
  for (const Kernel& kernel : plan.kernels) light.kernels.push_back({kernel.entry});
  for (const Buffer& buffer : plan.buffers) {
    light.buffers.push_back({buffer.kind, buffer.name, buffer.shape, buffer.dtype, buffer.bytes, buffer.index});
  }
  return light;
}

class CudaStage final : public LoadedStage {
 public:
  explicit CudaStage(const Plan& plan) : loaded_{&driver(), without_payload(plan), symbols_of(plan)} {
    const DeviceInfo& device = loaded_.gpu->device;
    if (!runs_on(plan.architecture, device.architecture)) {
      throw error(ErrorCode::kDevice, "the engine's kernels are for sm_{}, but the {} is sm_{}", plan.architecture,
                  device.name, device.architecture)
          .hint("build the engine again on this GPU");
    }
    const ContextScope scope(*loaded_.gpu);
    const CaptureExemption exemption(*loaded_.gpu);
    load_kernels(plan, loaded_);
    load_weights(plan, loaded_);
  }

  std::unique_ptr<Executor> make_executor(const ExecutorOptions& options) const override {
    return make_graph_executor(loaded_, options);
  }
  std::uint64_t device_weight_bytes() const override { return loaded_.weights.bytes(); }

 private:
  LoadedPlan loaded_;
};

}  // namespace

std::unique_ptr<LoadedStage> load_stage(const Plan& plan) {
  verify_plan(plan);
  return std::make_unique<CudaStage>(plan);
}

bool runs_on(int plan_architecture, int device_architecture) {
  // Cubins run on later minor versions, except between desktop and Tegra parts, and except sm_90a's.
  const auto stands_alone = [](int architecture) { return std::set{53, 62, 72, 87, 90}.contains(architecture); };
  if (stands_alone(plan_architecture) || stands_alone(device_architecture)) {
    return plan_architecture == device_architecture;
  }
  return plan_architecture / 10 == device_architecture / 10 && plan_architecture <= device_architecture;
}

}  // namespace ingot::cuda
