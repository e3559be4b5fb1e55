// tensorrt_build MODEL ENGINE fp32|fp16|dla [BATCH [LEVEL]]: a program written for TensorRT. It builds an engine file,
// and prints its layers. For the DLA, it first says which of the model's layers cannot run there.

#include <NvInfer.h>
#include <NvOnnxParser.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <string>

using namespace nvinfer1;

namespace {

struct Logger : ILogger {
  void log(Severity severity, const char* message) noexcept override {
    if (severity <= Severity::kINFO) std::fprintf(stderr, "%s\n", message);
  }
} logger;

void require(bool holds, const char* step) {
  if (holds) return;
  std::fprintf(stderr, "failed: %s\n", step);
  std::exit(1);
}

void fix_batch(const INetworkDefinition& network, int batch, IOptimizationProfile& profile) {
  for (int i = 0; i < network.getNbInputs(); ++i) {
    Dims shape = network.getInput(i)->getDimensions();
    shape.d[0] = batch;
    for (OptProfileSelector bound : {OptProfileSelector::kMIN, OptProfileSelector::kOPT, OptProfileSelector::kMAX}) {
      profile.setDimensions(network.getInput(i)->getName(), bound, shape);
    }
  }
}

void choose_dla(const INetworkDefinition& network, IBuilderConfig& config) {
  config.setDefaultDeviceType(DeviceType::kDLA);
  config.setDLACore(0);
  config.setFlag(BuilderFlag::kGPU_FALLBACK);
  for (int i = 0; i < network.getNbLayers(); ++i) {
    const ILayer* layer = network.getLayer(i);
    if (!config.canRunOnDLA(layer)) std::printf("not on the DLA: %s\n", layer->getName());
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::string mode = argc >= 4 && argc <= 6 ? argv[3] : "";
  require(mode == "fp32" || mode == "fp16" || mode == "dla",
          "usage: tensorrt_build MODEL ENGINE fp32|fp16|dla [BATCH [LEVEL]]");

  std::unique_ptr<IBuilder> builder(createInferBuilder(logger));
  std::unique_ptr<INetworkDefinition> network(builder->createNetworkV2(0));
  std::unique_ptr<nvonnxparser::IParser> parser(nvonnxparser::createParser(*network, logger));
  require(parser->parseFromFile(argv[1], static_cast<int>(ILogger::Severity::kWARNING)), "parsing");

  std::unique_ptr<IBuilderConfig> config(builder->createBuilderConfig());
  if (argc > 4) {
    IOptimizationProfile* profile = builder->createOptimizationProfile();
    fix_batch(*network, std::atoi(argv[4]), *profile);
    require(config->addOptimizationProfile(profile) == 0, "adding the profile");
  }
  if (argc > 5) config->setBuilderOptimizationLevel(std::atoi(argv[5]));
  if (mode != "fp32") config->setFlag(BuilderFlag::kFP16);
  if (mode == "dla") choose_dla(*network, *config);

  std::unique_ptr<ICudaEngine> engine(builder->buildEngineWithConfig(*network, *config));
  require(engine != nullptr, "building");
  std::unique_ptr<IHostMemory> plan(engine->serialize());
  std::ofstream file(argv[2], std::ios::binary);
  require(plan && file.write(static_cast<const char*>(plan->data()), plan->size()).flush(), "writing");

  std::unique_ptr<IEngineInspector> inspector(engine->createEngineInspector());
  std::puts(inspector->getEngineInformation(LayerInformationFormat::kONELINE));
}
