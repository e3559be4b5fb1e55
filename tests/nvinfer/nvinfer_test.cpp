#include <gmock/gmock.h>

#include <cmath>
#include <cstring>

#include "nvinfer/support.h"

namespace ingot::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string two_convolutions(std::int64_t batch = 2) {
  return onnx_model({batch, 8, 16, 16},
                    {{"first", "Conv", {"x", "w"}, "a"},
                     {"relu", "Relu", {"a"}, "b"},
                     {"copy", "Identity", {"b"}, "c"},
                     {"second", "Conv", {"c", "w"}, "d"},
                     {"", "Erf", {"d"}, "y"},
                     {"spare", "Sigmoid", {"a"}, "unused"}},
                    {"y"});
}

bool is_own_engine(const Job& job, const BuildOptions& options) {
  const std::string theirs = job.serialized();
  EXPECT_EQ(job.logger.errors, "");
  return theirs == build(Model::deserialize(two_convolutions()), options).serialize();
}

TEST(NvInferNetwork, CanBeWalked) {
  const Job job(two_convolutions(-1));
  const nv::INetworkDefinition& network = *job.network;
  ASSERT_EQ(network.getNbLayers(), 6);
  EXPECT_EQ(network.getLayer(6), nullptr);
  const nv::ILayer& first = *network.getLayer(0);
  EXPECT_STREQ(first.getName(), "first");
  EXPECT_STREQ(network.getLayer(4)->getName(), "Erf_4");
  EXPECT_EQ(first.getType(), nv::LayerType::kCONVOLUTION);
  EXPECT_EQ(network.getLayer(1)->getType(), nv::LayerType::kACTIVATION);
  EXPECT_EQ(first.getInput(0), network.getInput(0));
  EXPECT_EQ(first.getOutput(0), network.getLayer(1)->getInput(0));
  EXPECT_THAT(dims_of(first.getInput(1)->getDimensions()), ElementsAre(8, 8, 3, 3));
  EXPECT_THAT(dims_of(first.getOutput(0)->getDimensions()), ElementsAre(-1, 8, 14, 14));
  EXPECT_TRUE(network.getLayer(4)->getOutput(0)->isNetworkOutput());
  EXPECT_EQ(job.logger.errors, "");
}

TEST(NvInferNetwork, EditsReachTheEngine) {
  const Job job(two_convolutions());
  nv::INetworkDefinition& network = *job.network;
  network.getInput(0)->setName("image");
  network.getInput(0)->setDimensions(nv::Dims4(3, 8, 10, 10));
  EXPECT_THAT(dims_of(network.getOutput(0)->getDimensions()), ElementsAre(3, 8, 6, 6));
  network.unmarkOutput(*network.getOutput(0));
  for (const int layer : {0, 5}) network.markOutput(*network.getLayer(layer)->getOutput(0));
  EXPECT_THAT(dims_of(network.getOutput(1)->getDimensions()), ElementsAre(3, 8, 8, 8));
  network.getOutput(0)->setName("y2");
  network.getLayer(0)->setName("stem");

  const Engine engine = Engine::deserialize(job.serialized());
  const NamedTensors outputs = Context(engine).run(synthetic_inputs(engine));
  EXPECT_EQ(engine.inputs()[0].name, "image");
  ASSERT_EQ(outputs.size(), 2U);
  for (const std::int64_t i : {0, 100, 1535}) {
    EXPECT_NEAR(outputs.at("unused").number_at(i), 1 / (1 + std::exp(-outputs.at("y2").number_at(i))), 1e-5);
  }
  const std::unique_ptr<nv::IEngineInspector> inspector(job.engine()->createEngineInspector());
  EXPECT_THAT(inspector->getEngineInformation(nv::LayerInformationFormat::kJSON), HasSubstr("[ONNX Layer: stem]"));
  EXPECT_THAT(inspector->getLayerInformation(0, nv::LayerInformationFormat::kONELINE), HasSubstr("Name: "));
  EXPECT_EQ(inspector->getLayerInformation(99, nv::LayerInformationFormat::kJSON), nullptr);
}

TEST(NvInferNetwork, BadEditsAreExplained) {
  const auto failure = [](const auto& edit) {
    const Job job(two_convolutions());
    edit(*job.network);
    EXPECT_EQ(job.serialized(), "");
    return job.logger.errors;
  };
  using Network = nv::INetworkDefinition&;
  EXPECT_THAT(failure([](Network n) { n.getInput(0)->setName("d"); }), HasSubstr("another tensor's"));
  EXPECT_THAT(failure([](Network n) { n.unmarkOutput(*n.getOutput(0)); }), HasSubstr("markOutput"));
  EXPECT_THAT(failure([](Network n) { n.getInput(0)->setDimensions(nv::Dims4(1, 5, 9, 9)); }), HasSubstr("'first'"));
  EXPECT_THAT(failure([](Network n) { n.getInput(0)->setAllowedFormats(1U << 4); }), HasSubstr("kLINEAR"));
}

TEST(NvInferBuilder, PrecisionsOnAllLayersGiveTheEngineOfPins) {
  const Job job(two_convolutions());
  job.config->setFlag(nv::BuilderFlag::kFP16);
  for (const int layer : {0, 2, 5}) job.network->getLayer(layer)->setPrecision(nv::DataType::kFLOAT);
  BuildOptions options = job_options();
  options.precision = Precision::kFp16;
  options.pins = {{"first", Precision::kFp32}};
  EXPECT_TRUE(is_own_engine(job, options));
  job.config->setDefaultDeviceType(nv::DeviceType::kDLA);
  job.config->setFlag(nv::BuilderFlag::kGPU_FALLBACK);
  options.target = "dla:orin";
  EXPECT_TRUE(is_own_engine(job, options));
  job.network->getLayer(0)->resetPrecision();
  EXPECT_FALSE(is_own_engine(job, options));
}

