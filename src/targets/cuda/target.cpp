#include "targets/target.h"

#include "targets/cuda/compiler.h"
#include "targets/cuda/lowering/lower.h"
#include "targets/cuda/tuning/assembler.h"
#include "targets/cuda/tuning/tuner.h"

namespace ingot {
namespace cuda {
namespace {

class CudaTarget final : public Target {
 public:
  explicit CudaTarget(Gpu gpu) : gpu_(std::move(gpu)) {}

  std::string name() const override { return formatted("cuda:sm_{}", gpu_.architecture); }
  std::optional<std::string> refusal(const Node& node) const override { return kernel_refusal(node); }

  CompiledStage compile(Graph graph, const BuildOptions& options) const override {
    const Gpu gpu = limited_to_tier(gpu_, options.gpu_tier);
    const Lowering lowering(std::move(graph), gpu);
    const std::vector<Buffer>& buffers = lowering.lowered().buffers;

    Assembler assembler(buffers, gpu.architecture);
    for (int number = 0; number < static_cast<int>(buffers.size()); ++number) {
      if (buffers[number].kind != Buffer::Kind::kArena) assembler.stage_buffer(number);
    }
    CompiledStage stage{"cuda", formatted("sm_{}", gpu.architecture)};
    for (const TunedLayer& tuned : tune(lowering.lowered(), gpu, options)) {
      assembler.add(tuned.chosen->tactic());
      stage.layers.push_back(tuned.layer->record);
      stage.layers.back().tactics = tuned.records;
    }
    assembler.look_ahead(static_cast<std::int64_t>(gpu.l2_bytes / 6));
    assembler.alternate_directions();
    stage.plan = to_datum(assembler.plan());
    return stage;
  }

 private:
  Gpu gpu_;
};

}  // namespace
}  // namespace cuda

std::unique_ptr<Target> make_cuda_target(int architecture) {
  cuda::Gpu gpu = cuda::describe_gpu(architecture);
  if (const auto refusal = cuda::compiler_refusal(gpu.architecture)) throw Error(ErrorCode::kDevice, *refusal);
  return std::make_unique<cuda::CudaTarget>(std::move(gpu));
}

}  // namespace ingot
