#include <dlfcn.h>

#include <numeric>
#include <thread>

#include "cuda_runtime/rig.h"
#include "runtime/cuda/driver.h"

namespace ingot::cuda {
namespace {

using emulation::driver_counts;
using Words = std::vector<std::uint32_t>;

// It lets its dependents start at once and then takes its time, so that one that does not wait reads stale words.
constexpr const char* kMixSource = R"(
struct Args { const u32* a; const u32* b; u32* out; i64 count; i64 rounds; };
INGOT_KERNEL(test, 64, 1) {
  release_dependents();
  wait_for_inputs();
  const int i = block_x() * 64 + thread_index();
  if (i >= args.count) return;
  u32 x = args.a[i];
  for (int round = 0; round < args.rounds; ++round) x = (x ^ (x >> 7)) * 2654435761U + 1;
  args.out[i] = x + args.b[args.count - 1 - i];
})";

Words random_words(std::int64_t count, Dice& dice) {
  Words words(count);
  for (std::uint32_t& word : words) word = dice.below(1 << 30);
  return words;
}

constexpr int kMostWords = 300;

/// Launches of the kernel above on `n` words. Buffer 0 is the input, 1 a weight, and launch i writes buffer i + 2.
struct Network {
  struct Mix {
    int a, b, rounds;
  };
  std::vector<Mix> mixes;

  Plan plan(const Kernel& kernel) const {
    const Extent n = Extent::of({"n", 0, 100, kMostWords});
    Tensor weight(DType::kUint32, {kMostWords});
    std::iota(weight.as<std::uint32_t>().begin(), weight.as<std::uint32_t>().end(), 7);
    Plan plan{require_device().architecture, {kernel}};
    plan.buffers.push_back({Buffer::Kind::kInput, "x", {n}, DType::kUint32, 4 * n});
    plan.buffers.push_back(
        {Buffer::Kind::kWeight, "w", {}, DType::kUint32, 4 * kMostWords, 0, {{weight, {kMostWords}, {1}, {1}}}});
    for (const Mix& mix : mixes) {
      const int layer = plan.layer_count++;
      plan.buffers.push_back({Buffer::Kind::kArena, formatted("t{}", layer), {n}, DType::kUint32, 4 * n});
      plan.launches.push_back({.layer = layer,
                               .grid = {ceil_div(n, 64), 1, 1},
                               .threads = 64,
                               .pointers = {{mix.a}, {mix.b}, {layer + 2, 0, true}},
                               .extents = {n, mix.rounds}});
    }
    plan.buffers.back().kind = Buffer::Kind::kOutput;
    return plan;
  }

  std::string expected(const Words& input) const {
    std::vector<Words> buffers{input, Words(kMostWords)};
    std::iota(buffers[1].begin(), buffers[1].end(), 7);
    for (const Mix& mix : mixes) {
      Words out(input.size());
      for (std::size_t i = 0; i < out.size(); ++i) {
        std::uint32_t x = buffers[mix.a][i];
        for (int round = 0; round < mix.rounds; ++round) x = (x ^ (x >> 7)) * 2654435761U + 1;
        out[i] = x + buffers[mix.b][out.size() - 1 - i];
      }
      buffers.push_back(out);
    }
    return bytes_of(buffers.back());
  }
};

/// Every launch reaches the output, by paths of very different speeds.
Network random_network(Dice& dice, int longest_rounds) {
  Network network;
  const auto add = [&](int a, int b) {
    network.mixes.push_back({a, b, dice.below(3) == 0 ? longest_rounds : 1});
    return static_cast<int>(network.mixes.size()) + 1;
  };
  std::vector<int> unread{0};
  for (int known = 2; known < 32; ++known) {
    const int a = known - 1 - dice.below(std::min(known, 6));
    const int b = dice.below(2) == 0 ? 1 : known - 1 - dice.below(std::min(known, 6));
    std::erase_if(unread, [&](int buffer) { return buffer == a || buffer == b; });
    unread.push_back(add(a, b));
  }
  std::accumulate(unread.begin() + 1, unread.end(), unread.front(), add);
  return network;
}

const Network kDiamond{{{0, 1, 1}, {2, 1, 2}, {2, 1, 3}, {3, 4, 1}}};

/// Buffers and bindings for one call.
struct Call {
  Call(std::int64_t count, Dice& dice)
      : words(random_words(count, dice)),
        input(upload(bytes_of(words))),
        output(upload(std::string(4 * count, '\xee'))),
        bindings{{"n", count}},
        input_pointer(input.data()),
        output_pointer(output.data()) {}

