#include "common/console.h"
#include "common/text.h"
#include "settings.h"

namespace ingot::tools {
namespace {

struct FlagFamily {
  const char* names;
  const char* reason;
};

/// The result is still what these ask for.
constexpr FlagFamily kHarmlessFlags[] = {
    {"--useCudaGraph --noCudaGraph", "GPU engines always replay a CUDA graph"},
    {"--useSpinWait --noSpinWait", "the driver chooses how to wait"},
    {"--explicitBatch", "the batch is always explicit"},
    {"--noTF32", "FP32 is always true FP32"},
    {"--separateProfileRun", "the profile always has a run of its own"},
    {"--exposeDMA --useManagedMemory", "copies are plain ones, on the stream that computes"},
    {"--fp8 --int4", "Ingot has no kernels of that type, and uses the other precisions"},
    {"--tacticSources --preview --heuristic --maxTactics --tilingOptimizationLevel --maxAuxStreams --avgTiming "
     "--minTiming --persistentCacheRatio --noCompilationCache --monitorMemory",
     "Ingot's tuner has its own kernels and settings; see --builderOptimizationLevel"},
    {"--versionCompatible --vc --hardwareCompatibilityLevel --excludeLeanRuntime --useRuntime --leanDLLPath --tempdir "
     "--tempfileControls --runtimePlatform",
     "every engine loads in later releases, and is planned again on a GPU that it was not built for"},
    {"--plugins --staticPlugins --dynamicPlugins --setPluginsToSerialize --ignoreParsedPluginLibs",
     "plugins are not loaded; a model that needs one is refused by its operator's name"},
    {"--nativeInstanceNorm --pluginInstanceNorm --explicitPrecision --directIO --adjustForDLA",
     "Ingot needs no such choice"},
    {"--reportCapabilityDLA", "with --useDLACore, each layer that the DLA refuses is always reported"},
    {"--allocationStrategy", "memory always follows the shapes in use"},
    {"--minShapesCalib --optShapesCalib --maxShapesCalib --calibProfile", "scales come from the --calib cache"},
    {"--timeDeserialize", "the time to load is always shown"},
};

constexpr FlagFamily kRefusedFlags[] = {
    {"--deploy --model --output --uff --uffInput --uffNHWC",
     "Ingot reads ONNX only; convert the model and give --onnx"},
    {"--refit --dumpRefit --timeRefit --stripWeights --stripAllWeights", "engines cannot be refitted; build again"},
    {"--allowWeightStreaming --weightStreamingBudget", "weights always stay on the device"},
    {"--safe --consistency --restricted", "Ingot has no safety-certified runtime"},
    {"--buildDLAStandalone", "Ingot cannot compile for the DLA; --exportOnnx prepares the model for the board"},
    {"--markDebug --saveDebugTensors", "use `ingot compare`, or make those tensors outputs of the model"},
    {"--errorOnTimingCacheMiss", "a tactic that the cache lacks is always timed"},
    {"--getPlanVersionOnly", "use `ingot inspect ENGINE`"},
};

}  // namespace

void take_unsupported_flags(FlagList& flags) {
  for (const char* name : {"--batch", "--maxBatch"}) {
    constexpr const char* kReason = "the batch is part of the shape, as in --shapes=NAME:8x3x224x224";
    const auto batch = flags.take_integer(name, 0);
    if (batch > 1) throw Error(ErrorCode::kUnsupported, fmt::format("{}={} is refused: {}", name, *batch, kReason));
    if (batch) say(Severity::kInfo, fmt::format("{} has no effect: {}", name, kReason));
  }
  for (const auto& [names, reason] : kRefusedFlags) {
    for (const std::string& name : split(names, ' ')) {
      if (flags.discard(name)) throw Error(ErrorCode::kUnsupported, fmt::format("{} is refused: {}", name, reason));
    }
  }
  for (const auto& [names, reason] : kHarmlessFlags) {
    for (const std::string& name : split(names, ' ')) {
      if (flags.discard(name)) say(Severity::kInfo, fmt::format("{} has no effect: {}", name, reason));
    }
  }
}

}  // namespace ingot::tools
