#include "runtime/plan_choice.h"

#include <algorithm>
#include <atomic>

#include "base/log.h"
#include "runtime/cuda/device.h"
#include "runtime/cuda/stage.h"

namespace ingot {
namespace {

std::atomic<Replanner> registered_replanner = nullptr;

// Those that this machine should be able to run: the closest GPU first, and the host last.
std::vector<const TargetPlan*> fitting_plans(const EngineContents& contents, std::string& machine) {
  std::optional<cuda::DeviceInfo> device;
  if (std::ranges::any_of(contents.plans, [](const TargetPlan& plan) { return gpu_architecture(plan) != 0; })) {
    std::string why_not;
    device = cuda::find_device(&why_not);
    machine = device ? formatted("has a GPU of architecture sm_{} ({})", device->architecture, device->name)
                     : formatted("has no GPU ({})", why_not);
  }
  std::vector<const TargetPlan*> fitting;
  for (const TargetPlan& plan : contents.plans) {
    const int architecture = gpu_architecture(plan);
    if (architecture == 0 || (device && cuda::runs_on(architecture, device->architecture))) fitting.push_back(&plan);
  }
  std::stable_sort(fitting.begin(), fitting.end(), [](const TargetPlan* a, const TargetPlan* b) {
    return gpu_architecture(*a) > gpu_architecture(*b);
  });
  return fitting;
}

}  // namespace

Replanner set_replanner(Replanner replanner) noexcept { return registered_replanner.exchange(replanner); }

std::shared_ptr<const LoadedPlan> load_fitting_plan(const std::shared_ptr<const EngineContents>& contents) {
  std::vector<std::string> targets;
  for (const TargetPlan& plan : contents->plans) targets.push_back(plan.target);
  std::string machine = "runs none of them";
  const auto misfit = [&] {
    return formatted("this engine was built for {}, but this machine {}", join(targets), machine);
  };

  bool load_failed = false;
  for (const TargetPlan* plan : fitting_plans(*contents, machine)) {
    try {
      auto loaded = std::make_shared<const LoadedPlan>(std::shared_ptr<const TargetPlan>(contents, plan));
      if (load_failed) log_warning("{}, so it runs on {}", misfit(), plan->target);
      if (plan->target.starts_with("dla:")) {
        log_warning(
            "{} is simulated: Ingot cannot drive a DLA, its results are not bit-exact, and no time is the DLA's",
            plan->target);
      }
      return loaded;
    } catch (const Error& fault) {
      // A driver may be too old for the kernels, and a plan may be of a kind that this release no longer runs.
      if (fault.code() != ErrorCode::kDevice && fault.code() != ErrorCode::kUnsupported) throw;
      machine = formatted("cannot load the plan for {} ({})", plan->target, fault.message());
      load_failed = true;
    }
  }

  const Replanner replanner = registered_replanner;
  if (replanner == nullptr) {
    throw Error(ErrorCode::kUnsupported, misfit())
        .hint("build the engine for this machine too, or load it with the full library, which can plan it again");
  }
  const Replanned fresh = replanner(*contents);
  log_warning("{}, so it was planned again for {}, {}; build it for this machine to save that time", misfit(),
              fresh.plan->target, fresh.accuracy);
  return std::make_shared<const LoadedPlan>(fresh.plan);
}

}  // namespace ingot
