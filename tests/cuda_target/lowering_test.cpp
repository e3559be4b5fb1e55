// What lowering decides, with nothing compiled or run.
#include <gtest/gtest.h>

#include <algorithm>

#include "passes/simplify.h"
#include "precision/precision.h"
#include "sketch/blocks.h"
#include "targets/cuda/lowering/lower.h"
#include "targets/cuda/tuning/tuner.h"

namespace ingot::cuda {
namespace {

using test::Sketch;
using test::square;

std::unique_ptr<Lowering> lower_fp16(Sketch& sketch, const Gpu& gpu = describe_gpu(90)) {
  simplify(sketch.graph());
  assign_precision(sketch.graph(), Precision::kFp16);
  return std::make_unique<Lowering>(std::move(sketch.graph()), gpu);
}

/// The entry of every kernel that the ranking would launch.
std::vector<std::string> launched(const Lowering& lowering) {
  std::vector<std::string> entries;
  for (const Layer& layer : lowering.lowered().layers) {
    for (const KernelSource& kernel : rank(layer.candidates, 1).front()->tactic().kernels)
      entries.push_back(kernel.entry);
  }
  return entries;
}

std::ptrdiff_t count_copies(const Lowering& lowering) {
  return std::ranges::count_if(launched(lowering), [](const std::string& entry) {
    return entry.starts_with("copy") || entry.starts_with("pack");
  });
}

TEST(Lowering, ConcatAndSplitAreViews) {
  Sketch s;
  Value* x = s.relu(s.conv(s.input({1, 3, 32, 32}), 64, square(3)));
  Value* half = s.relu(s.conv(s.slice(x, 1, 32, 32), 32, square(3)));
  s.output(s.conv(s.concat(1, {x, half}), 16));
  const auto lowering = lower_fp16(s);
  EXPECT_EQ(launched(*lowering).size(), 3);
  EXPECT_EQ(count_copies(*lowering), 0);
}

TEST(Lowering, ATensorInTwoConcatsIsCopiedOnce) {
  Sketch s;
  Value* x = s.conv(s.input({1, 3, 16, 16}), 32, square(3));
  s.output(s.conv(s.concat(1, {x, s.conv(x, 32)}), 8));
  s.output(s.conv(s.concat(1, {s.conv(x, 16), x}), 8));
  EXPECT_EQ(count_copies(*lower_fp16(s)), 1);
}

TEST(Lowering, NoTransposeOfAVisionLayerIsAKernel) {
  for (const bool dynamic : {false, true}) {
    Sketch s(dynamic);
    s.output(test::vision_layer(s, s.input({s.open("batch", {8, 1}), 50, 256}), 4));
    const auto lowering = lower_fp16(s);
    EXPECT_EQ(lowering->lowered().layers.size(), 7);
    EXPECT_EQ(count_copies(*lowering), 0) << join(launched(*lowering));
  }
}

TEST(Lowering, ABlockWhoseWideTensorIsNeededElsewhereHasNoShortcutOverIt) {
  for (const bool escapes : {false, true}) {
    Sketch s;
    Value* wide = s.relu(s.conv(s.activation({1, 16, 14, 14}), 96));
    s.output(s.relu(s.conv(wide, 96, square(3), 96)));
    if (escapes) s.output(s.reduce(Reduce::Kind::kMax, wide, {2, 3}));
    EXPECT_EQ(lower_fp16(s)->lowered().shortcuts.size(), escapes ? 0 : 1);
  }
}

TEST(Lowering, EachTierKeepsToItsInstructionsAndItsSharedMemory) {
  for (const auto& [architecture, tier, best] : {std::tuple{90, "", "wgmma"},
                                                 {90, "tensor", "mma"},
                                                 {90, "plain", "fma"},
                                                 {75, "", "mma"},
                                                 {120, "", "mma"},
                                                 {61, "", "fma"}}) {
    Sketch s;
    s.output(s.conv(s.activation({32, 256, 28, 28}), 256, square(3)));
    const Gpu gpu = limited_to_tier(describe_gpu(architecture), tier);
    const auto lowering = lower_fp16(s, gpu);
    const std::vector<const Candidate*> ranked = rank(lowering->lowered().layers.back().candidates, 1);
    EXPECT_EQ(ranked.front()->family(), best);
    for (const Candidate* candidate : ranked) {
      EXPECT_TRUE(candidate->family() != "wgmma" || gpu.tier == Tier::kHopper);
      EXPECT_LE(candidate->tactic().launches.back().shared_bytes, gpu.shared_bytes_per_block) << candidate->name;
    }
  }
}

TEST(Lowering, SummedPointwiseConvolutionsAreOneWhereTheirResultIsLarge) {
  for (const std::int64_t batch : {1, 32}) {
    Sketch s;
    Value* x = s.activation({batch, 64, 14, 14});
    s.output(s.relu(s.add(s.conv(s.relu(s.conv(x, 64, square(3))), 256), s.conv(x, 256))));
    EXPECT_EQ(lower_fp16(s)->lowered().layers.size(), batch == 1 ? 4 : 3);
  }
}

TEST(Lowering, FewRowsAndMuchDepthSplitTheDepth) {
  Sketch s;
  s.output(s.conv(s.activation({1, 512, 7, 7}), 512, square(3)));
  EXPECT_NE(launched(*lower_fp16(s)).back().find("split"), std::string::npos);
}

TEST(Lowering, IndicesAreWideOnlyWhereATensorCanPassTwoBillionElements) {
  for (const std::int64_t most : {1 << 10, 1 << 20}) {
    Sketch s(true);
    s.output(s.relu(s.input({s.open("rows", {4, most}), 4096})));
    const std::string source = lower_fp16(s)->lowered().layers.front().candidates.front().tactic().kernels.front().text;
    EXPECT_EQ(source.find("using Offset = i64") != std::string::npos, most > 1 << 10);
  }
}

TEST(Lowering, PositionsOnALongAxisAreNeitherRoundedNorWrapped) {
  const auto source_of = [](std::int64_t length, const std::function<Value*(Sketch&, Value*)>& draw) {
    Sketch s;
    s.output(draw(s, s.input({length})));
    return lower_fp16(s)->lowered().layers.front().candidates.front().tactic().kernels.front().text;
  };
  const auto shrink = [](Sketch& s, Value* x) {
    return s.op(Resize{.mode = Resize::Mode::kLinear, .shape = {floor_div(x->shape()[0], 1024)}, .scales = {0x1p-10F}},
                {x});
  };
  const auto reflect = [](Sketch& s, Value* x) { return s.op(Pad{Pad::Mode::kReflect, {1}, {1}}, {x}); };
  for (const std::int64_t length : {1 << 20, 1 << 30}) {
    EXPECT_EQ(source_of(length, shrink).find("using Real = double") != std::string::npos, length > 1 << 20);
    EXPECT_EQ(source_of(length, reflect).find("using Index = i64") != std::string::npos, length > 1 << 20);
  }
}

TEST(Lowering, NamesFromTheModelStayOutOfKernels) {
  Sketch s;
  Value* x = s.conv(s.input({1, 8, 4, 4}), 8);
  x->name = x->producer()->origins.front() = "*/ #error";
  s.output(x);
  const auto lowering = lower_fp16(s);
  for (const Candidate& candidate : lowering->lowered().layers.front().candidates) {
    for (const KernelSource& kernel : candidate.tactic().kernels)
      EXPECT_EQ(kernel.text.find("#error"), std::string::npos);
  }
}

TEST(Lowering, AnUnknownTierIsRefused) { EXPECT_THROW(limited_to_tier(describe_gpu(86), "volta"), Error); }

}  // namespace
}  // namespace ingot::cuda