  Invocation invocation(void* stream = nullptr) {
    return {.bindings = &bindings, .inputs = {&input_pointer, 1}, .outputs = {&output_pointer, 1}, .stream = stream};
  }
  bool is_right_after(Executor& executor, const Network& network) {
    fill(output.data(), 0xee, output.bytes(), nullptr);
    executor.run(invocation());
    return download(output) == network.expected(words);
  }

  Words words;
  DeviceMemory input, output;
  Bindings bindings;
  const void* input_pointer;
  void* output_pointer;
};

class Executors : public GpuTest {
 protected:
  std::unique_ptr<LoadedStage> load(const Network& network) const {
    return load_stage(network.plan(kernel(kMixSource)));
  }
  Dice dice_;
};

TEST_P(Executors, RunRandomGraphsWithAndWithoutOverlapAndRoom) {
  for (int trial = 0; trial < 6; ++trial) {
    const Network network = random_network(dice_, emulated() ? 2 : 5000);
    const auto stage = load(network);
    std::uint64_t roomy_bytes = 0;
    for (const bool dependent_launch : {true, false}) {
      const auto executor = stage->make_executor({.dependent_launch = dependent_launch});
      for (int run = 0; run < 2; ++run) EXPECT_TRUE(Call(70, dice_).is_right_after(*executor, network));
      roomy_bytes = executor->arena_bytes();
    }
    const auto cramped = stage->make_executor({.device_memory_bytes = 1280 + roomy_bytes - 1});
    EXPECT_TRUE(Call(70, dice_).is_right_after(*cramped, network));
    EXPECT_LT(cramped->arena_bytes(), roomy_bytes);
  }
}

TEST_P(Executors, FollowShapesAndPointers) {
  const auto stage = load(kDiamond);
  const auto executor = stage->make_executor({});
  std::vector<Call> calls;
  for (const int count : {1, 65, 0, 65, 65, 65, 65, 65, kMostWords}) calls.emplace_back(count, dice_);
  for (int count = 2; count < 40; ++count) calls.emplace_back(count, dice_);
  for (int round = 0; round < 2; ++round) {
    for (Call& call : calls) EXPECT_TRUE(call.is_right_after(*executor, kDiamond)) << call.words.size();
  }
}

TEST_P(Executors, KeepLaunchesInFlightOnTheirOwnPointers) {
  const Network slow{{{0, 1, emulated() ? 1 : 20000}, {2, 1, 1}}};
  const auto stage = load(slow);
  const auto executor = stage->make_executor({});
  const Stream stream;
  std::vector<Call> calls;
  for (int i = 0; i < 10; ++i) calls.emplace_back(20, dice_);
  for (Call& call : calls) executor->run(call.invocation(stream.handle()));
  stream.synchronize();
  for (const Call& call : calls) EXPECT_EQ(download(call.output), slow.expected(call.words));
}

TEST_P(Executors, ShareAStageAmongThreads) {
  const auto stage = load(kDiamond);
  std::vector<std::jthread> threads;
  for (int seed = 0; seed < 3; ++seed) {
    threads.emplace_back([&, seed] {
      Dice dice(seed);
      const auto executor = stage->make_executor({});
      for (int count = 90; count < 95; ++count) EXPECT_TRUE(Call(count, dice).is_right_after(*executor, kDiamond));
    });
  }
}

TEST_P(Executors, JoinTheCallersCapture) {
  auto* begin_capture = emulation::begin_capture;
  auto* end_capture = emulation::end_capture;
  if (!emulated()) {
    void* library = dlopen("libcuda.so.1", RTLD_NOW);
    begin_capture = reinterpret_cast<decltype(begin_capture)>(dlsym(library, "cuStreamBeginCapture_v2"));
    end_capture = reinterpret_cast<decltype(end_capture)>(dlsym(library, "cuStreamEndCapture"));
  }
  const auto stage = load(kDiamond);
  const auto executor = stage->make_executor({});
  const Stream stream;
  Call call(100, dice_);
  const Call fresh(100, dice_);
  ASSERT_EQ(begin_capture(stream.handle(), 0), kSuccess);
  copy(call.input.data(), fresh.input.data(), 400, stream.handle());
  executor->run(call.invocation(stream.handle()));
  copy(fresh.output.data(), call.output.data(), 400, stream.handle());
  void* graph = nullptr;
  ASSERT_EQ(end_capture(stream.handle(), &graph), kSuccess);
  EXPECT_EQ(download(call.output), std::string(400, '\xee'));

  // The captured graph must outlast a change of arena.
  EXPECT_TRUE(Call(kMostWords, dice_).is_right_after(*executor, kDiamond));
  const Driver& gpu = driver();
  void* executable = nullptr;
  ASSERT_EQ(gpu.cuGraphInstantiateWithFlags(&executable, graph, 0), kSuccess);
  EXPECT_EQ(gpu.cuGraphLaunch(executable, stream.handle()), kSuccess);
  stream.synchronize();
  EXPECT_EQ(download(fresh.output), kDiamond.expected(fresh.words));
  gpu.cuGraphExecDestroy(executable);
  gpu.cuGraphDestroy(graph);
}

TEST_P(Executors, GiveCountersThatStartAtZero) {
  const Kernel last_block = kernel(R"(
    struct Args { int* counter; int* out; };
    INGOT_KERNEL(test, 32, 1) {
      wait_for_inputs();
      if (thread_index() != 0 || atomic_add(args.counter, 1) != grid_x() - 1) return;
      *args.counter = 0;
      *args.out += 1;
    })");
  const auto stage =
      load_stage({architecture(),
                  {last_block},
                  {{.kind = Buffer::Kind::kCounters, .bytes = 4}, {.kind = Buffer::Kind::kOutput, .bytes = 4}},
                  {{.grid = {9, 1, 1}, .threads = 32, .pointers = {{0, 0, true}, {1, 0, true}}}},
                  1});
  const auto executor = stage->make_executor({});
  const DeviceMemory out = upload(bytes_of<int>({0}));
  void* const pointer = out.data();
  for (int run = 0; run < 3; ++run) executor->run({.outputs = {&pointer, 1}});
  EXPECT_EQ(download(out), bytes_of<int>({3}));
}

TEST_P(Executors, NameWhatDoesNotFitAndCarryOn) {
  const auto stage = load(kDiamond);
  const auto executor = stage->make_executor({.device_memory_bytes = 2048});
  EXPECT_TRUE(fails_with([&] { executor->run(Call(kMostWords, dice_).invocation()); }, ErrorCode::kOutOfMemory,
                         {"'t0'", "[300]", "1200 bytes"}));
  EXPECT_TRUE(Call(8, dice_).is_right_after(*executor, kDiamond));

  const auto unlimited = stage->make_executor({});
  Call huge(8, dice_);
  huge.bindings["n"] = std::int64_t{1} << 36;
  EXPECT_TRUE(fails_with([&] { unlimited->run(huge.invocation()); }, ErrorCode::kOutOfMemory, {"'t0'", "GPU memory"}));
  EXPECT_TRUE(Call(8, dice_).is_right_after(*unlimited, kDiamond));
}

TEST_P(Executors, RefuseMisalignedPointersAndUnsoundPlans) {
  const Plan plan = kDiamond.plan(kernel(kMixSource));
  Call call(8, dice_);
  call.input_pointer = static_cast<char*>(call.input.data()) + 4;
  EXPECT_TRUE(fails_with([&] { load_stage(plan)->make_executor({})->run(call.invocation()); },
                         ErrorCode::kInvalidArgument, {"input 'x'", "16 bytes"}));
  const auto refused = [&](const std::function<void(Plan&)>& damage, ErrorCode code, const char* word) {
    Plan damaged = plan;
    damage(damaged);
    return fails_with([&] { load_stage(damaged); }, code, {word});
  };
  EXPECT_TRUE(refused([](Plan& p) { p.architecture = 61; }, ErrorCode::kDevice, "sm_61"));
  EXPECT_TRUE(refused([](Plan& p) { p.kernels[0].entry = "other"; }, ErrorCode::kDevice, "'other'"));
  EXPECT_TRUE(refused([](Plan& p) { p.launches[0].pointers[0].buffer = 99; }, ErrorCode::kInvalidEngine, "buffer"));
  EXPECT_TRUE(refused([](Plan& p) { p.launches[0].shared_bytes = 1 << 20; }, ErrorCode::kDevice, "shared memory"));
  if (require_device().driver_version < 12040) return;
  EXPECT_TRUE(refused([](Plan& p) { p.launches[0].extents.pop_back(); }, ErrorCode::kInvalidEngine, "takes 40 bytes"));
}

TEST_P(Executors, ProfileEachLayerAndLeaveTheOutputRight) {
  for (const int microseconds : {2, 500}) {
    if (emulated()) emulate({.architecture = GetParam(), .microseconds_per_kernel = 1.0 * microseconds});
    const Network chain{{{0, 1, 1}, {2, 1, 1}, {3, 1, 1}, {4, 1, 1}}};
    Plan plan = chain.plan(kernel(kMixSource));
    plan.launches[2].layer = 1;
    const auto stage = load_stage(plan);
    const auto executor = stage->make_executor({});
    Call call(8, dice_);
    const std::vector<double> times = executor->profile(call.invocation());
    EXPECT_EQ(download(call.output), chain.expected(call.words));
    ASSERT_EQ(times.size(), 4);
    EXPECT_EQ(times[2], 0);
    EXPECT_GT(times[0], 0);
    if (!emulated()) continue;
    EXPECT_NEAR(times[0], microseconds, 1e-3);
    EXPECT_NEAR(times[1], 2 * microseconds, 1e-3);
    EXPECT_NEAR(times[3], microseconds, 1e-3);
  }
}

TEST_P(Executors, DescribePointers) {
  const DeviceMemory device(1000);
  const PinnedMemory pinned(64);
  const PointerInfo inside = describe_pointer(static_cast<char*>(device.data()) + 100);
  EXPECT_EQ(inside.kind, PointerInfo::Kind::kDevice);
  EXPECT_EQ(inside.bytes_left, 900);
  EXPECT_EQ(describe_pointer(pinned.data()).kind, PointerInfo::Kind::kPinned);
  EXPECT_EQ(describe_pointer(&inside).kind, PointerInfo::Kind::kPageable);
}

INSTANTIATE_TEST_SUITE_P(On, Executors, testing::Values(90, kRealGpu), GpuTest::name_of);

class DriverCalls : public Executors {};

TEST_P(DriverCalls, RepeatWithOneLaunchAndUpdateOnlyWhatMoved) {
  const auto stage = load(kDiamond);
  const auto executor = stage->make_executor({});
  std::vector<Call> calls;
  for (int i = 0; i < 5; ++i) calls.emplace_back(50, dice_);
  executor->run(calls[0].invocation());
  const emulation::DriverCounts first = driver_counts();
  EXPECT_EQ(first.programmatic_edges, 4);
  executor->run(calls[0].invocation());
  EXPECT_EQ(driver_counts().graph_launches, first.graph_launches + 1);
  EXPECT_EQ(driver_counts().instantiations, 1);
  for (Call& call : calls) executor->run(call.invocation());
  EXPECT_EQ(driver_counts().allocations, first.allocations);
  EXPECT_EQ(driver_counts().instantiations, 4);
  EXPECT_EQ(driver_counts().node_updates, 2);
}

TEST_P(DriverCalls, UsePlainEdgesOnAnOlderDriver) {
  emulate({.driver_version = 12020});
  EXPECT_TRUE(Call(50, dice_).is_right_after(*load(kDiamond)->make_executor({}), kDiamond));
  EXPECT_EQ(driver_counts().programmatic_edges, 0);
  EXPECT_EQ(driver_counts().plain_edges, 4);
}

INSTANTIATE_TEST_SUITE_P(On, DriverCalls, testing::Values(90), GpuTest::name_of);

}  // namespace
}  // namespace ingot::cuda
