// Sizes that the data decides, and many threads on one engine.
#include "graph/ops/dynamic.h"

#include <malloc.h>

#include <barrier>
#include <random>
#include <thread>

#include "base/checksum.h"
#include "engine/support.h"
#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/ops/reduce.h"
#include "graph/ops/sources.h"
#include "graph/ops/views.h"
#include "graph/ops/window.h"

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

Graph small_network() {
  Graph graph;
  const Shape shape{Extent::of({"batch", 1, 2, 4}), 3, Extent::of({"height", 1, 8, 24}),
                    Extent::of({"width", 1, 8, 24})};
  Value* x = graph.add_input("x", {DType::kFloat32, shape});
  const Window window{{3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}};
  x = add_named(graph, "conv", Conv{window}, {x, graph.add_constant(patterned({8, 3, 3, 3}))});
  x = add_named(graph, "pool", Reduce{Reduce::Kind::kMean, {2, 3}}, {add_named(graph, "relu", Fn::kRelu, {x})});
  x = add_named(graph, "flatten", Reshape{{shape[0], 8}}, {x});
  x = add_named(graph, "dense", MatMul{}, {x, graph.add_constant(patterned({8, 5}))});
  graph.add_output("y", add_named(graph, "softmax", Softmax{1}, {x}));
  return graph;
}

std::uint64_t answer_for_shape(Context& context, int index) {
  std::minstd_rand random(index + 1);
  random.discard(2);
  const auto up_to = [&](std::int64_t most) { return 1 + static_cast<std::int64_t>(random()) % most; };
  const Tensor y = context.run({{"x", patterned({up_to(4), 3, up_to(24), up_to(24)}, index)}}).at("y");
  return checksum({static_cast<const char*>(y.data()), y.bytes()});
}

class Threads : public testing::TestWithParam<const char*> {};

TEST_P(Threads, EightContextsMatchOneBitForBitAndDoNotGrow) {
  constexpr int kThreads = 8;
  constexpr int kShapes = 1000;
  const MachineInfo machine = machine_info();
  if (GetParam() == std::string("cuda") && machine.auto_target != "cuda") GTEST_SKIP() << "there is no GPU";
  const std::string bytes = build_graph(small_network(), {.target = GetParam(), .fallback = false}).serialize();
  std::vector<std::uint64_t> expected(kShapes);
  Context alone(Engine::deserialize(bytes), {.threads = 1});
  for (int i = 0; i < kShapes; ++i) expected[i] = answer_for_shape(alone, i);

  // Each thread walks its share three times, and the heap is read whenever all have finished a walk.
  const Engine engine = Engine::deserialize(bytes);  // Not yet prepared, so that they race for that too.
  std::vector<std::size_t> heap_bytes;
  std::barrier walked(kThreads, [&]() noexcept { heap_bytes.push_back(mallinfo2().uordblks + mallinfo2().hblkhd); });
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([&, thread] {
      Context context(engine, {.threads = 2});
      for (int walk = 0; walk < 3; ++walk) {
        for (int i = thread; i < kShapes; i += kThreads) EXPECT_EQ(answer_for_shape(context, i), expected[i]) << i;
        walked.arrive_and_wait();
      }
    });
  }
  threads.clear();
  EXPECT_LE(heap_bytes.at(2), heap_bytes.at(1) + (256 << 10));
}

INSTANTIATE_TEST_SUITE_P(On, Threads, testing::Values("reference", "cpu", "cuda"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace ingot
