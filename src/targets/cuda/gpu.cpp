#include "targets/cuda/gpu.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "runtime/cuda/device.h"

namespace ingot::cuda {
namespace {

struct TypicalGpu {
  int architecture, multiprocessors, block_kib, multiprocessor_kib, l2_mib;
  double megahertz, gigabytes_per_second, tensor_operations, plain_operations;
};

// The Jetson Nano, GTX 1080, Xavier, T4, A100, RTX 3080, AGX Orin, L4, H100, B200 and RTX 5080.
constexpr std::array kTypicalGpus{
    TypicalGpu{50, 1, 48, 64, 1, 920, 20, 0, 256},
    TypicalGpu{60, 20, 48, 64, 2, 1600, 280, 0, 256},
    TypicalGpu{70, 8, 96, 96, 1, 1350, 110, 0, 128},
    TypicalGpu{75, 40, 64, 64, 4, 1300, 270, 1024, 128},
    TypicalGpu{80, 108, 163, 164, 40, 1400, 1400, 2048, 128},
    TypicalGpu{86, 68, 99, 100, 5, 1700, 680, 512, 256},
    TypicalGpu{87, 16, 163, 164, 4, 1300, 170, 2048, 256},
    TypicalGpu{89, 58, 99, 100, 48, 1800, 260, 1024, 256},
    TypicalGpu{90, 132, 227, 228, 50, 1750, 2800, 2500, 256},
    TypicalGpu{100, 148, 227, 228, 126, 1800, 7000, 2500, 256},
    TypicalGpu{110, 84, 99, 100, 64, 2500, 860, 512, 256},
};

Gpu typical_gpu(int architecture) {
  TypicalGpu like = kTypicalGpus.front();
  for (const TypicalGpu& known : kTypicalGpus) {
    if (known.architecture <= architecture) like = known;
  }
  Gpu gpu;
  gpu.name = formatted("sm_{}", architecture);
  gpu.architecture = architecture;
  // wgmma exists on sm_90a alone: later GPUs take the tensor tier.
  gpu.tier = architecture == 90 ? Tier::kHopper : architecture >= 75 ? Tier::kTensor : Tier::kPlain;
  gpu.multiprocessors = like.multiprocessors;
  gpu.shared_bytes_per_block = like.block_kib << 10;
  gpu.shared_bytes_per_multiprocessor = like.multiprocessor_kib << 10;
  gpu.cycles_per_microsecond = like.megahertz;
  gpu.memory_bytes_per_cycle = like.gigabytes_per_second * 1000 / like.megahertz;
  gpu.l2_bytes_per_cycle = std::max(28.0 * like.multiprocessors, gpu.memory_bytes_per_cycle);
  gpu.l2_bytes = like.l2_mib << 20;
  gpu.tensor_operations_per_cycle = like.tensor_operations;
  gpu.plain_operations_per_cycle = like.plain_operations;
  return gpu;
}

}  // namespace

bool Gpu::has_tensor_cores(const Storage& element) const {
  if (tier < Tier::kTensor) return false;
  if (element.dtype == DType::kFloat16 || element.dtype == DType::kInt8) return true;
  return architecture >= 80 && (element.dtype == DType::kBfloat16 || element.tf32);
}

double Gpu::streaming_microseconds(double bytes) const {
  return bytes / (2 * bytes < l2_bytes ? l2_bytes_per_cycle : memory_bytes_per_cycle) / cycles_per_microsecond;
}

int Gpu::resident_blocks(int threads, int registers, int shared_bytes) const {
  // Each of four schedulers has 16384 registers, and the driver keeps 1 KiB of shared memory for each block.
  const int warps = std::min(architecture == 75 ? 32 : 48, 4 * (512 / ((registers + 7) / 8 * 8)));
  const int reserved_bytes = architecture >= 80 ? 1024 : 0;
  return std::min(
      {16, warps / (threads / 32), shared_bytes_per_multiprocessor / std::max(1, shared_bytes + reserved_bytes)});
}

Gpu describe_gpu(int architecture) {
  const std::optional<DeviceInfo> device = architecture == 0 ? require_device() : find_device();
  if (!device || (architecture != 0 && architecture != device->architecture)) return typical_gpu(architecture);
  Gpu gpu = typical_gpu(device->architecture);
  gpu.name = device->name;
  gpu.present = true;
  gpu.multiprocessors = device->multiprocessors;
  gpu.shared_bytes_per_block = device->shared_bytes_per_block;
  gpu.shared_bytes_per_multiprocessor = device->shared_bytes_per_multiprocessor;
  gpu.l2_bytes = static_cast<double>(device->l2_bytes);
  return gpu;
}

Gpu limited_to_tier(Gpu gpu, const std::string& tier) {
  if (tier == "plain") {
    gpu.tier = Tier::kPlain;
  } else if (tier == "tensor") {
    gpu.tier = std::min(gpu.tier, Tier::kTensor);
  } else if (!tier.empty() && tier != "hopper") {
    throw error(ErrorCode::kInvalidArgument, "there is no GPU tier '{}'", tier).hint("use plain, tensor or hopper");
  }
  return gpu;
}

}  // namespace ingot::cuda
