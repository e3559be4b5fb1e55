#include <cmath>

#include "base/failure.h"
#include "graph/builder.h"
#include "graph/inference.h"
#include "graph/interpreter.h"
#include "graph/loops.h"
#include "graph/ops/sources.h"
#include "graph/ops/window.h"

namespace ingot::test {
namespace {

Extent open_extent(const std::string& name) { return Extent::of({name, 1, 2, 8}); }

Graph shifted_relu() {
  Graph graph;
  GraphBuilder build(graph, nullptr, {"layer"});
  Value* x = graph.add_input("x", {DType::kFloat32, {open_extent("n"), 3}});
  graph.add_output("y", build.apply(Fn::kRelu, {build.apply(Fn::kAdd, {x, build.scalar(0.5)})}));
  return graph;
}

TEST(Graph, PrintsOneLineANode) {
  EXPECT_EQ(to_string(shifted_relu()),
            "%0: float32[n, 3] = input 'x'\n%1: float32[n, 3] = add(%0, 0.5)  # layer\n"
            "%2: float32[n, 3] = relu(%1)  # layer\noutput 'y' = %2\n");
}

TEST(Graph, ACloneIsEditedOnItsOwn) {
  const Graph original = shifted_relu();
  Graph copy = original.clone();
  copy.replace_uses(copy.nodes().front().output(), copy.inputs()[0]);
  copy.remove_dead();
  verify(copy);
  verify(original);
  const Tensor x = filled(DType::kFloat32, {1, 3}, 1);
  EXPECT_EQ(copy.nodes().size(), 1);
  EXPECT_EQ(interpret(copy, {x})[0].number_at(0), 1);
  EXPECT_EQ(interpret(original, {x})[0].number_at(0), 1.5);
}

TEST(Graph, VerifyFindsBadOrderAndTypes) {
  Graph cyclic = shifted_relu();
  cyclic.set_input(&cyclic.nodes().front(), 0, cyclic.outputs()[0]);
  EXPECT_TRUE(fails_with("before it is made", [&] { verify(cyclic); }));
  Graph mistyped = shifted_relu();
  mistyped.add_typed_node(Pointwise{Fn::kNeg}, mistyped.inputs(), {{DType::kInt8, {3}}});
  EXPECT_TRUE(fails_with("int8[3]", [&] { verify(mistyped); }));
}

TEST(Graph, WhatIsUnprovenIsCheckedWhenShapesAreKnown) {
  Graph graph;
  GraphBuilder build(graph);
  Value* a = graph.add_input("a", {DType::kFloat32, {open_extent("n")}});
  Value* b = graph.add_input("b", {DType::kFloat32, {open_extent("m")}});
  graph.add_output("y", build.apply(Fn::kAdd, {a, b}));
  EXPECT_TRUE(build.apply(Fn::kAdd, {b, a})->type() == graph.outputs()[0]->type());
  const auto ones = [](std::int64_t count) { return filled(DType::kFloat32, {count}, 1); };
  EXPECT_EQ(interpret(graph, {ones(3), ones(3)})[0].number_at(2), 2);
  EXPECT_TRUE(fails_with("m = 4", [&] { interpret(graph, {ones(3), ones(4)}); }));
  EXPECT_TRUE(fails_with("'a' must be float32", [&] { interpret(graph, {ones(3).converted(DType::kInt8), ones(3)}); }));
  EXPECT_TRUE(fails_with("'a' float32[n]", [&] { build.apply(Fn::kAdd, {a, build.constant(ones(9))}); }));
}

TEST(Graph, KeepsTheNodeThatFindsAnExtent) {
  Graph graph;
  const Values none;
  const Extent found = Inference("search", none).fresh_symbol("count", 10);
  Value* x = graph.add_input("x", {DType::kFloat32, {10}});
  graph.add_typed_node(Pointwise{Fn::kNeg}, {x}, {{DType::kFloat32, {found}}});
  graph.add_node(Pointwise{Fn::kAbs}, {x});
  graph.add_output("count", graph.add_node(ExtentValues{{}, {found}}, {})->output());
  graph.remove_dead();
  ASSERT_EQ(graph.nodes().size(), 2);
  EXPECT_EQ(describe(graph.nodes().front()), "neg");
}

TEST(Op, LoadsWhatItStored) {
  const Op conv = Conv{{{3}, {2}, {1}, {open_extent("pad")}, {0}}, 4};
  EXPECT_TRUE(Op::load(conv.name(), conv.attributes()).as<Conv>()->window == conv.as<Conv>()->window);
  EXPECT_TRUE(fails_with("'warp'", [&] { Op::load("warp", conv.attributes()); }));
}

TEST(Storage, RoundsAsMemoryWould) {
  const auto stored = [](double value, const Storage& storage) {
    return round_through(filled(DType::kFloat32, {}, value), storage).number_at(0);
  };
  EXPECT_EQ(stored(0x1p-40, {DType::kFloat16}), 0);
  EXPECT_EQ(stored(0x1p-40, {DType::kFloat16, 0x1p-40F}), 0x1p-40);
  EXPECT_EQ(stored(1.25, {DType::kInt8, 0.5F}), 1);
  EXPECT_EQ(stored(-1000, {DType::kInt8, 0.5F}), -64);
  EXPECT_EQ(stored(2049, {.tf32 = true}), 2050);
}

TEST(Storage, WeightScalesSuitEachChannel) {
  const std::vector<float> weights{0, 0, 0, 1.27F, 0.333333F, 0.0707107F, -12.8F, 0.3F, 12.7F};
  const Tensor tensor = Tensor::borrow(DType::kFloat32, {3, 3}, weights.data());
  const std::vector<float> scales = weight_scales(tensor, 0, DType::kInt8);
  EXPECT_EQ(scales[0], 1);
  EXPECT_FLOAT_EQ(scales[1], 0.01F);
  EXPECT_FLOAT_EQ(scales[2], 0.1F);
  EXPECT_EQ(weight_scales(tensor, 0, DType::kFloat16)[0], 1);
  for (const double extreme : {1e-9, 1e9}) {
    EXPECT_NEAR(round_weights(filled(DType::kFloat32, {1}, extreme), 0, {DType::kFloat16}).number_at(0) / extreme, 1,
                1e-3);
  }
}

}  // namespace
}  // namespace ingot::test
