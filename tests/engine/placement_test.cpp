#include <random>

#include "base/log.h"
#include "builder/planner.h"
#include "engine/support.h"
#include "graph/interpreter.h"
#include "runtime/engine_state.h"
#include "runtime/plan_choice.h"

namespace ingot {
namespace {

struct Fallback : testing::Test {
  Engine build(const Graph& graph, const BuildOptions& options = {}) const {
    return build_graph(graph, options, {{first, second, make_reference_target()}});
  }

  // "first first" for two stages on the first target, with "-" for the reference.
  static std::string stages_of(const Engine& engine) {
    std::vector<std::string> names;
    for (const StageReport& stage : engine.prepare().stages) {
      names.push_back(stage.architecture.empty() ? "-" : stage.architecture);
    }
    return join(names, " ");
  }

  static void expect_right(const Engine& engine, const Graph& graph) {
    const Tensor x = patterned({3, 4});
    const NamedTensors outputs = Context(engine).run({{"x", x}});
    const std::vector<Tensor> expected = interpret(graph, {x});
    for (std::size_t i = 0; i < expected.size(); ++i) {
      EXPECT_EQ(elements(outputs.at(graph.output_names()[i])), elements(expected[i])) << graph.output_names()[i];
    }
  }

  std::shared_ptr<PickyTarget> first = std::make_shared<PickyTarget>("first");
  std::shared_ptr<PickyTarget> second = std::make_shared<PickyTarget>("second");
  Warnings warnings;
};

TEST_F(Fallback, ARefusedNodeMovesToTheFirstTargetThatTakesIt) {
  first->refuses = {"bias", "relu"};
  second->refuses = {"relu"};
  const Engine engine = Engine::deserialize(build(dense_layer()).serialize());
  EXPECT_EQ(stages_of(engine), "first second -");
  expect_right(engine, dense_layer());
  const std::vector<MovedNode>& moved = engine.prepare().moved;
  ASSERT_EQ(moved.size(), 2);
  EXPECT_EQ(formatted("{} {} {}: {}", moved[1].name, moved[1].from, moved[1].to, moved[1].reason),
            "relu first reference: first dislikes it");
  EXPECT_EQ(warnings.lines.size(), 1);
}

TEST_F(Fallback, ANodeThatFailsWhileCompilingMovesAlone) {
  first->refuses_late = {"bias"};
  const Engine engine = build(dense_layer());
  EXPECT_EQ(stages_of(engine), "first second first");
  EXPECT_EQ(engine.prepare().moved.at(0).reason, "all its tactics failed");
  expect_right(engine, dense_layer());
}

TEST_F(Fallback, StagesThatStayAreNotCompiledAgain) {
  first->refuses = {"bias"};
  second->refuses_late = {"bias"};
  EXPECT_EQ(stages_of(build(dense_layer())), "first - first");
  EXPECT_EQ(first->compilations, 2);
}

TEST_F(Fallback, AnyFailureOfATargetMovesItsStage) {
  first->after_compiling = [](auto&, auto&) { throw std::out_of_range("a bug"); };
  second->after_compiling = [](auto&, auto&) { throw NodesRefused({"no such node"}, "confused"); };
  const Engine engine = build(dense_layer());
  EXPECT_EQ(stages_of(engine), "-");
  EXPECT_EQ(engine.prepare().moved.at(0).reason, "internal error: a bug");
}

TEST_F(Fallback, WithoutItEveryNodeIsListed) {
  first->refuses = {"product", "relu"};
  EXPECT_TRUE(fails([&] { build(dense_layer(), {.fallback = false}); }, ErrorCode::kUnsupported,
                    {"2 nodes", "matmul 'product': first dislikes it", "'relu'"}));
  EXPECT_EQ(first->compilations, 0);
  first->refuses.clear();
  first->refuses_late = {"bias"};
  EXPECT_TRUE(fails([&] { build(dense_layer(), {.fallback = false}); }, ErrorCode::kUnsupported, {"'bias'"}));
}

TEST_F(Fallback, ParallelBranchesShareTheirStages) {
  Graph graph;
  Value* x = graph.add_input("x", {DType::kFloat32, {3, 4}});
  for (const Fn fn : {Fn::kSin, Fn::kCos, Fn::kExp, Fn::kTanh}) {
    Value* moved = add_named(graph, "moved", Fn::kErf, {add_named(graph, "before", fn, {x})});
    graph.add_output(to_string(fn), add_named(graph, "after", Fn::kAtan, {moved}));
  }
  first->refuses = {"moved"};
  const Engine engine = build(graph);
  EXPECT_EQ(stages_of(engine), "first second first");
  expect_right(engine, graph);
}

TEST_F(Fallback, OutputsMayBeInputsConstantsAndEachOther) {
  for (const bool with_nodes : {false, true}) {
    Graph graph;
    Value* x = graph.add_input("x", {DType::kFloat32, {3, 4}});
    graph.add_output("same", x);
    graph.add_output("fixed", graph.add_constant(patterned({2})));
    Value* last = with_nodes ? add_named(graph, "moved", Fn::kCos, {add_named(graph, "kept", Fn::kSin, {x})}) : x;
    graph.add_output("one", last);
    graph.add_output("two", last);
    first->refuses = {"moved"};
    expect_right(build(graph), graph);
  }
}

TEST_F(Fallback, RandomGraphsAnswerAlikeWhereverTheyAreCut) {
  std::mt19937 random(7);
  first->refuses = {"0", "1"};
  first->refuses_late = {"2"};
  second->refuses = {"0"};
  for (int trial = 0; trial < 40; ++trial) {
    Graph graph;
    Values values{graph.add_input("x", {DType::kFloat32, {3, 4}}), graph.add_constant(patterned({3, 4}, trial))};
    const auto any = [&] { return values[random() % values.size()]; };
    for (int i = 0; i < 20; ++i) {
      values.push_back(
          add_named(graph, std::to_string(random() % 6), i % 2 == 0 ? Fn::kAdd : Fn::kSub, {any(), any()}));
    }
    for (int i = 0; i < 5; ++i) graph.add_output(std::to_string(i), any());

    EngineContents contents;
    contents.graph = std::make_shared<Graph>(graph.clone());
    contents.plans = {plan_graph(graph, {first, second, make_reference_target()}, {})};
    expect_right(make_engine(contents, {}), graph);
  }
}

TEST_F(Fallback, AWarningOfEveryStageIsSaidOnceForEachBuild) {
  first->after_compiling = [](auto&, auto&) { log_warning("take care"); };
  first->refuses = {"bias"};
  build(dense_layer());
  build(dense_layer());
  EXPECT_EQ(first->compilations, 4);
  EXPECT_EQ(std::count(warnings.lines.begin(), warnings.lines.end(), "take care"), 2);
}

// An engine whose only plan is for a GPU that does not exist.
Engine engine_for_another_gpu(std::vector<TargetChain> more = {}) {
  const auto gpu = std::make_shared<PickyTarget>("cuda:sm_11");
  gpu->after_compiling = [](CompiledStage& stage, auto&) { stage = {"cuda", "sm_11"}; };
  more.insert(more.begin(), {gpu, make_reference_target()});
  return Engine::deserialize(build_graph(dense_layer(), {}, more).serialize());
}

TEST_F(Fallback, AnEngineThatFitsNoDeviceIsPlannedAgainWithOneWarning) {
  const Engine engine = engine_for_another_gpu();
  const Tensor x = patterned({3, 4});
  const std::vector<float> expected = elements(interpret(dense_layer(), {x}).front());
  for (int i = 0; i < 2; ++i) {
    const std::vector<float> found = elements(Context(engine).run({{"x", x}}).at("y"));
    for (std::size_t j = 0; j < expected.size(); ++j) EXPECT_NEAR(found.at(j), expected[j], 1e-5);
  }
  ASSERT_EQ(warnings.lines.size(), 1);
  EXPECT_NE(warnings.lines[0].find("built for cuda:sm_11"), std::string::npos);
  EXPECT_NE(warnings.lines[0].find(", in FP32;"), std::string::npos);
}

TEST_F(Fallback, AStoredPlanThatFitsIsPreferredToPlanningAgain) {
  EXPECT_EQ(engine_for_another_gpu({{second, make_reference_target()}}).prepare().target, "second");
  EXPECT_TRUE(warnings.lines.empty());
}

TEST_F(Fallback, TheLeanRuntimeRefusesNamingBothSides) {
  const Engine engine = engine_for_another_gpu();
  const Replanner replanner = set_replanner(nullptr);
  EXPECT_TRUE(fails([&] { engine.prepare(); }, ErrorCode::kUnsupported, {"cuda:sm_11", "this machine has"}));
  set_replanner(replanner);
}

}  // namespace
}  // namespace ingot
