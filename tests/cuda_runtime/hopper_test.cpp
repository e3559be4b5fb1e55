// A small kernel for each family in device_hopper.cuh. Where both pass, the GPU and its emulation agree.
#include <numeric>

#include "cuda_runtime/rig.h"

namespace ingot::cuda {
namespace {

using Halves = std::vector<std::uint16_t>;

/// 1, 2, 3 and so on, so that zero means out of range.
Halves counting(std::size_t count) {
  Halves values(count);
  std::iota(values.begin(), values.end(), 1);
  return values;
}

class Hopper : public GpuTest {
 protected:
  void SetUp() override {
    GpuTest::SetUp();
    if (!IsSkipped() && architecture() != 90) GTEST_SKIP() << "the GPU is not sm_90";
  }

  /// Shared memory from `offset` on, after one load of `bytes`. Four coordinates and two offsets make it im2col.
  Halves loaded(const TensorMap& map, const Halves& tensor, int bytes, Shape place, int offset = 0) const {
    const Kernel dump = kernel(R"(
      struct Args { TensorMap map; const u16* in; u16* out; i64 bytes, offset, im2col, at[6]; };
      INGOT_KERNEL(test, 32, 1) {
        auto* barrier = reinterpret_cast<Barrier*>(shared_memory());
        char* tile = shared_memory() + 1024 + args.offset;
        const i64* at = args.at;
        wait_for_inputs();
        if (thread_index() == 0) {
          prefetch_map(&args.map);
          init_barrier(barrier, 1);
          publish_barriers();
          arrive_expecting(barrier, args.bytes);
          if (args.im2col) load_windows(tile, &args.map, barrier, at[0], at[1], at[2], at[3], at[4], at[5]);
          if (!args.im2col) load_tile(tile, &args.map, barrier, at[0], at[1], at[2]);
        }
        sync_block();
        wait_phase(barrier, 0);
        for (int i = thread_index(); i < args.bytes / 2; i += 32) args.out[i] = reinterpret_cast<u16*>(tile)[i];
      })");
    const bool im2col = place.size() == 6;
    place.resize(6);
    place.insert(place.begin(), {bytes, offset, im2col ? 1 : 0});
    return run<std::uint16_t>(dump,
                              {.threads = 32, .shared_bytes = 1024 + offset + bytes, .maps = {map}, .extents = place},
                              {bytes_of(tensor)}, bytes / 2);
  }
};

TEST_P(Hopper, LoadsSwizzledTilesWithZerosOutOfRange) {
  const Halves tensor = counting(72 * 11 * 2);
  for (const int swizzle : {0, 32, 64, 128}) {
    for (const int offset : {0, 128}) {
      const int width = swizzle == 0 ? 24 : swizzle / 2;
      const int x = 72 - width + 8;
      const TensorMap map{{0}, 2, {69, 11, 2}, {144, 144 * 11}, {width, 16, 1}, {1, 1, 1}, swizzle};
      Halves expected(16 * width);
      for (int row = 0; row < 16; ++row) {
        for (int column = 0; column < width; ++column) {
          const int plain = row * width + column;
          const int line = (offset + 2 * plain) / 128;
          const bool inside = x + column < 69 && row >= 2 && row < 13;
          expected[swizzle == 0 ? plain : plain ^ (line % (swizzle / 16) * 8)] =
              inside ? tensor[(11 + row - 2) * 72 + x + column] : 0;
        }
      }
      EXPECT_EQ(loaded(map, tensor, 32 * width, {x, -2, 1}, offset), expected) << swizzle << " at " << offset;
    }
  }
}

TEST_P(Hopper, LoadsTilesWithSteps) {
  const Halves tensor = counting(8 * 10 * 3);
  Halves expected;
  for (const int row : {11, 14, 17, 21, 24, 27}) {
    expected.insert(expected.end(), tensor.begin() + 8 * row, tensor.begin() + 8 * row + 8);
  }
  EXPECT_EQ(loaded({{0}, 2, {8, 10, 3}, {16, 160}, {8, 9, 2}, {1, 3, 1}}, tensor, 96, {0, 1, 1}), expected);
}

TEST_P(Hopper, LoadsTheWindowsOfAConvolution) {
  constexpr int kChannels = 24, kWidth = 7, kHeight = 6, kImages = 2, kPixels = 32;
  struct Axis {
    int size, reach, stride, before, after;  ///< `reach` is the dilated filter's extent, less one.
    int outputs() const { return (size + before + after - reach - 1) / stride + 1; }
    int source(int output) const { return output * stride - before; }
  };
  const Halves tensor = counting(kChannels * kWidth * kHeight * kImages);
  for (const auto& [x, y] : {std::pair<Axis, Axis>{{kWidth, 2, 1, 1, 1}, {kHeight, 2, 1, 1, 1}},
                             {{kWidth, 2, 2, 1, 1}, {kHeight, 2, 2, 1, 1}},
                             {{kWidth, 0, 2, 0, 0}, {kHeight, 0, 2, 0, 0}},
                             {{kWidth, 4, 3, 3, 0}, {kHeight, 1, 1, 0, 2}}}) {
    const TensorMap map{{0},
                        2,
                        {kChannels, kWidth, kHeight, kImages},
                        {2 * kChannels, 2 * kChannels * kWidth, 2 * kChannels * kWidth * kHeight},
                        {16, kPixels},
                        {1, x.stride, y.stride, 1},
                        0,
                        {-x.before, -y.before},
                        {x.after - x.reach, y.after - y.reach}};
    for (const int first : {0, x.outputs() * y.outputs() + x.outputs() + 1}) {
      const int tap_x = x.reach;
      const int tap_y = first == 0 ? 0 : y.reach;
      Halves expected;
      for (int pixel = first; pixel < first + kPixels; ++pixel) {
        const int column = x.source(pixel % x.outputs()) + tap_x;
        const int row = y.source(pixel / x.outputs() % y.outputs()) + tap_y;
        const int image = pixel / x.outputs() / y.outputs();
        const bool inside = column >= 0 && column < kWidth && row >= 0 && row < kHeight && image < kImages;
        for (int channel = 16; channel < 32; ++channel) {
          const int index = ((image * kHeight + row) * kWidth + column) * kChannels + channel;
          expected.push_back(inside && channel < kChannels ? tensor[index] : 0);
        }
      }
      const Shape place{16,
                        x.source(first % x.outputs()),
                        y.source(first / x.outputs() % y.outputs()),
                        first / x.outputs() / y.outputs(),
                        tap_x,
                        tap_y};
      EXPECT_EQ(loaded(map, tensor, 32 * kPixels, place), expected) << "stride " << x.stride << " from " << first;
    }
  }
}

TEST_P(Hopper, MulticastsAndSendsWithinClusters) {
  const Kernel exchange = kernel(R"(
    struct Args { TensorMap map; const u32* in; u32* out; i64 size; };
    INGOT_KERNEL(test, 32, 1) {
      auto* barriers = reinterpret_cast<Barrier*>(shared_memory());
      auto* sent = reinterpret_cast<u32*>(shared_memory() + 512);
      auto* rows = reinterpret_cast<u32*>(shared_memory() + 1024);
      const int lane = thread_index(), rank = cluster_rank(), size = args.size;
      if (lane == 0) {
        init_barrier(barriers, 1);
        init_barrier(barriers + 1, 2);
        publish_barriers();
      }
      arrive_cluster_relaxed();
      wait_cluster();
      wait_for_inputs();
      if (lane == 0) {
        arrive_expecting(barriers, 128 * size);
        multicast_tile(rows + 32 * rank, &args.map, barriers, 0, block_x(), 0, (1 << size) - 1);
        arrive_expecting(barriers + 1, 512);
        arrive_at_peer(barriers + 1, (rank + 1) % size);
      }
      wait_phase(barriers, 0);
      u32 sum = 0;
      for (int row = 0; row < size; ++row) sum += rows[32 * row + lane];
      send_to_peer(sent + 4 * lane, barriers + 1, (rank + 1) % size, sum, 0, 0, rank);
      wait_phase(barriers + 1, 0);
      args.out[32 * block_x() + lane] = sent[4 * lane] + 100000 * sent[4 * lane + 3];
      arrive_cluster_relaxed();
      wait_cluster();
    })");
  for (const int size : {2, 4, 16}) {
    std::vector<int> in(64 * size);
    std::iota(in.begin(), in.end(), 0);
    const TensorMap map{{0}, 4, {32, 2 * size, 1}, {128, 256 * size}, {32, 1, 1}, {1, 1, 1}};
    const auto out = run<int>(
        exchange,
        {.grid = {2 * size}, .threads = 32, .shared_bytes = 3072, .cluster = size, .maps = {map}, .extents = {size}},
        {bytes_of(in)}, in.size());
    for (int i = 0; i < 64 * size; ++i) {
      int expected = 100000 * ((i / 32 + size - 1) % size);
      for (int row = 0; row < size; ++row) expected += 32 * (i / 32 / size * size + row) + i % 32;
      ASSERT_EQ(out[i], expected) << i << " in clusters of " << size;
    }
  }
}

TEST_P(Hopper, KeepsClustersWhenAGraphIsUpdated) {
  const Kernel ranks = kernel(R"(
    struct Args { int* out; };
    INGOT_KERNEL(test, 32, 1) {
      wait_for_inputs();
      args.out[block_x()] = cluster_rank();
    })");
  const Launch launch{.grid = {4, 1, 1}, .threads = 32, .cluster = 2, .pointers = {{0, 0, true}}};
  const auto stage = load_stage({90, {ranks}, {{.kind = Buffer::Kind::kOutput, .bytes = 16}}, {launch, launch}, 1});
  const auto executor = stage->make_executor({});
  std::vector<DeviceMemory> outputs;
  for (int run = 0; run < 6; ++run) {
    void* const pointer = outputs.emplace_back(upload(std::string(16, '\xee'))).data();
    executor->run({.outputs = {&pointer, 1}});
    EXPECT_EQ(download(outputs.back()), bytes_of<int>({0, 1, 0, 1})) << run;
  }
}

TEST_P(Hopper, MultipliesThroughAPipeline) {
  constexpr int kSteps = 5;
  Dice dice;
  for (const auto& [type, row_bytes] :
       {std::pair<std::string, int>{"f16", 128}, {"bf16", 64}, {"tf32", 32}, {"i8", 128}}) {
    const std::string names = formatted("using T = {}; using Sum = {}; constexpr int kRow = {}, kSteps = {};", type,
                                        type == "i8" ? "i32" : "float", row_bytes, kSteps);
    const Kernel product = kernel(names + R"(
      struct Args { TensorMap maps[2]; const char* a; const char* b; Sum* out; };
      INGOT_KERNEL(test, 256, 1) {
        auto* full = reinterpret_cast<Barrier*>(shared_memory());
        Barrier* empty = full + 2;
        const auto tile = [](int step) { return shared_memory() + 1024 + step % 2 * 96 * kRow; };
        if (thread_index() == 0) {
          for (int i = 0; i < 4; ++i) init_barrier(full + i, i < 2 ? 1 : 4);
          publish_barriers();
        }
        sync_block();
        wait_for_inputs();
        if (thread_index() >= 128) {
          for (int step = 0; step < kSteps && thread_index() == 128; ++step) {
            wait_phase(empty + step % 2, (step / 2 + 1) % 2);
            arrive_expecting(full + step % 2, 96 * kRow);
            load_tile(tile(step), &args.maps[0], full + step % 2, step * kRow, 0, 0);
            load_tile(tile(step) + 64 * kRow, &args.maps[1], full + step % 2, step * kRow, 0, 0);
          }
          return;
        }
        const int lane = thread_index() % 32, warp = thread_index() / 32;
        Sum sum[16];
        for (int step = 0; step < kSteps; ++step) {
          wait_phase(full + step % 2, step / 2 % 2);
          const u64 a = describe_tile<kRow>(tile(step)), b = describe_tile<kRow>(tile(step) + 64 * kRow);
          begin_products();
          INGOT_UNROLL for (int k = 0; k < kRow / 32; ++k) multiply_async<T, 32>(sum, a + 2 * k, b + 2 * k, step + k);
          commit_products();
          wait_products<1>();
          if (step > 0 && lane == 0) arrive(empty + (step - 1) % 2);
        }
        wait_products<0>();
        INGOT_UNROLL for (int i = 0; i < 16; ++i) {
          pin(sum[i]);
          args.out[(16 * warp + lane / 4 + i / 2 % 2 * 8) * 32 + i / 4 * 8 + lane % 4 * 2 + i % 2] = sum[i];
        }
      })");
    const int depth = kSteps * row_bytes;
    const OperandMatrix a(type, 64, depth, dice);
    const OperandMatrix b(type, 32, depth, dice);
    const auto map = [&, swizzle = row_bytes](int buffer, int rows) {
      return TensorMap{{buffer}, 1, {depth, rows, 1}, {depth, depth * rows}, {swizzle, rows, 1}, {1, 1, 1}, swizzle};
    };
    const Launch launch{.threads = 256, .shared_bytes = 1024 + 192 * row_bytes, .maps = {map(0, 64), map(1, 32)}};
    EXPECT_TRUE(run_on_bytes(product, launch, {a.bytes, b.bytes}, 64 * 32 * 4) == a.times(b)) << type;
  }
}

TEST_P(Hopper, RefusesAMapThatHardwareCannotTake) {
  const TensorMap map{{0}, 2, {8, 4, 1}, {24, 96}, {8, 4, 1}, {1, 1, 1}};
  EXPECT_TRUE(fails_with([&] { loaded(map, counting(64), 64, {0, 0, 0}); }, ErrorCode::kDevice, {"strides [24, 96]"}));
}

INSTANTIATE_TEST_SUITE_P(On, Hopper, testing::Values(90, kRealGpu), GpuTest::name_of);

}  // namespace
}  // namespace ingot::cuda
