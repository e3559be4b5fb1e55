// The emulated GPU must catch the mistakes that it claims to. None of these kernels ever runs on a real one.
#include "cuda_runtime/rig.h"

namespace ingot::cuda {
namespace {

constexpr const char* kMistakesSource = R"(
struct Args { const int* in; int* out; i64 mistake; };
INGOT_KERNEL(test, 64, 1) {
  const int thread = thread_index();
  int* shared = reinterpret_cast<int*>(shared_memory());
  auto* barrier = reinterpret_cast<Barrier*>(shared_memory() + 512);
  const int early = args.in[0];
  if (args.mistake != 1) wait_for_inputs();
  switch (args.mistake) {
    case 0: args.out[thread] = args.in[thread]; break;
    case 2: args.out[thread] = args.in[thread + 1]; break;
    case 3: shared[thread + 100] = 0; break;
    case 4: *reinterpret_cast<Vector<int, 4>*>(args.out + 1) = {}; break;
    case 5: if (thread == 0) sync_warp(); else sync_block(); break;
    case 6: args.out[thread] = thread / (args.in[0] - 7); break;
    case 7: { u32 fragment[4]; if (thread % 32 != 5) load_matrices(fragment, shared); break; }
    case 8:
      if (thread == 0) { init_barrier(barrier, 1); arrive_expecting(barrier, 32); send_to_peer(shared, barrier, 0, 1, 2, 3, 4); }
      sync_block();
      wait_phase(barrier, 0);
      break;
    case 9: arrive(barrier); break;
    case 10: { int few[4] = {}; args.out[thread] = few[thread]; break; }
    case 11: shared[thread] = 7; args.out[thread] = shared[63 - thread]; break;
    case 12:
      if (thread < 16) copy_async(shared + 4 * thread, args.in + 4 * thread);
      commit_copies();
      wait_copies<1>();
      sync_block();
      args.out[thread] = shared[thread];
      break;
    case 13: args.out[thread] = early; break;
  }
})";

class Faults : public GpuTest {
 protected:
  std::vector<int> commit(int mistake) const {
    return run<int>(kernel(kMistakesSource, false), {.threads = 64, .shared_bytes = 520, .extents = {mistake}},
                    {bytes_of(sevens_)}, 64);
  }
  testing::AssertionResult is_reported(int mistake, const std::vector<std::string>& words) const {
    return fails_with([&] { commit(mistake); }, ErrorCode::kDevice, words);
  }
  const std::vector<int> sevens_ = std::vector<int>(64, 7);
};

TEST_P(Faults, AreReportedWithTheirPlace) {
  EXPECT_TRUE(is_reported(1, {"without calling wait_for_inputs"}));
  EXPECT_TRUE(is_reported(2, {"thread 63", "byte 256 of an allocation of 256 bytes"}));
  EXPECT_TRUE(is_reported(3, {"outside its 520 bytes of shared memory"}));
  EXPECT_TRUE(is_reported(4, {"misaligned access at"}));
  EXPECT_TRUE(is_reported(5, {"threads 0 to 0 wait in sync_warp", "threads 1 to 63 wait in sync_block"}));
  EXPECT_TRUE(is_reported(6, {"division by zero"}));
  EXPECT_TRUE(is_reported(7, {"load_matrices"}));
  EXPECT_TRUE(is_reported(8, {"barrier at byte 512", "16 bytes"}));
  EXPECT_TRUE(is_reported(9, {"not initialised"}));
  EXPECT_TRUE(is_reported(10, {"thread 4", "outside its array"}));
  EXPECT_EQ(commit(0), sevens_);
}

TEST_P(Faults, OfOrderSpoilTheResult) {
  EXPECT_NE(commit(11), sevens_);
  EXPECT_NE(commit(12), sevens_);
}

TEST_P(Faults, OfReadingBeforeTheWaitShowUnderDependentLaunch) {
  const auto step = [](int from, int to, int mistake) {
    return Launch{.grid = {1, 1, 1}, .threads = 64, .pointers = {{from}, {to, 0, true}}, .extents = {mistake}};
  };
  const auto stage = load_stage(
      {90,
       {kernel(kMistakesSource, false)},
       {{.kind = Buffer::Kind::kInput, .bytes = 256}, {.bytes = 256}, {.kind = Buffer::Kind::kOutput, .bytes = 256}},
       {step(0, 1, 0), step(1, 2, 13)},
       1});
  const DeviceMemory input = upload(bytes_of(sevens_));
  const DeviceMemory output(256);
  const void* const in = input.data();
  void* const out = output.data();
  for (const bool dependent_launch : {false, true}) {
    stage->make_executor({.dependent_launch = dependent_launch})->run({.inputs = {&in, 1}, .outputs = {&out, 1}});
    EXPECT_EQ(download(output) == bytes_of(sevens_), !dependent_launch);
  }
}

INSTANTIATE_TEST_SUITE_P(On, Faults, testing::Values(90), GpuTest::name_of);

}  // namespace
}  // namespace ingot::cuda
