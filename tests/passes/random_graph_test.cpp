#include "sketch/random_graph.h"

#include <gtest/gtest.h>

#include <cstdlib>

#include "passes/checks.h"
#include "passes/simplify.h"

namespace ingot::test {
namespace {

/// Raise INGOT_RANDOM_GRAPHS for a longer search.
int seed_count() {
  const char* given = std::getenv("INGOT_RANDOM_GRAPHS");
  return given != nullptr ? std::stoi(given) : 400;
}

TEST(RandomGraphs, SimplifyKeepsTheirResults) {
  for (int seed = 0; seed < seed_count() && !HasFailure(); ++seed) {
    SCOPED_TRACE(formatted("seed {}", seed));
    simplified([&](Sketch& s) {
      s.random() = Random(seed);
      draw_random_graph(s, 4 + seed % 20);
      return nullptr;
    });
  }
}

TEST(RandomGraphs, FuseValidlyUnderAnyPolicy) {
  for (int seed = 0; seed < seed_count() && !HasFailure(); ++seed) {
    SCOPED_TRACE(formatted("seed {}", seed));
    Sketch s(seed % 2 == 0, seed);
    draw_random_graph(s, 10 + seed % 30);
    const auto coin = [seed](const Node& node, int salt) {
      return !Random(seed + 1000 * node.id() + 7 * salt).one_in(3);
    };
    const FusionPolicy policy{[&](const Node& node) { return coin(node, -1); }, coin,
                              [&](const Node& node) { return coin(node, -2); }};
    Graph graph = s.graph().clone();
    split_normalizations(graph, policy.holds_rows);
    if (seed % 4 == 0) expect_same_results(s, graph);
    expect_valid_fusions(graph, policy, plan_fusions(graph, policy));
    for (const Node& node : graph.nodes()) EXPECT_FALSE(node.origins.empty());
  }
}

}  // namespace
}  // namespace ingot::test
