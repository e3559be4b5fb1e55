// Engines that would pass a careless check, and the choice that `best` makes.
#include <algorithm>

#include "graph/interpreter.h"
#include "graph/ops/movement.h"
#include "precision/built.h"
#include "precision/choices.h"
#include "precision/precision.h"

namespace ingot::test {
namespace {

TEST(Check, ADetectorKeepsItsScores) {
  for (const char* target : {"reference", "cpu"}) {
    Sketch s;
    // One detection, whose score comes from features that the boxes' features would drown in INT8.
    std::vector<double> gains(16, 600);
    std::fill(gains.begin() + 8, gains.end(), 1);
    Value* features = s.relu(s.mul(s.input({1, 16}, DType::kFloat32, 0.5, 1), s.listed({16}, gains)));
    std::vector<double> head(std::size_t{16} * 5);
    for (std::size_t row = 0; row < 16; ++row) head[row * 5 + (row < 8 ? row % 4 : 4)] = 0.125;
    s.output(s.matmul(features, s.listed({16, 5}, head)));
    const Built built(s, {.target = target, .precision = Precision::kInt8, .data = samples_of(s, 6)});
    EXPECT_EQ(built.share("int8"), 0) << target;
    EXPECT_EQ(built.said("1 layer kept in"), 1);
  }
}

TEST(Check, CoversEverySampleAndRepairsWithThoseThatFail) {
  for (const char* target : {"reference", "cpu"}) {
    Sketch s;
    // Only the first product sees how quiet a sample is.
    Value* x = s.op(Normalize{{1}}, {s.matmul(s.input({4, 16}), s.weights({16, 16}, 16))});
    s.output(s.linear(x, 16));
    const BuildOptions options{.target = target, .precision = Precision::kInt8, .data = samples_of(s, 40)};
    EXPECT_EQ(Built(s, options).arithmetic(), "int8 int8");
    for (float& number : options.data(13)->at("input0").as<float>()) number *= 0.01F;
    const Built built(s, options);
    EXPECT_EQ(built.arithmetic(), target == std::string("cpu") ? "fp32 int8" : "fp16 int8");
    EXPECT_EQ(built.said("on 40 samples"), 1);
    EXPECT_LT(built.report().errors.at(0).error, 0.1);
  }
}

void expect_no_repair_of_a_logit_that_cancels(Sketch& s, Value* features) {
  Value* logits = s.matmul(features, s.weights({16, 64}, 16));
  s.output(logits);
  const SampleSource data = samples_of(s, 1);
  std::vector<double> bias(64);
  bias[5] = 1e-6 - interpret(s.graph(), {data(0)->at("input0")}).front().number_at(5);
  s.output(s.add(logits, s.listed({64}, bias)));
  const Built built(s, {.precision = Precision::kFp16, .data = data});
  EXPECT_EQ(built.arithmetic(), "fp16");
  EXPECT_TRUE(built.report().repairs.empty());
  EXPECT_EQ(built.said("small by chance"), 1);
}

TEST(Check, ALogitThatCancelsInTheOnlySampleNeedsNoRepair) {
  Sketch reals, tokens;
  expect_no_repair_of_a_logit_that_cancels(reals, reals.input({1, 16}));
  Value* token = tokens.input({1}, DType::kInt64, 0, 49);
  expect_no_repair_of_a_logit_that_cancels(tokens, tokens.op(Gather{0}, {tokens.weights({50, 16}, 1), token}));
}

// Seven means of inputs near 1000, and a last channel with these weights.
Built built_with_quiet_channel(Sketch& s, double first_weight, double second_weight, std::size_t samples) {
  std::vector<double> head(std::size_t{16} * 8, 1.0 / 16);
  for (std::size_t row = 0; row < 16; ++row) head[row * 8 + 7] = row == 0 ? first_weight : row == 1 ? second_weight : 0;
  s.output(s.matmul(s.input({1, 16}, DType::kFloat32, 999, 1001), s.listed({16, 8}, head)));
  const SampleSource data = samples_of(s, samples);
  for (std::size_t i = 0; i < samples; ++i) {
    data(i)->at("input0").as<float>()[0] = 1000.1F;
    data(i)->at("input0").as<float>()[1] = 1000;
  }
  return {s, {.precision = Precision::kFp16, .data = data}};
}

TEST(Check, ADifferenceOfLargeInputsIsKeptOrWarnedOf) {
  Sketch once, twice;
  EXPECT_EQ(built_with_quiet_channel(once, 1, -1, 1).said("small by chance"), 1);
  const Built built = built_with_quiet_channel(twice, 1, -1, 2);
  EXPECT_EQ(built.arithmetic(), "fp32");
  EXPECT_EQ(built.said("small by chance"), 0);
}

TEST(Check, OneSampleShowsAChannelWhoseWeightsAreSmall) {
  Sketch s;
  const Built built = built_with_quiet_channel(s, 1e-7, 0, 1);
  EXPECT_EQ(built.arithmetic(), "fp32");
  EXPECT_EQ(built.said("small by chance"), 0);
}

TEST(Check, WarnsOfAThinMarginOnMadeUpInputs) {
  Sketch s;
  s.output(s.linear(s.input({4, 16}), 16));
  const Built roomy(s, {.precision = Precision::kFp16});
  EXPECT_EQ(roomy.said("may take it past"), 0);
  BuildOptions tight{.precision = Precision::kFp16, .tolerance = 2.5 * roomy.report().errors.at(0).error};
  EXPECT_EQ(Built(s, tight).said("may take it past"), 1);
  tight.data = samples_of(s, 1);
  EXPECT_EQ(Built(s, tight).said("may take it past"), 0);
}

TEST(Check, SaysWhenAnOutputCouldNotFail) {
  Sketch s;
  s.output(s.relu(s.sub(s.linear(s.input({4, 16}), 16), 100)));
  EXPECT_EQ(Built(s, {.precision = Precision::kFp16}).said("could not be checked"), 1);
}

// A target on which a product takes as long as `times` says for its arithmetic.
PrecisionReport best_on(Sketch& s, const std::map<Precision, double>& times, BuildOptions options) {
  options.precision = Precision::kBest;
  double finished_time = 0;
  const auto compile = [&](const Graph& graph) {
    Runnable runnable{[copy = std::make_shared<Graph>(graph.clone())](const std::vector<Tensor>& inputs) {
      return interpret(*copy, inputs);
    }};
    for (const Node& node : graph.nodes()) {
      if (multiplied_operands(node) > 0) runnable.microseconds += times.at(arithmetic_of(node));
    }
    return runnable;
  };
  const auto finish = [&](const Graph& graph) {
    Runnable runnable = compile(graph);
    finished_time = runnable.microseconds;
    return runnable;
  };
  Graph graph = s.graph().clone();
  PrecisionReport report = choose_precision(graph, prepare_precision(graph, options), options, {compile, finish});
  EXPECT_EQ(finished_time, compile(graph).microseconds) << "the builder keeps the last plan";
  EXPECT_LE(report.errors.at(0).error, report.tolerance);
  return report;
}

const std::map<Precision, double> kFastInt8{{Precision::kInt8, 1}, {Precision::kFp16, 2}, {Precision::kFp32, 50}};
const std::map<Precision, double> kSlowInt8{{Precision::kInt8, 3}, {Precision::kFp16, 2}, {Precision::kFp32, 50}};

TEST(Best, IsTheFastestMixWithinTheTolerance) {
  Sketch s;
  // The second of four products reads an offset that leaves INT8 no steps for the rest.
  Value* x = s.fn(Fn::kTanh, {s.linear(s.input({8, 16}), 16)});
  std::vector<double> offsets(16, 0);
  offsets[0] = 500;
  std::vector<double> ignores_offset(std::size_t{16} * 16);
  for (std::size_t i = 1; i < 16; ++i) ignores_offset[i * 17] = 1;
  x = s.matmul(s.relu(s.add(x, s.listed({16}, offsets))), s.listed({16, 16}, ignores_offset));
  s.output(s.linear(s.fn(Fn::kTanh, {s.linear(s.fn(Fn::kTanh, {x}), 16)}), 16));
  const SampleSource data = samples_of(s, 4);

  EXPECT_EQ(best_on(s, kFastInt8, {.data = data}).work_share["int8"], 0.75);
  EXPECT_LT(best_on(s, kFastInt8, {.data = data, .tolerance = 3e-3}).work_share["int8"], 0.5);
  PrecisionReport halves = best_on(s, kSlowInt8, {.data = data});
  EXPECT_EQ(halves.work_share["float16"], 1);
  EXPECT_EQ(halves.tolerance, 1e-2);
  EXPECT_TRUE(halves.summary.front().starts_with("INT8 is left out"));
  EXPECT_TRUE(halves.repairs.empty());
}

TEST(Best, CountsWhatRepairsCostWithoutInt8) {
  Sketch s;
  // In float16 these differences are off by some 3%, which only the INT8 tolerance allows.
  std::vector<double> differences(std::size_t{16} * 8);
  for (std::size_t row = 0; row < 16; ++row) differences[row * 8 + row / 2] = row % 2 == 0 ? 1 : -1;
  s.output(s.linear(s.matmul(s.input({8, 16}, DType::kFloat32, 99, 101), s.listed({16, 8}, differences)), 16));
  EXPECT_EQ(best_on(s, kSlowInt8, {.data = samples_of(s, 4)}).work_share["int8"], 0.5);
}

}  // namespace
}  // namespace ingot::test
