#include "runtime/cpu/stage.h"

#include <map>
#include <mutex>

#include "base/file.h"
#include "base/log.h"
#include "base/parallel.h"
#include "runtime/cpu/executor.h"
#include "runtime/cpu/packing.h"
#include "runtime/cpu/pages.h"

namespace ingot::cpu {
namespace {

bool has_constant_weights(const Step& step) {
  using Kind = Step::Kind;
  const bool multiplies = step.kind == Kind::kConv || step.kind == Kind::kConvTranspose || step.kind == Kind::kMatMul;
  return step.kind == Kind::kDepthwise || (multiplies && step.outputs.empty());
}

class CpuStage final : public LoadedStage {
 public:
  CpuStage(Plan plan, const Kernels& kernels) : packed_{std::move(plan), &kernels} {}

  // Weights are packed for the first executor, since only then is it known how many threads may work.
  std::unique_ptr<Executor> make_executor(const ExecutorOptions& options) const override {
    ExecutorOptions settled = options;
    if (settled.threads <= 0) settled.threads = available_threads();
    const std::lock_guard lock(mutex_);
    if (packed_.weights.size() != packed_.plan.steps.size()) pack_weights(settled.threads);
    return make_plan_executor(packed_, settled);
  }

 private:
  /// Steps with equal keys, such as the branches of a Siamese network, share their packed weights.
  Dims packing_key(const Step& step) const {
    const Strided weights(step.inputs[1], {});
    Dims key{reinterpret_cast<Index>(constant_of(step).data()),
             weights.offset,
             static_cast<Index>(step.kind),
             step.tactic.winograd,
             step.tactic.compact_weights,
             step.weight_scales ? &step - packed_.plan.steps.data() : -1};
    key.insert(key.end(), weights.shape.begin(), weights.shape.end());
    key.insert(key.end(), weights.strides.begin(), weights.strides.end());
    return key;
  }

  const Tensor& constant_of(const Step& step) const {
    return packed_.plan.buffers[step.inputs[1].buffer].constant.value();
  }

  void pack(const Step& step, std::byte* packed) const {
    const Strided weights(step.inputs[1], {});
    const Tensor floats = constant_of(step).converted(DType::kFloat32);
    const std::byte* source = static_cast<const std::byte*>(floats.data()) + weights.offset;
    if (step.kind == Step::Kind::kDepthwise) return pack_depthwise(weights, source, packed);
    const WeightLayout layout(step, *packed_.kernels, {});
    for (Index matrix = 0; matrix < layout.matrices(); ++matrix) {
      for (Index panel = 0; panel < layout.panels(); ++panel) layout.pack(source, matrix, panel, packed);
    }
    release_mapped_pages(constant_of(step).data(), constant_of(step).bytes());
  }

  // One block in the order of use: a kernel that fetches past its own weights warms up those of the next layer.
  void pack_weights(int threads) const {
    const std::vector<Step>& steps = packed_.plan.steps;
    std::map<Dims, Index> offsets_by_key;
    std::vector<Index> offsets(steps.size(), -1);
    std::vector<std::size_t> owners;
    Index bytes = 0;
    for (std::size_t i = 0; i < steps.size(); ++i) {
      if (!has_constant_weights(steps[i])) continue;
      const auto [entry, is_new] = offsets_by_key.emplace(packing_key(steps[i]), bytes);
      offsets[i] = entry->second;
      if (!is_new) continue;
      owners.push_back(i);
      const bool depthwise = steps[i].kind == Step::Kind::kDepthwise;
      const Index size =
          depthwise ? depthwise_bytes({steps[i].inputs[1], {}}) : WeightLayout(steps[i], *packed_.kernels, {}).bytes();
      bytes += pad_to(std::max<Index>(size, 1), 64);
    }
    weights_ = Pages(bytes);
    run_jobs(owners.size(), threads,
             [&](std::size_t job) { pack(steps[owners[job]], weights_.data() + offsets[owners[job]]); });
    for (const Index offset : offsets) packed_.weights.push_back(offset < 0 ? nullptr : weights_.data() + offset);
    log_verbose("CPU kernels for {}, with {} of packed weights", packed_.kernels->name,
                format_bytes(static_cast<double>(bytes)));
  }

  mutable std::mutex mutex_;
  mutable PackedPlan packed_;
  mutable Pages weights_;
};

}  // namespace

std::unique_ptr<LoadedStage> load_stage(const Datum& plan) { return load_stage(plan, chosen_kernels()); }

std::unique_ptr<LoadedStage> load_stage(const Datum& plan, const Kernels& kernels) {
  return std::make_unique<CpuStage>(from_datum<Plan>(plan), kernels);
}

}  // namespace ingot::cpu
