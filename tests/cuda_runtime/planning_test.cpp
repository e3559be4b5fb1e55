// What the runtime works out on the host: the arena, the order of launches and the packed weights.
#include <algorithm>
#include <cmath>

#include "cuda_runtime/rig.h"
#include "runtime/arena.h"
#include "runtime/cuda/schedule.h"
#include "runtime/cuda/weights.h"

namespace ingot::cuda {
namespace {

TEST(Arena, KeepsLiveTensorsApartAndStaysNearThePeak) {
  Dice dice;
  for (int trial = 0; trial < 40; ++trial) {
    std::vector<ArenaRequest> requests;
    std::vector<std::uint64_t> live(200);
    for (int step = 0; step < 150; ++step) {
      requests.push_back({std::uint64_t{256} * (1 + dice.below(64)), step, step + dice.below(trial + 2)});
      for (int at = step; at <= requests.back().last_step; ++at) live[at] += requests.back().bytes;
    }
    const ArenaLayout layout = lay_out_arena(requests, {.prefer_recent = trial % 2 == 0});
    EXPECT_LE(layout.bytes, 2 * std::ranges::max(live));
    for (std::size_t b = 0; b < requests.size(); ++b) {
      ASSERT_LE(layout.offsets[b] + requests[b].bytes, layout.bytes);
      for (std::size_t a = 0; a < b; ++a) {
        const bool share = layout.offsets[a] < layout.offsets[b] + requests[b].bytes &&
                           layout.offsets[b] < layout.offsets[a] + requests[a].bytes;
        ASSERT_FALSE(share && requests[a].last_step >= requests[b].first_step);
        ASSERT_TRUE(share || std::ranges::count(layout.previous_holders[b], a) == 0);
      }
    }
  }
}

TEST(Arena, TakesTheMemoryFreedLastUnlessForbidden) {
  const std::vector<ArenaRequest> requests{{512, 0, 1}, {512, 0, 2}, {512, 3, 3}, {0, 0, 3}, {4096, 1, 0}};
  const ArenaLayout layout = lay_out_arena(requests);
  EXPECT_EQ(layout.bytes, 1024);
  EXPECT_EQ(layout.offsets[2], layout.offsets[1]);
  EXPECT_EQ(lay_out_arena(requests, {.may_reuse = [](int earlier, int) { return earlier == 0; }}).offsets[2], 0);
  EXPECT_EQ(lay_out_arena(requests, {.may_reuse = [](int, int) { return false; }}).bytes, 1536);
}

/// Each launch is a list of addresses in arena buffers of 1024 bytes.
Plan plan_of(const std::vector<std::vector<Address>>& launches) {
  Plan plan{.kernels = {{"test"}}, .buffers = std::vector<Buffer>(8, {.bytes = 1024})};
  for (const auto& pointers : launches) plan.launches.push_back({.grid = {1, 1, 1}, .pointers = pointers});
  return plan;
}

Address writing(int buffer, int part = 0) { return {buffer, 0, true, part}; }

std::vector<std::vector<int>> edges_of(const Plan& plan, std::uint64_t roomy_bytes = 1 << 20) {
  std::vector<std::vector<int>> edges;
  for (const Step& step : make_schedule(plan, {}, roomy_bytes).steps) edges.push_back(step.after);
  return edges;
}

using Edges = std::vector<std::vector<int>>;

TEST(Schedule, LeavesBranchesUnorderedUntilMemoryIsShort) {
  const Plan plan = plan_of({{writing(0)},
                             {{0}, writing(1)},
                             {{1}, writing(2)},
                             {{0}, writing(3)},
                             {{3}, writing(4)},
                             {{0}, {2}, {4}, writing(5)}});
  EXPECT_EQ(edges_of(plan), (Edges{{}, {0}, {1}, {0}, {3}, {4, 2}}));
  EXPECT_EQ(edges_of(plan, 0), (Edges{{}, {0}, {1}, {2}, {3}, {4}}));
  EXPECT_EQ(make_schedule(plan, {}, 1 << 20).arena_bytes, 5 * 1024);
  EXPECT_EQ(make_schedule(plan, {}, 0).arena_bytes, 4 * 1024);
}

TEST(Schedule, OrdersWritesToOneBufferUnlessTheirPartsDiffer) {
  EXPECT_EQ(edges_of(plan_of({{writing(0)}, {{0}}, {{0}}, {writing(0)}})), (Edges{{}, {0}, {0}, {2, 1}}));
  EXPECT_EQ(edges_of(plan_of({{writing(0, 1)}, {writing(0, 2)}, {{0, 0, false, 1}}, {{0}}})),
            (Edges{{}, {}, {0}, {1, 0}}));
}

TEST(Schedule, SkipsEmptyGridsAndRefusesOversizedOnes) {
  Plan plan = plan_of({{writing(0)}, {writing(0)}, {{0}}});
  plan.launches[1].grid[2] = 0;
  EXPECT_EQ(edges_of(plan), (Edges{{}, {0}}));
  plan.launches[1].grid[2] = 65536;
  EXPECT_TRUE(fails_with([&] { edges_of(plan); }, ErrorCode::kUnsupported, {"[1, 1, 65536]"}));
}

Tensor packed(const Buffer& buffer) {
  Tensor result = Tensor::zeros(buffer.dtype, {buffer.bytes.constant() / size_of(buffer.dtype)});
  const WeightTarget target{&buffer, static_cast<std::byte*>(result.data())};
  pack_weights({&target, 1});
  return result;
}

/// Strides that lay the axes out in a random order, with padding. The last number is the size.
Dims shuffled_strides(const Dims& extents, Dice& dice) {
  Dims strides(extents.size() + 1);
  std::vector<int> axes{0, 1, 2, 3};
  std::int64_t size = 1;
  for (int left = 4; left > 0; --left) {
    std::swap(axes[dice.below(left)], axes[left - 1]);
    strides[axes[left - 1]] = size;
    size *= extents[axes[left - 1]] + dice.below(3) / 2;
  }
  strides.back() = size;
  return strides;
}

TEST(Weights, MatchAnElementByElementCopy) {
  using enum DType;
  const std::vector<std::pair<DType, DType>> conversions{
      {kFloat32, kFloat16}, {kFloat32, kBfloat16}, {kFloat32, kFloat32}, {kFloat16, kFloat32}, {kFloat32, kInt8},
      {kFloat16, kInt8},    {kInt64, kInt64},      {kInt64, kInt32},     {kFloat32, kFloat64}};
  Dice dice;
  for (std::size_t trial = 0; trial < 4 * conversions.size(); ++trial) {
    const auto [from, to] = conversions[trial % conversions.size()];
    WeightCopy copy{.extents = {1 + dice.below(70), 1 + dice.below(150), 1 + dice.below(3), 1 + dice.below(2)}};
    copy.source_strides = shuffled_strides(copy.extents, dice);
    copy.target_strides = shuffled_strides(copy.extents, dice);
    copy.target_offset = 5;
    Tensor source(kFloat32, {copy.source_strides.back()});
    for (float& value : source.as<float>()) value = static_cast<float>(dice.below(4001) - 2000) / 16;
    copy.source = source.converted(from);
    Tensor expected = Tensor::zeros(kFloat64, {copy.target_strides.back() + 5});
    copy.source_strides.pop_back();
    copy.target_strides.pop_back();
    copy.source_offset = (copy.extents[2] - 1) * copy.source_strides[2];
    copy.source_strides[2] *= -1;
    if (to == kInt8) {
      for (int i = 0; i < 71; ++i) copy.scales.push_back(0.25F * static_cast<float>(1 + i % 5));
      copy.scale_strides = {1, 0, 0, 0};
      copy.scale_offset = 1;
    }
    for (std::int64_t element = 0; element < element_count(copy.extents); ++element) {
      std::int64_t rest = element, read = copy.source_offset, write = copy.target_offset;
      for (int axis = 0; axis < 4; rest /= copy.extents[axis++]) {
        read += rest % copy.extents[axis] * copy.source_strides[axis];
        write += rest % copy.extents[axis] * copy.target_strides[axis];
      }
      double value = copy.source.number_at(read);
      if (to == kInt8) value = std::clamp(std::rint(value / copy.scales[1 + element % copy.extents[0]]), -128.0, 127.0);
      expected.as<double>()[write] = value;
    }
    expected = expected.converted(to);
    const Tensor result = packed({.dtype = to, .bytes = expected.size() * size_of(to), .copies = {copy}});
    EXPECT_EQ(std::memcmp(result.data(), expected.data(), expected.bytes()), 0) << "trial " << trial;
  }
}

TEST(Weights, TransposeOnSeveralThreads) {
  Tensor source(DType::kInt32, {1031, 1100});
  for (int i = 0; int& value : source.as<int>()) value = i++;
  const Tensor result = packed(
      {.dtype = DType::kInt32, .bytes = 4 * source.size(), .copies = {{source, source.dims(), {1100, 1}, {1, 1031}}}});
  int wrong = 0;
  for (int i = 0; const int value : result.as<int>()) {
    wrong += value != i % 1031 * 1100 + i / 1031;
    ++i;
  }
  EXPECT_EQ(wrong, 0);
}

TEST(Weights, RefuseACopyThatStrays) {
  const WeightCopy copy{Tensor::zeros(DType::kFloat32, {8}), {8}, {1}, {2}};
  EXPECT_TRUE(fails_with([&] { packed({.name = "bias", .bytes = 56, .copies = {copy}}); }, ErrorCode::kInvalidEngine,
                         {"'bias'", "14 elements"}));
}

TEST(Cubins, RunOnLaterMinorVersionsOnly) {
  EXPECT_TRUE(runs_on(80, 86) && runs_on(86, 89) && runs_on(87, 87));
  EXPECT_FALSE(runs_on(86, 80) || runs_on(86, 87) || runs_on(87, 89) || runs_on(75, 80) || runs_on(90, 100));
}

}  // namespace
}  // namespace ingot::cuda
