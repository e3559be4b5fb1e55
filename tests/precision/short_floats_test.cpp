#include <algorithm>
#include <cfloat>
#include <cmath>

#include "graph/interpreter.h"
#include "precision/built.h"
#include "precision/precision.h"
#include "precision/sensitivity.h"
#include "precision/synthetic.h"

namespace ingot::test {
namespace {

const BuildOptions kHalf{.precision = Precision::kFp16};

TEST(ShortFloats, AHealthyModelNeedsNoRepair) {
  for (const auto& [precision, type] :
       {std::pair{Precision::kFp16, "float16"}, {Precision::kBf16, "bfloat16"}, {Precision::kTf32, "tf32"}}) {
    Sketch s;
    convolution_chain(s, 1);
    Built built(s, {.precision = precision});
    EXPECT_EQ(built.share(type), 1) << type;
    EXPECT_TRUE(built.report().repairs.empty());
    EXPECT_EQ(built.said("synthetic inputs, as no data was given"), 1);
    EXPECT_GT(built.fresh_error(), 1e-5);
    EXPECT_LT(built.fresh_error(), 1e-2);
  }
}

TEST(ShortFloats, Fp32RoundsNothingAndTheCpuClaimsNothingElse) {
  Sketch s;
  convolution_chain(s, 1);
  EXPECT_EQ(Built(s, {}).arithmetic(), "fp32 fp32");
  const Built on_cpu(s, {.target = "cpu", .precision = Precision::kFp16});
  EXPECT_EQ(on_cpu.arithmetic(), "fp32 fp32");
  EXPECT_EQ(on_cpu.said("computes in FP32"), 1);
}

TEST(ShortFloats, VanishingAndExplodingTensorsAreRescaled) {
  for (const auto& [gain, words] : {std::pair{1e-3, "underflow"}, {1e3, "overflow"}}) {
    Sketch s;
    convolution_chain(s, 4, gain);
    Built built(s, kHalf);
    EXPECT_EQ(built.share("float16"), 1);
    EXPECT_LT(built.fresh_error(), 3e-3);
    EXPECT_EQ(built.said(words), 1);
  }
}

TEST(ShortFloats, ATensorThatSpansTooMuchIsMultipliedInBfloat) {
  Sketch s;
  std::vector<double> gains(16, 1e-2);
  gains[0] = 1e9;
  Value* wide = s.relu(s.mul(s.fn(Fn::kTanh, {s.input({32, 16})}), s.listed({16}, gains)));
  std::vector<double> weights(16 * 4, 1);
  std::fill_n(weights.begin(), 4, 0);
  s.output(s.matmul(wide, s.listed({16, 4}, weights)));
  Built built(s, kHalf);
  EXPECT_EQ(built.arithmetic(), "bf16");
  EXPECT_LT(built.fresh_error(), 1e-2);
  EXPECT_EQ(built.said("span more than float16"), 1);
}

TEST(ShortFloats, OnlyTheSensitiveLayerIsWidened) {
  Sketch s;
  Value* x = s.input({8, 16});
  for (int layer = 0; layer < 9; ++layer) {
    // The normalisation takes the offset away again, but float16 would have kept little else.
    x = layer == 5 ? s.op(Normalize{{1}}, {s.add(s.linear(x, 16), 2000)}) : s.fn(Fn::kTanh, {s.linear(x, 16)});
  }
  s.output(x);
  Built built(s, kHalf);
  EXPECT_EQ(built.arithmetic(), "fp16 fp16 fp16 fp16 fp16 fp32 fp16 fp16 fp16");
  EXPECT_LT(built.fresh_error(), 1e-2);
  EXPECT_EQ(built.said("1 layer kept in float32"), 1);
  EXPECT_TRUE(fails_with("that is not pinned", [&] {
    Built(s, {.precision = Precision::kFp16, .pins = {{"*", Precision::kFp16}}});
  }));
}

TEST(ShortFloats, MasksIndicesAndStatisticsStayWide) {
  Sketch s;
  Value* mask = s.mul(s.sub(1, s.input({4, 4})), -FLT_MAX);
  Value* scores = s.matmul(s.input({4, 8}), s.input({8, 4}));
  Value* masked = s.add(scores, mask);
  s.output(s.softmax(masked, 1));
  Value* mildly_masked = s.add(scores, s.mul(s.sub(1, s.input({4, 4})), -1e4));
  s.output(s.softmax(mildly_masked, 1));
  Value* positions = s.reshape(s.cast(s.op(Iota{5000}, {}), DType::kFloat32), {5000, 1});
  Value* angles = s.matmul(positions, s.constant({1, 4}));
  s.output(s.fn(Fn::kSin, {angles}));
  Value* variance = s.add(s.reduce(Reduce::Kind::kMean, s.mul(scores, scores), {1}), 1e-12);
  s.output(s.mul(scores, variance));
  assign_precision(s.graph(), Precision::kFp16);
  EXPECT_TRUE(scores->narrowed);
  for (const Value* wide : {mask, masked, mildly_masked, positions, angles, variance})
    EXPECT_FALSE(wide->narrowed) << wide->name;
  EXPECT_TRUE(angles->producer()->narrowed_operands.empty());
}

TEST(ShortFloats, NoConversionStandsBetweenLayers) {
  for (const Precision precision : {Precision::kFp16, Precision::kInt8}) {
    Sketch s;
    Value* x = bottleneck(s, s.pool(Pool::Kind::kMax, s.activation({1, 16, 8, 8}), square(2, 2, 0)), 16, 1);
    s.output(s.conv(s.concat(1, {s.slice(x, 1, 0, 8), s.conv(x, 8)}), 8));
    assign_precision(s.graph(), precision);
    for (const Node& node : s.graph().nodes()) {
      if (node.as<Conv>() == nullptr || node.input(0)->producer() == nullptr) continue;
      EXPECT_TRUE(node.input(0)->narrowed == node.narrowed_operands.at(0)) << describe(node);
    }
  }
}

TEST(ShortFloats, AHalfTypedModelMultipliesInHalves) {
  Sketch s;
  s.output(s.linear(s.input({4, 8}, DType::kFloat16), 8));
  EXPECT_EQ(Built(s, {}).arithmetic(), "fp16");
}

TEST(Pins, HoldOrSayWhyNot) {
  Sketch s;
  convolution_chain(s, 2);
  Built wide(s, {.precision = Precision::kFp16, .pins = {{"n?", Precision::kBf16}, {"n2", Precision::kFp32}}});
  EXPECT_EQ(wide.arithmetic(), "bf16 fp32 bf16");
  EXPECT_EQ(Built(s, {.pins = {{"*4", Precision::kFp16}}}).arithmetic(), "fp32 fp32 fp16");
  EXPECT_EQ(Built(s, {.pins = {{"n0", Precision::kInt8}}}).said("it has no INT8 form"), 1);
  EXPECT_TRUE(fails_with("'head*' matches no node", [&] { Built(s, {.pins = {{"head*", Precision::kFp32}}}); }));
}

TEST(Pins, OnAPointwiseNodeHoldOrSayWhyNot) {
  Sketch s;
  convolution_chain(s, 2);
  const Built narrow(s, {.pins = {{"n1", Precision::kFp16}}});
  EXPECT_EQ(narrow.arithmetic(), "fp32 fp32 fp32");
  EXPECT_EQ(narrow.said("'n1' cannot compute in fp16"), 1);
  const Built wide(s, {.precision = Precision::kFp16, .pins = {{"n3", Precision::kFp32}}});
  EXPECT_EQ(wide.said("follows conv 'n2', which still multiplies in fp16"), 1);
  const Built layer(s, {.precision = Precision::kFp16, .pins = {{"n2", Precision::kFp32}, {"n3", Precision::kFp32}}});
  EXPECT_EQ(layer.said("pin"), 0);
}

TEST(Pins, KeepAShortcutOutOfInt8) {
  for (const bool pinned : {false, true}) {
    Sketch s;
    Value* x = s.relu(s.activation({1, 16, 8, 8}));
    s.output(s.add(x, s.conv(x, 16)));
    BuildOptions options{.precision = Precision::kInt8, .uncalibrated_int8 = true};
    if (pinned) options.pins = {{x->producer()->origins.front(), Precision::kFp32}};
    const Built built(s, options);
    const auto& nodes = built.graph().nodes();
    const auto is_int8 = [](const Node& node) { return node.output()->storage().dtype == DType::kInt8; };
    EXPECT_EQ(std::any_of(nodes.begin(), nodes.end(), is_int8), !pinned);
  }
}

TEST(Sensitivity, FindsFewLayersAmongManyInFewTrials) {
  std::vector<double> errors(500, 1e-4);
  errors[123] = 0.5;
  errors[124] = INFINITY;
  int trials = 0;
  const auto error_of = [&](const std::function<bool(std::size_t)>& is_narrow) {
    ++trials;
    double squares = 0;
    for (std::size_t i = 0; i < errors.size(); ++i) squares += is_narrow(i) ? errors[i] * errors[i] : 0;
    return std::sqrt(squares);
  };
  WideningProblem problem{.costs = std::vector<double>(errors.size(), 1), .target = 1e-2};
  problem.error_of_only = [&](std::size_t first, std::size_t last) {
    return error_of([&](std::size_t i) { return i >= first && i < last; });
  };
  problem.error_with = [&](const std::vector<std::size_t>& wide) {
    return error_of([&](std::size_t i) { return std::find(wide.begin(), wide.end(), i) == wide.end(); });
  };
  const std::vector<Widening> found = find_widening(problem);
  ASSERT_EQ(found.size(), 2);
  EXPECT_EQ(found[0].layer, 124);
  EXPECT_EQ(found[1].layer, 123);
  EXPECT_LE(trials, 42);
}

TEST(Synthetic, InputsAreValidForTheirUses) {
  Sketch s;
  s.output(s.op(Gather{0}, {s.constant({7, 2}), s.reshape(s.input({10, 20}, DType::kInt64), {200})}));
  s.output(s.fn(Fn::kLog, {s.mul(s.input({200}), 2)}));
  const std::vector<Tensor> inputs = synthetic_inputs(s.graph(), {}, 0);
  const auto [least, most] = std::ranges::minmax(inputs[0].as<std::int64_t>());
  EXPECT_EQ(least, 0);
  EXPECT_EQ(most, 6);
  EXPECT_GT(std::ranges::min(inputs[1].as<float>()), 0);
}

}  // namespace
}  // namespace ingot::test
