// Builds on a small stack, where recursion as deep as the graph shows without a graph that is slow to build.
#include <pthread.h>

#include "engine/support.h"
#include "graph/ops/movement.h"
#include "graph/ops/snap_to_grid.h"
#include "graph/ops/window.h"

namespace ingot {
namespace {

constexpr int kDepth = 3000;

std::vector<float> answer_on_small_stack(const Graph& graph, const BuildOptions& options, const Tensor& x) {
  std::vector<float> answer;
  std::function<void()> work = [&] {
    EXPECT_NO_THROW(answer = elements(Context(build_graph(graph, options)).run({{"x", x}}).at("y")));
  };
  const auto call = [](void* function) -> void* {
    (*static_cast<std::function<void()>*>(function))();
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 512 << 10);
  pthread_t thread;
  if (pthread_create(&thread, &attributes, call, &work) == 0) pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  return answer;
}

TEST(DeepGraphs, ConcatsWithinConcats) {
  Graph graph;
  Value* x = graph.add_input("x", {DType::kFloat32, {1}});
  Value* joined = add_named(graph, "negate", Fn::kNeg, {x});
  for (int i = 0; i < kDepth; ++i) joined = add_named(graph, formatted("join{}", i), Concat{0}, {joined, x});
  graph.add_output("y", joined);
  std::vector<float> expected(kDepth + 1, 2);
  expected[0] = -2;
  EXPECT_EQ(answer_on_small_stack(graph, {.target = "cpu"}, floats({1}, {2})), expected);
}

TEST(DeepGraphs, PoolsAfterAZeroPoint) {
  Graph graph;
  Value* x = graph.add_input("x", {DType::kFloat32, {1, 1, 2}});
  x = add_named(graph, "quantise", SnapToGrid{0.5F, 3}, {x});
  const Pool pool{Pool::Kind::kMax, Window{{3}, {1}, {1}, {1}, {1}}};
  for (int i = 0; i < kDepth; ++i) x = add_named(graph, formatted("pool{}", i), pool, {x});
  graph.add_output("y", x);
  EXPECT_EQ(answer_on_small_stack(graph, {}, floats({1, 1, 2}, {-1, 2.1F})), (std::vector<float>{2, 2}));
}

}  // namespace
}  // namespace ingot
