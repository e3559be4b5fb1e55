#include "builder/target_chain.h"

#include <algorithm>
#include <charconv>

#include "base/log.h"
#include "runtime/cuda/device.h"
#include "runtime/cuda/stage.h"
#include "targets/cuda/compiler.h"
#include "targets/dla/target.h"

namespace ingot {
namespace {

// 87 for "cuda:sm_87", and 0 for anything that is not spelled so.
int named_architecture(std::string_view name) {
  constexpr std::string_view kPrefix = "cuda:sm_";
  if (!name.starts_with(kPrefix)) return 0;
  int architecture = 0;
  const auto [end, fault] = std::from_chars(name.data() + kPrefix.size(), name.data() + name.size(), architecture);
  return fault == std::errc() && end == name.data() + name.size() && architecture >= 10 ? architecture : 0;
}

std::string resolve_automatic() {
  const AutomaticTarget chosen = choose_automatic_target();
  if (chosen.gpu_idle) {
    log_warning("building for the CPU, although there is a GPU: {}", chosen.why_no_gpu);
  } else if (!chosen.why_no_gpu.empty()) {
    log_info("building for the CPU: {}", chosen.why_no_gpu);
  }
  return chosen.name;
}

TargetChain make_chain(const std::string& name) {
  if (name == "auto") return make_chain(resolve_automatic());
  if (dla::find_chip(name) != nullptr) {
    throw error(ErrorCode::kInvalidArgument, "{} cannot share an engine with other targets", name)
        .hint("name it alone");
  }
  if (std::string why_not; name == "cuda" && !cuda::find_device(&why_not)) {
    throw Error(ErrorCode::kDevice, why_not).hint("to build for a GPU elsewhere, name it: cuda:sm_87, say");
  }
  TargetChain chain;
  if (name == "cuda" || named_architecture(name) != 0) {
    chain.push_back(make_cuda_target(named_architecture(name)));
  } else if (name != "cpu" && name != "reference") {
    throw error(ErrorCode::kInvalidArgument, "'{}' is no target", name)
        .hint("use auto, cuda, cuda:sm_87 or the like, cpu, reference, dla:orin or dla:xavier");
  }
  if (name != "reference") chain.push_back(make_cpu_target());
  chain.push_back(make_reference_target());
  return chain;
}

}  // namespace

AutomaticTarget choose_automatic_target() {
  std::string why_not;
  const auto device = cuda::find_device(&why_not);
  if (!device) return {"cpu", why_not};
  if (const auto refusal = cuda::compiler_refusal(device->architecture)) return {"cpu", *refusal, true};
  return {"cuda"};
}

std::vector<TargetChain> make_target_chains(const std::string& names, const BuildOptions& options) {
  if (const dla::Chip* chip = dla::find_chip(names)) {
    TargetChain chain = make_chain(choose_automatic_target().name);
    chain.insert(chain.begin(), dla::make_target(*chip, options, chain));
    return {chain};
  }
  std::vector<TargetChain> chains;
  for (std::size_t start = 0; start <= names.size();) {
    const std::size_t end = std::min(names.find(',', start), names.size());
    TargetChain chain = make_chain(names.substr(start, end - start));
    const auto same = [&](const TargetChain& other) { return other.front()->name() == chain.front()->name(); };
    if (std::ranges::none_of(chains, same)) chains.push_back(std::move(chain));
    start = end + 1;
  }
  return chains;
}

bool runs_here(const Target& target) {
  const int architecture = named_architecture(target.name());
  if (architecture == 0) return true;
  const auto device = cuda::find_device();
  return device && cuda::runs_on(architecture, device->architecture);
}

}  // namespace ingot
