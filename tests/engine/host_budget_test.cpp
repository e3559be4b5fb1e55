#include "base/host_budget.h"

#include <atomic>
#include <thread>

#include "base/file.h"
#include "base/host_memory.h"
#include "base/parallel.h"
#include "engine/support.h"

namespace ingot {
namespace {

constexpr std::int64_t kMebibyte = 1 << 20;

std::uint64_t budget_with_room(std::uint64_t bytes) {
  release_free_memory();
  return resident_bytes() + HostBudget::kMarginBytes + bytes;
}

TEST(HostBudget, CountsTensorsThatNothingHasWrittenYet) {
  HostBudget budget(budget_with_room(50 * kMebibyte));
  const HostBudgetScope scope(&budget);
  std::vector<Tensor> tensors;
  const auto take = [&] { tensors.emplace_back(DType::kUint8, Dims{20 * kMebibyte}); };
  take();
  take();
  EXPECT_TRUE(fails(take, ErrorCode::kOutOfMemory, {"needs 20.0 MiB", "for a tensor", "allow more than"}));
  tensors.clear();
  take();
}

TEST(HostBudget, BindsJobsButNotOtherThreads) {
  HostBudget budget(budget_with_room(10 * kMebibyte));
  const HostBudgetScope scope(&budget);
  const auto claim = [] { const HostClaim large(100 * kMebibyte, "the test"); };
  std::thread([&] { EXPECT_NO_THROW(claim()); }).join();
  run_jobs(8, 4, [&](std::size_t) { EXPECT_THROW(claim(), OverHostBudget); });
}

TEST(HostBudget, JobsThatDoNotFitTogetherTakeTurns) {
  HostBudget budget(budget_with_room(250 * kMebibyte));
  const HostBudgetScope scope(&budget);
  std::atomic<int> running = 0;
  run_jobs(16, 8, [&](std::size_t) {
    const HostClaim claim(100 * kMebibyte, "the test");
    EXPECT_LE(++running, 2);
    const Tensor nested(DType::kUint8, {2 * kMebibyte});
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    --running;
  });
}

TEST(HostBudget, MappedFilesGiveWay) {
  const ScratchFolder folder;
  const auto file = MappedFile::open(folder.write("weights", std::string(32 * kMebibyte, '\1')));
  HostBudget budget(budget_with_room(40 * kMebibyte));
  const HostBudgetScope scope(&budget);
  for (std::size_t at = 0; at < file->bytes().size(); at += 4096) ASSERT_EQ(file->bytes()[at], 1);
  EXPECT_NO_THROW(Tensor(DType::kUint8, {30 * kMebibyte}));
  budget.expect_mapped(file->bytes().size());
  EXPECT_THROW(Tensor(DType::kUint8, {30 * kMebibyte}), OverHostBudget);
}

TEST(HostBudget, IsNoCauseForFallback) {
  const auto target = std::make_shared<PickyTarget>("hungry");
  target->after_compiling = [](auto&, auto&) { const HostClaim claim(200 * kMebibyte, "its compiler"); };
  const BuildOptions options{.host_memory_bytes = budget_with_room(100 * kMebibyte)};
  EXPECT_TRUE(fails(
      [&] {
        build_graph(dense_layer(), options, {{target, make_reference_target()}});
      },
      ErrorCode::kOutOfMemory, {"for its compiler"}));
}

TEST(HostBudget, ASimulationThatCannotFitIsRefusedBeforeItRuns) {
  Graph graph;
  Value* x = graph.add_input("x", {DType::kFloat32, {256 * kMebibyte}});
  graph.add_output("y", add_named(graph, "exp", Fn::kExp, {x}));
  BuildOptions options{.precision = Precision::kFp16, .host_memory_bytes = budget_with_room(400 * kMebibyte)};
  options.progress = [](const std::string& stage, std::size_t, std::size_t) { return stage != "place"; };
  const TargetChain absent_gpu{std::make_shared<PickyTarget>("cuda:sm_11")};
  EXPECT_TRUE(fails([&] { build_graph(graph, options, {absent_gpu}); }, ErrorCode::kOutOfMemory,
                    {"needs at least", "GiB to check against FP32"}));
}

}  // namespace
}  // namespace ingot
