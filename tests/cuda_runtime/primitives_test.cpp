// A small kernel for each family in device.cuh. Where both pass, the GPU and its emulation agree.
#include <bit>
#include <cmath>

#include "base/float16.h"
#include "cuda_runtime/rig.h"

namespace ingot::cuda {
namespace {

class Primitives : public GpuTest {};

TEST_P(Primitives, ShuffleAndSynchronise) {
  const Kernel reduce = kernel(R"(
    struct Args { int* out; };
    INGOT_KERNEL(test, 160, 1) {
      wait_for_inputs();
      int* shared = reinterpret_cast<int*>(shared_memory());
      const int thread = thread_index();
      if (thread >= 128) return;
      i64 sum = (i64{thread} << 32) + block_y();
      for (int lanes = 16; lanes > 0; lanes /= 2) sum += shuffle_xor(sum, lanes);
      shared[thread] = static_cast<int>((sum >> 32) + (sum & 0xffff)) + shuffle(thread, 3);
      sync_block();
      if (thread < 64) args.out[block_y() * 64 + thread] = shared[127 - thread];
    })");
  const auto out = run<int>(reduce, {.grid = {1, 2}, .threads = 160, .shared_bytes = 512}, {}, 128);
  for (int i = 0; i < 128; ++i) {
    const int first = (127 - i % 64) / 32 * 32;
    ASSERT_EQ(out[i], 32 * first + 496 + 32 * (i / 64) + first + 3) << i;
  }
}

TEST_P(Primitives, ConvertNumbers) {
  const Kernel convert = kernel(R"(
    struct Args { const float* in; u32* out; };
    INGOT_KERNEL(test, 256, 1) {
      wait_for_inputs();
      const int i = block_x() * 256 + thread_index();
      const float x = args.in[i];
      u32* out = args.out + 6 * i;
      out[0] = pack_pair<f16>(x, 1);
      out[1] = pack_pair<bf16>(1, x);
      out[2] = bits_of(widen(f16{static_cast<u16>(out[0])}));
      out[3] = pack_int8(x, 1, -2, -x);
      out[4] = round_to_int8(x);
      out[5] = bits_of(max_or_nan(1, min_or_nan(x, 2)));
    })");
  std::vector<float> in{0.5F,  1.5F,     -2.5F,      127.5F,   -128.5F, 65504, 65519,
                        65520, 0x1p-25F, 0x1.8p-24F, INFINITY, NAN,     -0.0F};
  Dice dice;
  while (in.size() < 1024) in.push_back(std::ldexp(static_cast<float>(dice.below(16001) - 8000), dice.below(48) - 40));
  const auto out = run<std::uint32_t>(convert, {.grid = {4}, .threads = 256}, {bytes_of(in)}, 6 * in.size());
  const auto int8 = [](float x) {
    return std::isnan(x) ? 0 : static_cast<int>(std::fmax(-128, std::fmin(127, std::rint(x))));
  };
  for (std::size_t i = 0; i < in.size(); ++i) {
    const float x = in[i];
    const std::uint32_t* got = &out[6 * i];
    ASSERT_EQ(got[3], (int8(x) & 255U) | 0xfe0100U | (int8(-x) & 255U) << 24) << x;
    ASSERT_EQ(static_cast<int>(got[4]), int8(x)) << x;
    if (std::isnan(x)) {
      EXPECT_TRUE(std::isnan(std::bit_cast<float>(got[2])) && std::isnan(std::bit_cast<float>(got[5])));
      EXPECT_TRUE(std::isnan(bfloat_to_float(got[1] >> 16)));
      continue;
    }
    ASSERT_EQ(got[0], 0x3c000000U | float_to_half(x)) << x;
    ASSERT_EQ(got[1], 0x3f80U | std::uint32_t{float_to_bfloat(x)} << 16) << x;
    ASSERT_EQ(got[2], std::bit_cast<std::uint32_t>(half_to_float(float_to_half(x)))) << x;
    ASSERT_EQ(std::bit_cast<float>(got[5]), std::fmax(1.0F, std::fmin(x, 2.0F))) << x;
  }
}

TEST_P(Primitives, CopyLoadAndMultiplyTiles) {
  Dice dice;
  for (const std::string type : {"f16", "i8", "bf16", "tf32"}) {
    if (architecture() < (type == "f16" || type == "i8" ? 75 : 80)) continue;
    const Kernel product = kernel(formatted("using T = {}; using Sum = {};", type, type == "i8" ? "i32" : "float") + R"(
      struct Args { const char* a; const char* b; Sum* out; };
      INGOT_KERNEL(test, 32, 1) {
        wait_for_inputs();
        char* shared = shared_memory();
        const int lane = thread_index();
        copy_async(shared + 16 * lane, args.a + 16 * lane);
        commit_copies();
        copy_async<true>(shared + 512 + 16 * lane, args.b + 16 * lane, lane < 30);
        commit_copies();
        u32 a[4], b[4];
        wait_copies<1>();
        sync_warp();
        load_matrices(a, shared + lane % 16 * 32 + lane / 16 * 16);
        wait_copies<0>();
        sync_warp();
        load_matrices(b, shared + 512 + (lane % 8 + lane / 16 * 8) * 32 + lane / 8 % 2 * 16);
        for (int half = 0; half < 2; ++half) {
          Sum sum[4] = {1, 1, 1, 1};
          multiply_tile<T>(sum, a, b[2 * half], b[2 * half + 1]);
          for (int i = 0; i < 4; ++i) args.out[(lane / 4 + i / 2 * 8) * 16 + 8 * half + lane % 4 * 2 + i % 2] = sum[i] - 1;
        }
      })");
    const OperandMatrix a(type, 16, 32, dice);
    OperandMatrix b(type, 16, 32, dice);
    std::fill(b.values.end() - b.depth, b.values.end(), 0);
    EXPECT_EQ(run_on_bytes(product, {.threads = 32, .shared_bytes = 1024}, {a.bytes, b.bytes}, 1024), a.times(b))
        << type;
  }
}

TEST_P(Primitives, LoadTransposedMatricesFromLargeSharedMemory) {
  if (architecture() < 75) GTEST_SKIP() << "the GPU has no ldmatrix";
  const Kernel transpose = kernel(R"(
    struct Args { u32* out; };
    INGOT_KERNEL(test, 32, 1) {
      wait_for_inputs();
      u16* shared = reinterpret_cast<u16*>(shared_memory() + 60000);
      const int lane = thread_index();
      for (int i = 0; i < 8; ++i) shared[8 * lane + i] = 8 * lane + i;
      sync_warp();
      u32 fragment[4];
      load_matrices<true>(fragment, shared + 8 * lane);
      for (int i = 0; i < 4; ++i) args.out[32 * i + lane] = fragment[i];
      if (lane == 0) args.out[128] = shared_address(shared_memory()) % 1024;
    })");
  const auto out = run<std::uint16_t>(transpose, {.threads = 32, .shared_bytes = 60512}, {}, 258);
  for (int i = 0; i < 256; ++i) ASSERT_EQ(out[i], i / 64 * 64 + i % 8 * 8 + i / 8 % 8) << i;
  EXPECT_EQ(out[256], 0);
}

INSTANTIATE_TEST_SUITE_P(On, Primitives, testing::Values(75, 86, kRealGpu), GpuTest::name_of);

class Nvrtc : public testing::Test {
 protected:
  void SetUp() override {
    if (const auto refusal = compiler_refusal(90)) GTEST_SKIP() << *refusal;
  }
};

TEST_F(Nvrtc, ExplainsWhatItRefuses) {
  EXPECT_TRUE(fails_with([] { compile_kernel("int broken = missing;", 90); }, ErrorCode::kDevice, {"missing"}));
  EXPECT_TRUE(fails_with([] { compile_kernel("", 13); }, ErrorCode::kDevice, {"sm_13", "sm_90"}));
}

TEST_F(Nvrtc, ReportsSpillsAndSerialisedProducts) {
  const auto compile = [](int blocks, bool peeks) {
    return compile_kernel(formatted("constexpr int kBlocks = {}; constexpr bool kPeeks = {};", blocks, peeks) + R"(
      #include "device_hopper.cuh"
      struct Args { float* out; i64 count; };
      INGOT_KERNEL(test, 128, kBlocks) {
        float sum[16] = {}, kept[64];
        INGOT_UNROLL for (int i = 0; i < 64; ++i) kept[i] = args.out[128 * i + thread_index()];
        const u64 tile = describe_tile<128>(shared_memory());
        INGOT_NO_UNROLL for (int k = 0; k < args.count; ++k) {
          begin_products();
          multiply_async<f16, 32>(sum, tile, tile, 1);
          if (kPeeks) args.out[k] = sum[3];
          multiply_async<f16, 32>(sum, tile + 2, tile + 2, 1);
          commit_products();
          wait_products<0>();
        }
        INGOT_UNROLL for (int i = 0; i < 64; ++i) args.out[128 * i + thread_index()] = kept[i] + sum[i % 16];
      })",
                          90);
  };
  const CompiledKernel clean = compile(1, false);
  EXPECT_GE(clean.registers, 80) << clean.log;
  EXPECT_EQ(clean.spill_bytes, 0);
  EXPECT_FALSE(clean.serialized_products) << clean.log;
  EXPECT_TRUE(clean.image.starts_with("\177ELF"));
  EXPECT_GT(compile(8, false).spill_bytes, 0);
  EXPECT_TRUE(compile(1, true).serialized_products);
}

}  // namespace
}  // namespace ingot::cuda