TEST(NvInferBuilder, RangesOnAllTensorsGiveInt8) {
  const Job job(two_convolutions());
  job.config->setFlag(nv::BuilderFlag::kINT8);
  EXPECT_FALSE(job.network->getInput(0)->setDynamicRange(1, -1));
  job.network->getInput(0)->setDynamicRange(-4, 4);
  for (const int layer : {0, 2, 3, 4, 5}) job.network->getLayer(layer)->getOutput(0)->setDynamicRange(-6, 2);
  BuildOptions options = job_options();
  options.precision = Precision::kInt8;
  options.dynamic_ranges = {{"x", 4}, {"a", 6}, {"b", 6}, {"d", 6}, {"y", 6}};
  EXPECT_TRUE(is_own_engine(job, options));
  EXPECT_GT(Engine::deserialize(job.serialized()).report().precision.work_share["int8"], 0);
}

TEST(NvInferDla, FallsBackOnlyIfAllowedAndChecksTheCore) {
  const Job job(two_convolutions());
  job.config->setDefaultDeviceType(nv::DeviceType::kDLA);
  EXPECT_EQ(job.serialized(), "");
  EXPECT_THAT(job.logger.errors, HasSubstr("'Erf_4'"));
  job.config->setFlag(nv::BuilderFlag::kGPU_FALLBACK);
  const PlanReport plan = Engine::deserialize(job.serialized()).report().plans.at(0);
  EXPECT_THAT(plan.stages.at(0).simulated_nodes, ElementsAre("first", "relu", "second"));
  job.config->setDLACore(2);
  EXPECT_EQ(job.serialized(), "");
  EXPECT_THAT(job.logger.errors, HasSubstr("no DLA core 2"));
}

TEST(NvInferDla, FollowsEachLayersDevice) {
  const Job job(two_convolutions());
  const nv::ILayer* second = job.network->getLayer(3);
  EXPECT_TRUE(job.config->canRunOnDLA(second));
  EXPECT_FALSE(job.config->canRunOnDLA(job.network->getLayer(4)));
  job.config->setDeviceType(second, nv::DeviceType::kDLA);
  BuildOptions options = job_options();
  options.target = "dla:orin";
  options.fallback = false;
  options.dla = {.by_default = false, .pins = {{"second", true}}};
  EXPECT_TRUE(is_own_engine(job, options));
  job.network->getInput(0)->setDimensions(nv::Dims4(-1, 8, 16, 16));
  EXPECT_FALSE(job.config->canRunOnDLA(second));
}

struct RecordingAllocator : nv::IOutputAllocator {
  void* reallocateOutput(const char* /*name*/, void* /*memory*/, uint64_t bytes, uint64_t /*align*/) noexcept override {
    return buffer.emplace(Tensor::zeros(DType::kUint8, {static_cast<std::int64_t>(bytes)})).address();
  }
  void notifyShape(const char* /*name*/, const nv::Dims& given) noexcept override { dims = dims_of(given); }

  template <class T>
  std::vector<T> values() {
    const Tensor& bytes = buffer->read();
    std::vector<T> result(bytes.bytes() / sizeof(T));
    std::memcpy(result.data(), bytes.data(), bytes.bytes());
    return result;
  }

  std::optional<ApiBuffer> buffer;
  Dims dims;
};

TEST(NvInferContext, AllocatorsGetFixedAndDataDependentOutputs) {
  const Job job(onnx_model({4}, {{"", "NonZero", {"x"}, "z"}, {"", "Neg", {"x"}, "y"}}, {"z", "y"}));
  const auto engine = job.engine();
  const std::unique_ptr<nv::IExecutionContext> context(engine->createExecutionContext());
  const float values[] = {0, 1, 0, 2};
  ApiBuffer x(Tensor::borrow(DType::kFloat32, {4}, values)), too_small(Tensor::zeros(DType::kInt64, {1}));
  RecordingAllocator indices, negated;
  context->setTensorAddress("x", x.address());
  context->setTensorAddress("z", too_small.address());
  EXPECT_FALSE(context->setOutputAllocator("x", &indices));
  ASSERT_TRUE(context->setOutputAllocator("z", &indices) && context->setOutputAllocator("y", &negated));
  ASSERT_TRUE(context->enqueueV3(nullptr)) << job.logger.errors;
  EXPECT_THAT(indices.dims, ElementsAre(1, 2));
  EXPECT_THAT(indices.values<std::int64_t>(), ElementsAre(1, 3));
  EXPECT_THAT(negated.values<float>(), ElementsAre(0, -1, 0, -2));
  EXPECT_EQ(too_small.read().integer_at(0), 0);
}

TEST(NvInferContext, SaysWhichShapesAreMissing) {
  const Job job(two_convolutions(-1));
  const auto engine = job.engine();
  const std::unique_ptr<nv::IExecutionContext> context(engine->createExecutionContext());
  const char* missing = nullptr;
  ASSERT_EQ(context->inferShapes(1, &missing), 1);
  EXPECT_STREQ(missing, "x");
  ASSERT_TRUE(context->setInputShape("x", nv::Dims4(5, 8, 16, 16)));
  EXPECT_EQ(context->inferShapes(0, nullptr), 0);
  EXPECT_THAT(dims_of(context->getTensorStrides("y")), ElementsAre(8 * 144, 144, 12, 1));
}

}  // namespace
}  // namespace ingot::test
