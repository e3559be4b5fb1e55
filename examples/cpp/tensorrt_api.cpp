// tensorrt_api MODEL BATCH INPUT.raw OUTPUT.raw [fp16|int8]: a program written for TensorRT. It builds a model with one
// float input and one float output, and runs it in the styles of both 10.x and 8.x.

#include <NvInfer.h>
#include <NvOnnxParser.h>

#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

using namespace nvinfer1;

namespace {

struct Logger : ILogger {
  void log(Severity severity, const char* message) noexcept override {
    if (severity <= Severity::kWARNING) std::fprintf(stderr, "%s\n", message);
  }
} logger;

void require(bool holds, const char* step) {
  if (holds) return;
  std::fprintf(stderr, "failed: %s\n", step);
  std::exit(1);
}

std::size_t volume(const Dims& dims) {
  std::size_t count = 1;
  for (int i = 0; i < dims.nbDims; ++i) count *= dims.d[i];
  return count;
}

/// Floats on the GPU, or on the host where there is none.
struct Buffer {
  explicit Buffer(std::size_t count) : host(count), data(host.data()) {
#ifdef WITH_CUDA
    void* device = nullptr;
    if (cudaMalloc(&device, count * sizeof(float)) == cudaSuccess) data = device;
#endif
  }

  void copy(void* target, const void* source) const {
#ifdef WITH_CUDA
    if (target != source) cudaMemcpy(target, source, host.size() * sizeof(float), cudaMemcpyDefault);
#endif
    (void)target, (void)source;
  }
  void upload() { copy(data, host.data()); }
  void download() { copy(host.data(), data); }

  std::vector<float> host;
  void* data;
};

struct OneBatchCalibrator : IInt8MinMaxCalibrator {
  explicit OneBatchCalibrator(void* data) : batch(data) {}
  bool getBatch(void* bindings[], const char* /*names*/[], int32_t /*count*/) noexcept override {
    bindings[0] = batch;
    return batches_given++ == 0;
  }
  const void* readCalibrationCache(std::size_t& /*length*/) noexcept override { return nullptr; }
  void writeCalibrationCache(const void* data, std::size_t length) noexcept override {
    std::fwrite(data, 1, length, stdout);
  }

  void* batch;
  int batches_given = 0;
};

}  // namespace

int main(int argc, char** argv) {
  require(argc == 5 || argc == 6, "usage: tensorrt_api MODEL BATCH INPUT.raw OUTPUT.raw [fp16|int8]");
  const std::string precision = argc == 6 ? argv[5] : "";

  std::unique_ptr<IBuilder> builder(createInferBuilder(logger));
  std::unique_ptr<INetworkDefinition> network(
      builder->createNetworkV2(1U << static_cast<uint32_t>(NetworkDefinitionCreationFlag::kEXPLICIT_BATCH)));
  std::unique_ptr<nvonnxparser::IParser> parser(nvonnxparser::createParser(*network, logger));
  require(parser->parseFromFile(argv[1], static_cast<int>(ILogger::Severity::kWARNING)), "parsing");

  const char* input_name = network->getInput(0)->getName();
  Dims shape = network->getInput(0)->getDimensions();
  IOptimizationProfile* profile = builder->createOptimizationProfile();
  shape.d[0] = 1;
  profile->setDimensions(input_name, OptProfileSelector::kMIN, shape);
  shape.d[0] = std::atoi(argv[2]);
  profile->setDimensions(input_name, OptProfileSelector::kOPT, shape);
  profile->setDimensions(input_name, OptProfileSelector::kMAX, shape);

  Buffer input(volume(shape));
  std::FILE* file = std::fopen(argv[3], "rb");
  require(file && std::fread(input.host.data(), sizeof(float), input.host.size(), file) == input.host.size(),
          "reading");
  std::fclose(file);
  input.upload();

  std::unique_ptr<IBuilderConfig> config(builder->createBuilderConfig());
  OneBatchCalibrator calibrator(input.data);
  require(config->addOptimizationProfile(profile) == 0, "adding the profile");
  config->setMemoryPoolLimit(MemoryPoolType::kWORKSPACE, 1U << 30);
  if (precision == "fp16") config->setFlag(BuilderFlag::kFP16);
  if (precision == "int8") config->setFlag(BuilderFlag::kINT8);
  config->setInt8Calibrator(&calibrator);
  std::unique_ptr<IHostMemory> plan(builder->buildSerializedNetwork(*network, *config));
  require(plan != nullptr, "building");

  std::unique_ptr<IRuntime> runtime(createInferRuntime(logger));
  std::unique_ptr<ICudaEngine> engine(runtime->deserializeCudaEngine(plan->data(), plan->size()));
  require(engine != nullptr, "loading");
  std::unique_ptr<IExecutionContext> context(engine->createExecutionContext());
  require(context && context->setInputShape(input_name, shape), "setting the shape");
  const char* output_name = engine->getIOTensorName(1);
  Buffer by_name(volume(context->getTensorShape(output_name))), by_binding(by_name.host.size());

  context->setInputTensorAddress(input_name, input.data);
  context->setTensorAddress(output_name, by_name.data);
  require(context->enqueueV3(nullptr), "enqueueV3");
  by_name.download();

  std::vector<void*> bindings(engine->getNbBindings());
  for (int i = 0; i < engine->getNbBindings(); ++i)
    bindings[i] = engine->bindingIsInput(i) ? input.data : by_binding.data;
  require(context->setBindingDimensions(engine->getBindingIndex(input_name), shape), "setBindingDimensions");
  require(context->enqueueV2(bindings.data(), nullptr, nullptr), "enqueueV2");
  by_binding.download();
  require(by_name.host == by_binding.host, "both styles giving the same values");

  file = std::fopen(argv[4], "wb");
  require(file && std::fwrite(by_name.host.data(), sizeof(float), by_name.host.size(), file) == by_name.host.size() &&
              std::fclose(file) == 0,
          "writing");
}
