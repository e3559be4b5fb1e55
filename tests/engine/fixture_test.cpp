// Files of every format version, which every later release must read. They are never made again: a new version adds
// its own, with `test_engine --gtest_also_run_disabled_tests --gtest_filter='*WriteMissing*'`.
#include <unistd.h>

#include "engine/engine_file.h"
#include "engine/support.h"
#include "engine/timing_cache.h"
#include "graph/interpreter.h"
#include "graph/ops/dynamic.h"
#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/ops/reduce.h"
#include "graph/ops/views.h"
#include "graph/ops/window.h"
#include "runtime/engine_state.h"

namespace ingot {
namespace {

std::string fixture_path(int version, const char* extension) {
  return formatted("{}/format-{}.{}", ENGINE_FIXTURES, version, extension);
}

Tensor fixture_input() { return patterned({3, 3, 6, 6}, 9); }

Graph fixture_graph() {
  Graph graph;
  const Extent batch = Extent::of({"batch", 1, 2, 4});
  const Window three{{3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}};
  const Window two{{2, 2}, {2, 2}, {1, 1}, {0, 0}, {0, 0}};
  Value* x = graph.add_input("x", {DType::kFloat32, {batch, 3, 6, 6}});
  x = add_named(graph, "conv", Conv{three}, {x, graph.add_constant(patterned({8, 3, 3, 3}, 1))});
  x = add_named(graph, "pool", Pool{Pool::Kind::kMax, two}, {add_named(graph, "silu", Fn::kSilu, {x})});
  x = add_named(graph, "turn", Transpose{{0, 2, 1}}, {add_named(graph, "flatten", Reshape{{batch, 8, 9}}, {x})});
  x = add_named(graph, "join", Concat{2}, {x, add_named(graph, "norm", Normalize{{2}, 1e-5F}, {x})});
  x = add_named(graph, "dense", MatMul{}, {x, graph.add_constant(patterned({16, 4}, 2))});
  x = add_named(graph, "mean", Reduce{Reduce::Kind::kMean, {1}}, {x});
  graph.add_output("y", add_named(graph, "softmax", Softmax{2}, {x}));
  Value* equal = add_named(graph, "equal", Fn::kEqual, {x, x});
  graph.add_output("places", add_named(graph, "search", NonZero{}, {equal}));
  return graph;
}

void expect_recorded_answer(const Engine& engine, const Metadata& metadata) {
  const NamedTensors outputs = Context(engine).run({{"x", fixture_input()}});
  const std::string& answer = metadata.at("answer");
  const std::vector<float> expected = elements(Tensor::borrow(DType::kFloat32, {3, 1, 4}, answer.data()).clone());
  const std::vector<float> found = elements(outputs.at("y"));
  ASSERT_EQ(found.size(), expected.size());
  for (std::size_t i = 0; i < found.size(); ++i) EXPECT_NEAR(found[i], expected[i], 5e-3) << i;
  EXPECT_EQ(outputs.at("places").dims(), (Dims{3, 12}));
}

TEST(Fixtures, AnEngineOfEveryVersionGivesItsRecordedAnswerByEveryPlan) {
  const Warnings quiet;
  for (int version = 1; version <= kEngineFile.version; ++version) {
    const Engine engine = Engine::load(fixture_path(version, "engine"));
    EXPECT_EQ(engine.report().format_version, version);
    EXPECT_EQ(engine.report().precision.requested, Precision::kFp16);
    expect_recorded_answer(engine, engine.metadata());
    // A plan for a GPU that is not here makes this plan again from the stored graph.
    for (const TargetPlan& plan : engine.state().contents->plans) {
      SCOPED_TRACE(plan.target);
      EngineContents alone = *engine.state().contents;
      alone.plans = {plan};
      const Engine single = make_engine(alone, {});
      expect_recorded_answer(single, engine.metadata());
      EXPECT_TRUE(plan.target.starts_with("cuda") || single.prepare().target == plan.target);
    }
  }
}

TEST(Fixtures, ATimingCacheOfEveryVersionIsRead) {
  const auto tactics = TimingCache({.disk_cache = false, .timing_cache = fixture_path(1, "timings")}).find("problem");
  ASSERT_TRUE(tactics && tactics->size() == 2);
  EXPECT_EQ(tactics->at(0).name, "wide");
  EXPECT_EQ(tactics->at(1).microseconds, 2.5);
}

TEST(Fixtures, DISABLED_WriteMissing) {
  const std::string path = fixture_path(kEngineFile.version, "engine");
  if (access(path.c_str(), F_OK) != 0) {
    const Tensor answer = interpret(fixture_graph(), {fixture_input()}).front();
    BuildOptions options{.target = "cuda:sm_86,cpu,reference", .precision = Precision::kFp16};
    options.metadata["answer"].assign(static_cast<const char*>(answer.data()), answer.bytes());
    build_graph(fixture_graph(), options).save(path);
  }
  TimingCache cache({.disk_cache = false, .timing_cache = fixture_path(1, "timings")});
  if (!cache.find("problem")) {
    cache.record("problem", {{"wide", 1.5, true}, {"narrow", 2.5, true}});
    cache.save();
  }
  EXPECT_TRUE(Engine::is_engine_file(path));
}

}  // namespace
}  // namespace ingot
