#include <algorithm>

#include "cuda_engine/gpu_fixture.h"
#include "graph/interpreter.h"
#include "graph/ops/matmul.h"
#include "precision/deviation.h"

namespace ingot {
namespace {

using DeviceBudget = GpuContext;

constexpr std::int64_t kWidth = 64;
constexpr std::uint64_t kMatrixBytes = kWidth * kWidth * 4;

// Two products, 'middle', and two more. With 64 rows, each tensor and each product's weights take kMatrixBytes.
Graph four_products(const Extent& rows = kWidth) {
  Graph graph;
  Value* x = graph.add_input("x", {DType::kFloat32, {rows, kWidth}});
  for (int i = 0; i < 4; ++i) {
    if (i == 2) x = add_named(graph, "middle", Fn::kTanh, {x});
    x = add_named(graph, formatted("product{}", i), MatMul{}, {x, graph.add_constant(patterned({kWidth, kWidth}, i))});
  }
  graph.add_output("y", x);
  return graph;
}

Graph one_product() {
  Graph graph;
  Value* x = graph.add_input("x", {DType::kFloat32, {kWidth, kWidth}});
  graph.add_output("y", add_named(graph, "product", MatMul{}, {x, graph.add_constant(patterned({kWidth, kWidth}))}));
  return graph;
}

auto times_said(const Warnings& warnings, const std::string& words) {
  return std::ranges::count_if(warnings.lines,
                               [&](const std::string& line) { return line.find(words) != std::string::npos; });
}

Engine in_two_gpu_stages(const Graph& graph, std::uint64_t budget_bytes) {
  BuildOptions options = gpu_options();
  options.device_memory_bytes = budget_bytes;
  return build_graph(graph, options, {{std::make_shared<GpuWithout>("middle"), make_cpu_target()}});
}

TEST_F(DeviceBudget, NamesWeightsAndTensorsBeyondIt) {
  const Engine engine = build_graph(dense_layer(), gpu_options());
  EXPECT_TRUE(fails([&] { Context(engine, {.device_memory_bytes = 100}); }, ErrorCode::kOutOfMemory,
                    {"weights take", "the budget is 100 bytes"}));
  Context context(build_graph(four_products(), gpu_options()), {.device_memory_bytes = 4 * kMatrixBytes + 100});
  const NamedTensors inputs{{"x", patterned({kWidth, kWidth})}};
  EXPECT_TRUE(
      fails([&] { context.run(inputs); }, ErrorCode::kOutOfMemory, {"input 'x'", "[64, 64]", "leaves 100 bytes"}));
}

// Four weights, an arena of one tensor for each stage, and a tensor on each side of 'middle'.
TEST_F(DeviceBudget, ABuildSumsAllStages) {
  EXPECT_TRUE(fails([&] { in_two_gpu_stages(four_products(), 8 * kMatrixBytes - 1); }, ErrorCode::kOutOfMemory,
                    {"at least 128.0 KiB", "64.0 KiB for its weights", "tensor 'product0'"}));
  EXPECT_NO_THROW(in_two_gpu_stages(four_products(), 8 * kMatrixBytes));
}

TEST_F(DeviceBudget, AContextSumsAllStagesAndItsCopiesOfHostBuffers) {
  const Engine engine = in_two_gpu_stages(four_products(), 0);
  const Tensor x = patterned({kWidth, kWidth});
  Context cramped(engine, {.device_memory_bytes = 10 * kMatrixBytes - 1});
  EXPECT_TRUE(fails([&] { cramped.run({{"x", x}}); }, ErrorCode::kOutOfMemory, {"GPU memory"}));
  const Tensor y = Context(engine, {.device_memory_bytes = 10 * kMatrixBytes}).run({{"x", x}}).at("y");
  EXPECT_LT(deviation(y, interpret(four_products(), {x}).front()), 1e-4);
}

TEST_F(DeviceBudget, TypicalShapesBeyondItAreAWarning) {
  in_two_gpu_stages(four_products(Extent::of({"rows", 1, kWidth, kWidth})), 6 * kMatrixBytes);
  EXPECT_EQ(times_said(warnings, "typical shapes need 128.0 KiB"), 1);
}

TEST_F(DeviceBudget, CopiesOfHostBuffersBeyondItAreAWarning) {
  in_two_gpu_stages(four_products(), 10 * kMatrixBytes);
  EXPECT_EQ(times_said(warnings, "host buffers"), 0);
  in_two_gpu_stages(four_products(), 10 * kMatrixBytes - 1);
  EXPECT_EQ(times_said(warnings, "with copies of host buffers they need 160.0 KiB"), 1);
}

TEST_F(DeviceBudget, SamplesBeyondItAreCheckedInASimulation) {
  const auto check = [](std::uint64_t budget_bytes) {
    BuildOptions options = gpu_options();
    options.precision = Precision::kFp16;
    options.device_memory_bytes = budget_bytes;
    return build_graph(one_product(), options).report().precision;
  };
  EXPECT_FALSE(check(16 * kMatrixBytes).simulated);
  const PrecisionReport report = check(2 * kMatrixBytes);
  EXPECT_TRUE(report.simulated && report.errors.at(0).error > 0 && report.errors[0].error <= report.tolerance);
  EXPECT_EQ(times_said(warnings, "checked in a simulation"), 1);
  EXPECT_TRUE(fails([&] { check(100); }, ErrorCode::kOutOfMemory, {"needs at least"}));
}

TEST_F(DeviceBudget, MemoryHeldForEarlierShapesGivesWay) {
  Graph graph;
  for (const std::string name : {"a", "b"}) {
    Value* x = graph.add_input(name, {DType::kFloat32, {Extent::of({name, 1, 1, 1024})}});
    graph.add_output("exp " + name, add_named(graph, "exp " + name, Fn::kExp, {x}));
  }
  Context context(build_graph(graph, gpu_options()), {.device_memory_bytes = 9000});
  context.run({{"a", patterned({1024})}, {"b", patterned({1})}});
  const NamedTensors outputs = context.run({{"a", floats({1}, {0})}, {"b", patterned({1024})}});
  EXPECT_EQ(elements(outputs.at("exp a")), std::vector<float>{1});
}

TEST_F(DeviceBudget, TheFp32AnswersComeFromTheHostIfOnlyNarrowWeightsFit) {
  BuildOptions options = gpu_options();
  options.precision = Precision::kFp16;
  options.device_memory_bytes = 3 * kMatrixBytes;
  const PrecisionReport report = build_graph(four_products(2), options).report().precision;
  EXPECT_TRUE(report.errors.at(0).error > 0 && report.errors[0].error <= report.tolerance);
}

TEST_F(DeviceBudget, TacticsAreNotTimedBeyondIt) {
  const auto is_measured = [](std::uint64_t budget_bytes) {
    BuildOptions options = gpu_options();
    options.optimization_level = 1;
    options.device_memory_bytes = budget_bytes;
    return build_graph(one_product(), options).report().plans.at(0).stages.at(0).layers.at(0).tactics.at(0).measured;
  };
  EXPECT_TRUE(is_measured(16 * kMatrixBytes));
  EXPECT_FALSE(is_measured(3 * kMatrixBytes));  // A trial also holds the input and the result twice.
}

TEST(CrowdedGpu, TuningSurvivesTheFailureOfAnyAllocation) {
  if (const auto refusal = emulation::emulation_refusal()) GTEST_SKIP() << *refusal;
  BuildOptions options = gpu_options();
  options.optimization_level = 1;
  options.fallback = false;
  for (int failing = 0;; ++failing) {
    const emulation::EmulatedGpu gpu({.architecture = 86, .failing_allocation = failing});
    const Engine engine = build_graph(one_product(), options);
    if (emulation::driver_counts().allocations <= failing) {
      EXPECT_GT(failing, 4);
      return;
    }
    const Tensor x = patterned({kWidth, kWidth});
    EXPECT_LT(deviation(Context(engine).run({{"x", x}}).at("y"), interpret(one_product(), {x}).front()), 1e-4);
  }
}

}  // namespace
}  // namespace ingot
