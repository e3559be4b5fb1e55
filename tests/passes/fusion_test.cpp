#include <gtest/gtest.h>

#include "passes/checks.h"
#include "passes/simplify.h"
#include "sketch/blocks.h"

namespace ingot::test {
namespace {

std::string kernels_of(Sketch& s, Value* last, const FusionPolicy& policy = typical_policy()) {
  s.output(last);
  Graph graph = s.graph().clone();
  simplify(graph);
  split_normalizations(graph, policy.holds_rows);
  expect_same_results(s, graph);
  return kernels(graph, policy);
}

const std::string kLayerNorm = "reduce sub mul reduce add sqrt reciprocal mul mul add*";

TEST(Fusion, EncoderLayerIsSevenKernels) {
  for (const bool dynamic : {false, true}) {
    Sketch s(dynamic);
    Value* x = s.input({s.open("batch", {1, 2}), s.open("tokens", {5, 3}), 16});
    EXPECT_EQ(kernels_of(s, encoder_layer(s, x, s.input({x->shape()[0], 1, 1, x->shape()[1]}), 2)),
              "matmul add* | attention* | matmul add add* | " + kLayerNorm +
                  " | matmul add gelu* | matmul add add* | " + kLayerNorm);
  }
}

TEST(Fusion, VisionLayerIsSevenKernels) {
  for (const std::int64_t batch : {0, 1, 3}) {
    Sketch s(batch == 0);
    EXPECT_EQ(
        kernels_of(s, vision_layer(s, s.input({s.open("batch", {std::max<std::int64_t>(batch, 1), 2}), 5, 16}), 2)),
        kLayerNorm + " | matmul add* | attention* | matmul add add* | " + kLayerNorm +
            " | matmul add gelu* | matmul add add*");
  }
}

TEST(Fusion, TheResidualJoinsTheMainPathSoThatTheShortcutCanRunBesideIt) {
  Sketch s;
  EXPECT_EQ(kernels_of(s, bottleneck(s, s.input({1, 4, 4, 4}), 8, 2)),
            "conv add relu* | conv add relu* | conv add* | conv add add relu*");
}

TEST(Fusion, GatedSumIsOneKernel) {
  Sketch s;
  Value* sum = nullptr;
  for (int stream = 0; stream < 3; ++stream) {
    Value* x = s.input({2, 4, 3, 3});
    Value* gated = s.mul(x, s.conv(s.reduce(Reduce::Kind::kMean, x, {2, 3}), 4));
    sum = sum != nullptr ? s.add(sum, gated) : gated;
  }
  EXPECT_EQ(kernels_of(s, sum),
            "reduce* | conv add* | reduce* | conv add* | reduce* | conv add* | mul mul add mul add*");
}

TEST(Fusion, ScoresOfATwoWaySoftmaxAreStoredOnce) {
  Sketch s;
  Value* image = s.input({1, 6, 4}, DType::kFloat32, -0.5, 0.5);
  EXPECT_EQ(
      kernels_of(s, two_way_softmax(s, image, s.input({1, 4, 5}))),
      "matmul mul* | statistics* reciprocal* | sub exp mul reduce sub exp reduce reciprocal mul mul sqrt reduce*");
}

TEST(Fusion, DoesNotStoreWhatItsReaderCanWorkOut) {
  Sketch s;
  EXPECT_EQ(kernels_of(s, s.op(Normalize{{1}, 1e-5F, false}, {s.linear(s.input({3, 4}), 8)})),
            "matmul add* | mul reduce add sqrt reciprocal mul*");
}

TEST(Fusion, NeverClosesACycle) {
  Sketch s;
  Value* x = s.conv(s.input({1, 4, 3, 3}), 4);
  EXPECT_EQ(kernels_of(s, s.add(x, s.transpose(x, {0, 1, 3, 2}))), "conv add* | add*");
}

TEST(Fusion, RepeatsOnlyCheapWork) {
  for (const int length : {1, 6}) {
    Sketch s;
    Value* scale = s.input({4, 1});
    for (int i = 0; i < length; ++i) scale = s.fn(Fn::kTanh, {scale});
    EXPECT_EQ(kernels_of(s, s.mul(s.input({4, 9}), scale)),
              length == 1 ? "tanh mul*" : "tanh tanh tanh tanh tanh tanh* | mul*");
  }
}

TEST(Fusion, FollowsThePolicy) {
  FusionPolicy policy = typical_policy();
  policy.fuses_stores = [](const Node& /*anchor*/) { return false; };
  policy.fuses_loads = [](const Node& /*anchor*/, int operand) { return operand == 0; };
  Sketch s;
  Value* a = s.relu(s.input({3, 4}));
  EXPECT_EQ(kernels_of(s, s.relu(s.matmul(a, s.fn(Fn::kNeg, {s.input({4, 2})}))), policy),
            "neg* | relu matmul* | relu*");
}

TEST(Fusion, BoundsItsKernels) {
  Sketch s;
  Value* sum = s.input({3});
  for (int i = 0; i < 100; ++i) sum = i < 50 ? s.add(sum, s.input({3})) : s.relu(s.fn(Fn::kSin, {sum}));
  s.output(sum);
  const std::vector<Fusion> fusions = plan_fusions(s.graph(), typical_policy());
  EXPECT_EQ(fusions.size(), 4);
  for (const Fusion& fusion : fusions) EXPECT_TRUE(fusion.nodes.size() <= 64 && fusion.inputs.size() <= 24);
}

TEST(SplitNormalizations, ComputesInFloat32AndKeepsTheResultsStorage) {
  Sketch s;
  Value* half = s.op(Softmax{1, true}, {s.input({3, 9}, DType::kFloat16)});
  Value* narrowed = s.op(Normalize{{0}, 1e-5F}, {s.input({9, 3})});
  narrowed->narrowed = Storage{DType::kFloat16, 2};
  s.output(half);
  s.output(narrowed);
  Graph graph = s.graph().clone();
  split_normalizations(graph, typical_policy().holds_rows);
  expect_same_results(s, graph);
  for (const Node& node : graph.nodes()) {
    const Value* result = node.output();
    EXPECT_EQ(result->storage().dtype, result->is_graph_output() ? DType::kFloat16 : DType::kFloat32);
  }
  EXPECT_EQ(graph.outputs()[1]->name, narrowed->name);
}

}  // namespace
}  // namespace ingot::test
