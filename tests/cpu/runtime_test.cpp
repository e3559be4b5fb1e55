#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <cstdlib>
#include <ctime>
#include <thread>

#include "base/parallel.h"
#include "cpu/model.h"
#include "graph/ops/matmul.h"
#include "graph/ops/reduce.h"
#include "runtime/cpu/kernels.h"
#include "runtime/cpu/stage.h"
#include "runtime/cpu/thread_pool.h"

namespace ingot::cpu {
namespace {

template <class Action>
std::string failure_of(const Action& action) {
  try {
    action();
  } catch (const Error& failure) {
    return failure.what();
  }
  return "no failure";
}

TEST(CpuThreadPool, RunsEachTaskOnceInLoopAfterLoop) {
  const ThreadPool::Lease pool = ThreadPool::lease(4);
  for (int loop = 0; loop < 3000; ++loop) {
    std::vector<std::atomic<int>> runs(loop % 23);
    const auto count = [](const void* context, std::int64_t index, int /*thread*/) {
      ++static_cast<std::atomic<int>*>(const_cast<void*>(context))[index];
    };
    pool->run(std::ssize(runs), count, runs.data());
    for (const std::atomic<int>& each : runs) ASSERT_EQ(each, 1);
  }
}

TEST(CpuThreadPool, IsSharedOnlyInTurns) {
  ThreadPool::Lease first = ThreadPool::lease(2);
  const ThreadPool::Lease second = ThreadPool::lease(2);
  const ThreadPool* address = first.get();
  EXPECT_NE(address, second.get());
  first.reset();
  EXPECT_EQ(ThreadPool::lease(2).get(), address);
}

using CpuRuntime = CpuModel;

TEST(CpuThreadPool, FallsAsleepWhenIdle) {
  const ThreadPool::Lease pool = ThreadPool::lease(3);
  const auto nothing = [](const void* /*context*/, std::int64_t /*index*/, int /*thread*/) {};
  pool->run(64, nothing, nullptr);
  const auto stays_idle = [] {
    const std::clock_t before = std::clock();
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    return std::clock() - before < CLOCKS_PER_SEC / 500;
  };
  int tries = 50;
  while (tries > 0 && !stays_idle()) --tries;
  EXPECT_GT(tries, 0);
}

TEST(CpuThreadPool, TheDefaultSizeFollowsTheAffinity) {
  std::thread([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    EXPECT_EQ(available_threads(), 1);
  }).join();
}

TEST_F(CpuRuntime, FlushesDenormalsAndRestoresTheCallersMode) {
  compile({b.apply(Fn::kMul, {input({100000}), b.scalar(1e-30)})});
  Tensor tiny(DType::kFloat32, {100000});
  std::ranges::fill(tiny.as<float>(), 1e-10F);
  std::fesetround(FE_UPWARD);
  const Tensor result = run_once(stage, tiny, 2);
  const int rounding = std::fegetround();
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(rounding, FE_UPWARD);
  EXPECT_EQ(std::ranges::count(result.as<float>(), 0.F), 100000);
  const volatile float small = 1e-30F;
  EXPECT_GT(small * 1e-10F, 0);
}

TEST_F(CpuRuntime, NamesTheTensorThatDoesNotFit) {
  const Extent n = Extent::of({"n", 1, 8, 1 << 24});
  Value* x = input({n, 2});
  Value* scores = b.add(MatMul{true}, {x, x});
  scores->name = "scores";
  const Values outputs{b.add(Reduce{Reduce::Kind::kMax, {0, 1}}, {scores})};
  compile(outputs);
  const auto loaded = load_stage(stage.plan);
  const auto executor = loaded->make_executor({.threads = 1});
  Tensor data = Tensor::zeros(DType::kFloat32, {8, 2});
  float result = -1;
  const void* from = data.data();
  void* to = &result;
  Bindings bindings{{"n", 1 << 22}};
  const std::string message = failure_of([&] { executor->run({&bindings, {&from, 1}, {&to, 1}}); });
  EXPECT_NE(message.find("'scores'"), std::string::npos) << message;

  bindings["n"] = 8;
  executor->run({&bindings, {&from, 1}, {&to, 1}});
  EXPECT_EQ(result, 0);
  EXPECT_LT(executor->arena_bytes(), 1U << 20);
}

TEST(CpuKernels, AnUnknownInstructionSetIsRefusedWithTheRealOnes) {
  const char* before = std::getenv("INGOT_CPU_ISA");
  const std::string saved = before != nullptr ? before : "";
  setenv("INGOT_CPU_ISA", "mmx", 1);
  const std::string message = failure_of([] { chosen_kernels(); });
  setenv("INGOT_CPU_ISA", saved.c_str(), 1);
  EXPECT_NE(message.find(supported_kernels().back().name), std::string::npos) << message;
}

}  // namespace
}  // namespace ingot::cpu
