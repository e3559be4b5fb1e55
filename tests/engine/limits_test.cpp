#include <fcntl.h>
#include <sys/stat.h>

#include "base/build_control.h"
#include "base/checksum.h"
#include "base/host_memory.h"
#include "base/parallel.h"
#include "engine/support.h"
#include "engine/timing_cache.h"

namespace ingot {
namespace {

TEST(BuildLimits, BadOptionsAreNamed) {
  const auto with = [](BuildOptions options) { return [options] { build_graph(dense_layer(), options); }; };
  for (const char* target : {"gpu", "cuda:87", "cuda:sm_", "cuda:sm_8x", "cpu,", ""}) {
    EXPECT_TRUE(fails(with({.target = target}), ErrorCode::kInvalidArgument, {"is no target", "cuda:sm_87"})) << target;
  }
  EXPECT_TRUE(fails(with({.threads = -1}), ErrorCode::kInvalidArgument, {"threads is -1"}));
  EXPECT_TRUE(fails(with({.optimization_level = 6}), ErrorCode::kInvalidArgument, {"from 0 to 5"}));
  EXPECT_TRUE(fails(with({.tolerance = 0}), ErrorCode::kInvalidArgument, {"tolerance"}));
  EXPECT_TRUE(fails(with({.gpu_tier = "fast"}), ErrorCode::kInvalidArgument, {"hopper"}));
}

TEST(BuildLimits, ABudgetThatNothingFitsIsRefusedBeforeTheWork) {
  std::string last_stage;
  BuildOptions options{.host_memory_bytes = 1 << 20};
  options.progress = [&](const std::string& stage, std::size_t, std::size_t) {
    last_stage = stage;
    return true;
  };
  EXPECT_TRUE(fails([&] { build_graph(dense_layer(), options); }, ErrorCode::kOutOfMemory,
                    {"needs at least", "its budget is 1.0 MiB"}));
  EXPECT_EQ(last_stage, "");

  options.host_memory_bytes = resident_bytes() + (100 << 20);
  const auto import = [](NamedTensors&) { return dense_layer(); };
  EXPECT_TRUE(fails([&] { build_engine(import, {}, options, {{make_reference_target()}}, 200 << 20); },
                    ErrorCode::kOutOfMemory, {"200.0 MiB for the weights", "50.0 MiB to rewrite"}));
  EXPECT_EQ(last_stage, "");
}

TEST(BuildLimits, JobsShrinkWithTheBudgetButNeverToNone) {
  constexpr std::uint64_t kJob = 1 << 30;
  EXPECT_EQ(jobs_within_budget({.host_memory_bytes = 100 * kJob, .threads = 8}, kJob), 8);
  EXPECT_EQ(jobs_within_budget({.host_memory_bytes = resident_bytes() + 7 * kJob / 2, .threads = 8}, kJob), 3);
  EXPECT_EQ(jobs_within_budget({.host_memory_bytes = 1, .threads = 8}, kJob), 1);
}

TEST(BuildLimits, CancellingATargetIsNoCauseForFallback) {
  const auto target = std::make_shared<PickyTarget>("slow");
  target->after_compiling = [](auto&, const BuildOptions& options) { report_progress(options, "tune", 0, 1); };
  BuildOptions options;
  const auto build = [&] { build_graph(dense_layer(), options, {{target, make_reference_target()}}); };
  options.progress = [](const std::string& stage, std::size_t, std::size_t) { return stage != "tune"; };
  EXPECT_TRUE(fails(build, ErrorCode::kCancelled));
  options.progress = [](const std::string& stage, std::size_t, std::size_t) {
    return stage != "tune" ? true : throw std::domain_error("the caller's own");
  };
  EXPECT_THROW(build(), std::domain_error);
}

TEST(BuildLimits, ACheckCanBeCancelledBetweenItsNodes) {
  BuildOptions options{.precision = Precision::kFp16};
  options.progress = [](const std::string& stage, std::size_t done, std::size_t) {
    return stage != "running a sample" || done == 0;
  };
  EXPECT_TRUE(fails([&] { build_graph(dense_layer(), options); }, ErrorCode::kCancelled));
}

TEST(BuildLimits, ATargetThatStartsLateIsToldThatTimeIsUp) {
  const auto target = std::make_shared<PickyTarget>("slow");
  double seconds = -1;
  target->after_compiling = [&](auto&, const BuildOptions& options) { seconds = options.time_limit_seconds; };
  build_graph(dense_layer(), {.time_limit_seconds = 1e-7}, {{target}});
  EXPECT_TRUE(seconds > 0 && seconds < 1e-7) << seconds;
  build_graph(dense_layer(), {}, {{target}});
  EXPECT_EQ(seconds, 0);
}

TEST(HostMemory, TheTightestCgroupDecides) {
  const ScratchFolder root;
  root.write("proc/meminfo", "MemTotal: 99999 kB\nMemAvailable:    5000 kB\n");
  EXPECT_EQ(available_host_bytes(root.path()), 5000 * 1024);

  root.write("proc/self/cgroup", "0::/outer/inner\n");
  root.write("sys/fs/cgroup/outer/inner/memory.max", "max\n");
  root.write("sys/fs/cgroup/outer/memory.max", "1000\n");
  root.write("sys/fs/cgroup/outer/memory.current", "700\n");
  root.write("sys/fs/cgroup/outer/memory.stat", "anon 400\ninactive_file 100\nactive_file 200\n");
  EXPECT_EQ(available_host_bytes(root.path()), 600);

  root.write("proc/self/cgroup", "5:cpu:/\n4:memory:/docker/abc\n");
  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "900\n");
  root.write("sys/fs/cgroup/memory/memory.usage_in_bytes", "100\n");
  EXPECT_EQ(available_host_bytes(root.path()), 800);
}

TEST(AvailableThreads, FollowTheTightestCgroupQuota) {
  const ScratchFolder root;
  const int cores = available_threads(root.path());
  if (cores < 2) GTEST_SKIP() << "there is one core";

  root.write("proc/self/cgroup", "0::/outer/inner\n");
  root.write("sys/fs/cgroup/outer/inner/cpu.max", "max 100000\n");
  EXPECT_EQ(available_threads(root.path()), cores);
  root.write("sys/fs/cgroup/outer/inner/cpu.max", "150000 100000\n");
  EXPECT_EQ(available_threads(root.path()), 2);
  root.write("sys/fs/cgroup/outer/cpu.max", "5000 10000\n");
  EXPECT_EQ(available_threads(root.path()), 1);

  root.write("proc/self/cgroup", "6:cpuset:/other\n5:cpu,cpuacct:/docker/abc\n");
  root.write("sys/fs/cgroup/cpu/other/cpu.cfs_quota_us", "100000\n");
  root.write("sys/fs/cgroup/cpu/other/cpu.cfs_period_us", "100000\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(available_threads(root.path()), cores);
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000\n");
  EXPECT_EQ(available_threads(root.path()), 1);
}

TEST(DiskCache, FindsWhatAnotherStored) {
  const ScratchFolder folder;
  DiskCache(folder / "a/b", 1 << 20).store("key", std::string("x\0y", 3));
  const DiskCache cache(folder / "a/b", 1 << 20);
  EXPECT_EQ(cache.find("key"), std::string("x\0y", 3));
  EXPECT_EQ(cache.find("other"), std::nullopt);
}

TEST(DiskCache, DamagedAndForeignEntriesAreMissesWithOneWarning) {
  const ScratchFolder folder;
  const DiskCache cache(folder.path(), 1 << 20);
  cache.store("good", "value");
  const std::string entry = read_file(folder / digest("good"));
  folder.write(digest("moved"), entry);
  folder.write(digest("empty"), "");
  folder.write(digest("good"), entry.substr(0, entry.size() - 1));
  Warnings warnings;
  for (const char* key : {"moved", "empty", "good"}) EXPECT_EQ(cache.find(key), std::nullopt) << key;
  EXPECT_EQ(warnings.lines.size(), 1);
}

TEST(DiskCache, AFolderThatCannotBeWrittenIsOneWarning) {
  const ScratchFolder folder;
  const DiskCache cache(folder.write("file", "") + "/cache", 1 << 20);
  Warnings warnings;
  cache.store("a", "1");
  cache.store("b", "2");
  EXPECT_EQ(cache.find("a"), std::nullopt);
  EXPECT_EQ(warnings.lines.size(), 1);
}

TEST(DiskCache, DropsWhatWasUsedLongestAgoAndNothingElse) {
  const ScratchFolder folder;
  folder.write("notes.txt", "not ours");
  const DiskCache cache(folder.path(), 16 * 4096);
  for (int i = 0; i < 60; ++i) {
    cache.store(std::to_string(i), "value");
    const std::array<timespec, 2> long_ago{{{i, 0}, {i, 0}}};
    utimensat(AT_FDCWD, (folder / digest(std::to_string(i))).c_str(), long_ago.data(), 0);
    ASSERT_TRUE(cache.find("0"));
    ASSERT_LE(folder.names().size(), 17);
  }
  EXPECT_TRUE(cache.find("59"));
  EXPECT_FALSE(cache.find("1"));
  EXPECT_EQ(read_file(folder / "notes.txt"), "not ours");
}

TEST(DiskCache, WritersThatRaceNeverShowHalfAnEntry) {
  const ScratchFolder folder;
  Warnings warnings;
  run_jobs(4, 4, [&](std::size_t job) {
    const DiskCache cache(folder.path(), 1 << 20);
    for (int i = 0; i < 100; ++i) {
      cache.store("key", std::string(20000, static_cast<char>('a' + job)));
      const std::string found = cache.find("key").value_or("?");
      ASSERT_EQ(found, std::string(20000, found[0]));
    }
  });
  EXPECT_TRUE(warnings.lines.empty());
}

std::string chosen_tactic(const std::string& path, const std::string& key) {
  const auto tactics = TimingCache({.disk_cache = false, .timing_cache = path}).find(key);
  return tactics ? tactics->at(0).name : "none";
}

void save_timing(const std::string& path, const std::string& key, const std::string& tactic) {
  TimingCache cache({.disk_cache = false, .timing_cache = path});
  cache.record(key, {{tactic, 1.5, true}});
  cache.save();
}

TEST(TimingCache, BuildsThatOverlapKeepEachOthersTimings) {
  const ScratchFolder folder;
  run_jobs(4, 4, [&](std::size_t job) { save_timing(folder / "t", std::to_string(job), "tile"); });
  for (const char* key : {"0", "1", "2", "3"}) EXPECT_EQ(chosen_tactic(folder / "t", key), "tile");
  EXPECT_EQ(chosen_tactic(folder / "t", "4"), "none");
}

TEST(TimingCache, InAMergeTheEarlierFileWins) {
  const ScratchFolder folder;
  save_timing(folder / "a", "both", "from a");
  save_timing(folder / "b", "both", "from b");
  save_timing(folder / "b", "one", "from b");
  merge_timing_caches({folder / "a", folder / "b"}, folder / "a");
  EXPECT_EQ(chosen_tactic(folder / "a", "both"), "from a");
  EXPECT_EQ(chosen_tactic(folder / "a", "one"), "from b");
}

TEST(TimingCache, ADamagedFileIsReplacedAndAForeignOneIsLeft) {
  const ScratchFolder folder;
  const Warnings quiet;
  save_timing(folder / "t", "old", "tile");
  folder.write("t", read_file(folder / "t").substr(0, 50));
  save_timing(folder / "t", "new", "tile");
  EXPECT_EQ(chosen_tactic(folder / "t", "new"), "tile");

  save_timing(folder.write("foreign", "someone else's cache"), "new", "tile");
  EXPECT_EQ(read_file(folder / "foreign"), "someone else's cache");
}

}  // namespace
}  // namespace ingot
