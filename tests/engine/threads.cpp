#include <malloc.h>

#include <barrier>
#include <random>
#include <thread>

#include "base/checksum.h"
#include "engine/support.h"
#include "graph/ops/matmul.h"
#include "graph/ops/reduce.h"
#include "graph/ops/views.h"
#include "graph/ops/window.h"

namespace ingot {
namespace {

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

}  // namespace

void expect_threads_agree_and_do_not_grow(const BuildOptions& options) {
  constexpr int kThreads = 8;
  constexpr int kShapes = 1000;
  const std::string bytes = build_graph(small_network(), options).serialize();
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
      std::uint64_t working_bytes = 0;
      for (int walk = 0; walk < 3; ++walk) {
        for (int i = thread; i < kShapes; i += kThreads) EXPECT_EQ(answer_for_shape(context, i), expected[i]) << i;
        EXPECT_TRUE(walk < 2 || context.working_bytes() <= working_bytes);
        working_bytes = context.working_bytes();
        walked.arrive_and_wait();
      }
    });
  }
  threads.clear();
  EXPECT_LE(heap_bytes.at(2), heap_bytes.at(1) + (256 << 10));
}

}  // namespace ingot
