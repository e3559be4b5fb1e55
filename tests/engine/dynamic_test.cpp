// Sizes that the data decides, and many threads on one engine.
#include "graph/ops/dynamic.h"

#include "engine/support.h"
#include "graph/ops/movement.h"
#include "graph/ops/sources.h"
#include "graph/ops/views.h"

namespace ingot {
namespace {

// The negative elements of x, made positive, and a count up to their number, which has no edge from the search.
Graph negatives() {
  Graph graph;
  Value* x = graph.add_input("x", {DType::kFloat32, {Extent::of({"n", 1, 4, 50})}});
  Value* mask = add_named(graph, "less", Fn::kLess, {x, graph.add_constant(floats({}, {0}))});
  Value* where = add_named(graph, "search", NonZero{}, {mask});
  const Extent found = where->shape()[1];
  Value* picked = add_named(graph, "pick", Gather{0}, {x, add_named(graph, "flat", Reshape{{found}}, {where})});
  graph.add_output("picked", add_named(graph, "negate", Fn::kNeg, {picked}));
  graph.add_output("count", add_named(graph, "count", Iota{found}, {}));
  return graph;
}

// Each origin in turn stays behind on the first target, or leaves it.
std::vector<std::vector<TargetChain>> every_placement() {
  std::vector<std::vector<TargetChain>> placements{{}};
  for (const std::set<std::string>& refused : {std::set<std::string>{}, {"search"}, {"pick"}, {"less", "count"}}) {
    const auto target = std::make_shared<PickyTarget>("first");
    target->refuses = refused;
    placements.push_back({{target, make_reference_target()}});
  }
  return placements;
}

TEST(DataDependent, OutputsComeBackInTheirTrueShapeWhereverTheNodesRun) {
  const Warnings quiet;
  for (const std::vector<TargetChain>& chains : every_placement()) {
    Context context(Engine::deserialize(build_graph(negatives(), {}, chains).serialize()));
    EXPECT_TRUE(context.engine().output("picked").data_dependent);
    const NamedTensors two = context.run({{"x", floats({4}, {1, -2, 3, -4})}});
    const NamedTensors none = context.run({{"x", floats({4}, {1, 2, 3, 4})}});
    const NamedTensors three = context.run({{"x", floats({4}, {-5, -6, 3, -7})}});
    EXPECT_EQ(elements(two.at("picked")), (std::vector<float>{2, 4}));
    EXPECT_EQ(none.at("picked").dims(), Dims{0});
    EXPECT_EQ(elements(three.at("picked")), (std::vector<float>{5, 6, 7}));
    EXPECT_EQ(elements(three.at("count")), (std::vector<float>{0, 1, 2}));
  }
}

TEST(DataDependent, ACompiledStageEndsWhereASizeIsFound) {
  const auto target = std::make_shared<PickyTarget>("first");
  EXPECT_EQ(build_graph(negatives(), {}, {{target, make_reference_target()}}).prepare().stages.size(), 2);
  EXPECT_EQ(build_graph(negatives()).prepare().stages.size(), 1);
}

TEST(DataDependent, ABoundBufferIsFilledOrRefusedAsTooSmall) {
  const Warnings quiet;
  for (const std::vector<TargetChain>& chains : every_placement()) {
    Context context(build_graph(negatives(), {}, chains));
    const Tensor x = floats({4}, {1, -2, 3, -4});
    context.set_input_shape("x", x.dims());
    context.bind_input("x", x.data(), Memory::kHost);
    EXPECT_EQ(context.output_shape("picked"), Dims{-1});
    EXPECT_GE(context.max_output_shape("picked").at(0), 4);
    EXPECT_TRUE(fails([&] { context.late_output("picked"); }, ErrorCode::kInvalidArgument, {"no run"}));

    std::vector<float> picked(3);
    context.bind_output("picked", picked.data(), Memory::kHost, 4);
    EXPECT_TRUE(fails([&] { context.enqueue(); }, ErrorCode::kInvalidArgument, {"'picked'", "8 bytes"}));
    context.bind_output("picked", picked.data(), Memory::kHost, 12);
    context.enqueue();
    EXPECT_EQ(context.output_shape("picked"), Dims{2});
    EXPECT_EQ(picked, (std::vector<float>{2, 4, 0}));
    EXPECT_EQ(elements(context.late_output("count")), (std::vector<float>{0, 1}));
  }
}

TEST(DataDependent, AnInputMayCarryAShapeThatIsThenChecked) {
  Graph graph;
  Value* x = graph.add_input("x", {DType::kFloat32, {12}});
  Node* read = graph.add_node(ReadExtents{1, 100}, {graph.add_input("shape", {DType::kInt64, {2}})});
  read->origins = {"read"};
  const Shape shape{read->output(0)->shape()[1], read->output(1)->shape()[1]};
  graph.add_output("y", add_named(graph, "negate", Fn::kNeg, {add_named(graph, "reshape", Reshape{shape}, {x})}));

  for (const std::vector<TargetChain>& chains : every_placement()) {
    Context context(build_graph(graph, {}, chains));
    const auto run = [&](float rows, float columns) {
      return context.run({{"x", patterned({12})}, {"shape", floats({2}, {rows, columns}).converted(DType::kInt64)}});
    };
    EXPECT_EQ(run(3, 4).at("y").dims(), (Dims{3, 4}));
    EXPECT_TRUE(fails([&] { run(5, 5); }, ErrorCode::kInvalidArgument, {"25", "12"}));
    EXPECT_EQ(run(6, 2).at("y").dims(), (Dims{6, 2}));
  }
}

TEST(DataDependent, AnInputThatWasBuiltInMustKeepItsValues) {
  const auto import = [](NamedTensors& fixed) {
    fixed["x"] = patterned({2, 4}, 1);
    return dense_layer();
  };
  const Engine engine = Engine::deserialize(build_engine(import, {}, {.target = "reference"}).serialize());
  Context context(engine);
  EXPECT_EQ(context.run(synthetic_inputs(engine)).at("y").dims(), (Dims{2, 3}));
  EXPECT_TRUE(fails(
      [&] {
        context.run({{"x", patterned({2, 4}, 2)}});
      },
      ErrorCode::kInvalidArgument, {"input 'x'", "other values"}));
}

TEST(Threads, AgreeOnTheReference) { expect_threads_agree_and_do_not_grow({.target = "reference"}); }
TEST(Threads, AgreeOnTheCpu) { expect_threads_agree_and_do_not_grow({.target = "cpu", .fallback = false}); }

}  // namespace
}  // namespace ingot
