// Engines and contexts on this machine's GPU, or else on the emulated one.

#include "cuda_engine/gpu_fixture.h"
#include "graph/interpreter.h"
#include "graph/ops/check_indices.h"
#include "graph/ops/dynamic.h"
#include "graph/ops/movement.h"
#include "runtime/cuda/device.h"
#include "runtime/cuda/driver.h"

namespace ingot {
namespace {

void expect_dense_answer(const Tensor& y, const Tensor& x) {
  const std::vector<float> expected = elements(interpret(dense_layer(), {x}).front());
  const std::vector<float> found = elements(y);
  ASSERT_EQ(found.size(), expected.size());
  for (std::size_t i = 0; i < found.size(); ++i) EXPECT_NEAR(found[i], expected[i], 1e-5) << i;
}

// Runs on GPU buffers that start `offset` bytes into their allocations.
void expect_right_on_device_buffers(Context& context, int batch, std::size_t offset) {
  const Stream stream;
  const Tensor x = patterned({batch, 4}, batch);
  Tensor y(DType::kFloat32, {batch, 3});
  const DeviceBuffer input(x.bytes() + offset), output(y.bytes() + offset);
  char* const input_start = static_cast<char*>(input.data()) + offset;
  char* const output_start = static_cast<char*>(output.data()) + offset;
  copy_to_device(input_start, x.data(), x.bytes(), stream.handle());
  context.set_input_shape("x", x.dims());
  context.bind_input("x", input_start, Memory::kDevice);
  context.bind_output("y", output_start, Memory::kDevice);
  context.enqueue(stream.handle());
  copy_to_host(y.data(), output_start, y.bytes(), stream.handle());
  stream.synchronize();
  expect_dense_answer(y, x);
}

TEST_F(GpuContext, TakesHostAndDeviceBuffersAlignedOrNot) {
  Context context(Engine::deserialize(build_graph(dense_layer(), gpu_options()).serialize()));
  EXPECT_EQ(context.preferred_memory(), Memory::kDevice);
  expect_dense_answer(context.run({{"x", patterned({5, 4})}}).at("y"), patterned({5, 4}));
  expect_right_on_device_buffers(context, 3, 0);
  expect_right_on_device_buffers(context, 8, 4);
}

TEST_F(GpuContext, CopiesBetweenStagesWhicheverNodeMoves) {
  for (const char* origin : {"product", "bias", "relu"}) {
    SCOPED_TRACE(origin);
    const TargetChain chain{std::make_shared<GpuWithout>(origin), make_cpu_target(), make_reference_target()};
    Context context(build_graph(dense_layer(), gpu_options(), {chain}));
    ASSERT_EQ(context.engine().prepare().moved.size(), 1);
    expect_dense_answer(context.run({{"x", patterned({5, 4})}}).at("y"), patterned({5, 4}));
    expect_right_on_device_buffers(context, 3, 0);
    expect_right_on_device_buffers(context, 8, 4);
  }
}

TEST_F(GpuContext, AnEngineForTheCpuTakesDeviceBuffers) {
  Context context(build_graph(dense_layer(), {.target = "cpu"}));
  expect_right_on_device_buffers(context, 3, 0);
  expect_right_on_device_buffers(context, 3, 4);
}

TEST_F(GpuContext, ASizeThatTheHostFindsGoesBackToTheGpu) {
  Graph graph;
  Value* x = graph.add_input("x", {DType::kFloat32, {4}});
  Value* mask = add_named(graph, "less", Fn::kLess, {x, graph.add_constant(floats({}, {0}))});
  graph.add_output("y", add_named(graph, "negate", Fn::kNeg, {add_named(graph, "search", NonZero{}, {mask})}));
  Context context(build_graph(graph, gpu_options()));
  EXPECT_EQ(context.engine().prepare().stages.back().device, "cuda");
  EXPECT_EQ(elements(context.run({{"x", floats({4}, {1, -1, 1, -1})}}).at("y")), (std::vector<float>{-1, -3}));
  EXPECT_EQ(context.run({{"x", floats({4}, {1, 1, 1, 1})}}).at("y").dims(), (Dims{1, 0}));
  EXPECT_EQ(elements(context.run({{"x", floats({4}, {1, 1, -1, 1})}}).at("y")), std::vector<float>{-2});
}

TEST_F(GpuContext, RefusesPointersThatTheDriverKnowsAreWrong) {
  Context context(build_graph(dense_layer(), gpu_options()));
  const auto enqueue = [&] { context.enqueue(); };
  const Tensor x = patterned({8, 4});
  const DeviceBuffer small(64), output(96);
  context.set_input_shape("x", x.dims());
  context.bind_output("y", output.data(), Memory::kDevice);
  context.bind_input("x", x.data(), Memory::kDevice);
  EXPECT_TRUE(fails(enqueue, ErrorCode::kInvalidArgument, {"input 'x'", "is host memory"}));
  context.bind_input("x", small.data(), Memory::kHost);
  EXPECT_TRUE(fails(enqueue, ErrorCode::kInvalidArgument, {"input 'x'", "is GPU memory"}));
  context.bind_input("x", small.data(), Memory::kDevice);
  EXPECT_TRUE(fails(enqueue, ErrorCode::kInvalidArgument, {"128 bytes", "allocation has 64"}));
}

// The emulated GPU does work as it is enqueued. This stands for work that is done only once a stream is waited for.
void at_next_wait(std::function<void()> work) {
  static std::function<void()> pending;
  pending = std::move(work);
  cuda::DriverApi api = cuda::driver();
  api.cuStreamSynchronize = [](void* /*stream*/) -> int {
    if (pending) std::exchange(pending, nullptr)();
    return cuda::kSuccess;
  };
  cuda::replace_driver(&api);
}

TEST_F(GpuContext, JudgesPinnedIndicesAsTheStreamLeavesThem) {
  if (!emulated) GTEST_SKIP() << "it needs the emulated driver";
  Graph graph;
  Value* ids =
      add_named(graph, "check", CheckIndices{{3}, "the table"}, {graph.add_input("ids", {DType::kInt64, {1}})});
  graph.add_output("y", add_named(graph, "look up", Gather{0}, {graph.add_constant(floats({3}, {5, 6, 7})), ids}));
  Context context(build_graph(graph, gpu_options()));
  const Stream stream;
  const std::shared_ptr<void> pinned = allocate_pinned(sizeof(std::int64_t));
  std::int64_t& id = *static_cast<std::int64_t*>(pinned.get());
  float y = 0;
  context.bind_input("ids", &id, Memory::kHost);
  context.bind_output("y", &y, Memory::kHost);

  id = 99;
  at_next_wait([&] { id = 2; });
  context.enqueue(stream.handle());
  EXPECT_EQ(y, 7);

  id = 99;
  at_next_wait([&] { id = 42; });
  EXPECT_TRUE(fails([&] { context.enqueue(stream.handle()); }, ErrorCode::kInvalidArgument, {"input 'ids'", "42"}));
}

TEST_F(GpuContext, ProfilesAndTimesInGroupsOfTen) {
  Context context(build_graph(dense_layer(), gpu_options()));
  const NamedTensors inputs{{"x", patterned({2, 4})}};
  EXPECT_GT(context.profile(inputs, 1).at(0).microseconds, 0);
  const emulation::DriverCounts before = emulation::driver_counts();
  const BenchmarkResult result = context.benchmark(inputs, {.groups = 2, .warm_up_seconds = 0});
  EXPECT_EQ(result.group_size, 10);
  EXPECT_GT(result.median_ms, 0);
  if (!emulated) return;
  EXPECT_EQ(emulation::driver_counts().allocations - before.allocations, 2);  // The input and the output.
  EXPECT_LE(emulation::driver_counts().instantiations - before.instantiations, 1);
}

TEST_F(GpuContext, TakesThePlanForThisGpuOrPlansAgain) {
  const int architecture = cuda::require_device().architecture;
  const std::string own = formatted("cuda:sm_{}", architecture);
  const std::string other = architecture == 75 ? "cuda:sm_86" : "cuda:sm_75";
  EXPECT_EQ(build_graph(dense_layer(), gpu_options("cpu," + other + "," + own)).prepare().target, own);
  EXPECT_TRUE(warnings.lines.empty());

  Context context(build_graph(dense_layer(), gpu_options(other)));
  EXPECT_EQ(context.engine().prepare().target, own);
  EXPECT_EQ(warnings.lines.size(), 1);
  expect_right_on_device_buffers(context, 3, 0);
}

TEST_F(GpuContext, TheSameTimingCacheGivesTheSameEngine) {
  const ScratchFolder folder;
  BuildOptions options = gpu_options();
  options.optimization_level = 1;
  options.timing_cache = folder / "timings";
  const std::string first = build_graph(dense_layer(), options).serialize();
  EXPECT_EQ(folder.names(), std::vector<std::string>{"timings"});
  EXPECT_TRUE(build_graph(dense_layer(), options).serialize() == first);
}

TEST(Threads, AgreeOnTheGpu) {
  if (!cuda::find_device()) GTEST_SKIP() << "there is no GPU";
  expect_threads_agree_and_do_not_grow(gpu_options());
}

}  // namespace
}  // namespace ingot
