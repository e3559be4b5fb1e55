#include <gtest/gtest.h>

#include "dla/support.h"
#include "graph/interpreter.h"
#include "onnx/export.h"
#include "onnx/import.h"
#include "passes/simplify.h"
#include "sketch/blocks.h"
#include "sketch/compare.h"
#include "sketch/random_graph.h"

namespace ingot::test {
namespace {

struct Example {
  /// Part of the first refusal after the rewrites. Empty if everything is accepted.
  const char* refusal;
  Dims input;
  Value* (*draw)(Sketch& s, Value* x);
  const char* target = "dla:orin";
};

// NOLINTNEXTLINE(cppcoreguidelines-macro-usage): the examples read better without a lambda's frame around each.
#define DRAW(...) [](Sketch& s, Value* x) -> Value* { return __VA_ARGS__; }

void expect_same(Sketch& s, const Graph& changed) {
  const std::vector<Tensor> inputs = s.draw_inputs({});
  EXPECT_EQ(mismatch(interpret(changed, inputs), interpret(s.graph(), inputs), tolerances_for(s.graph(), {})), "")
      << to_string(s.graph());
}

/// Checks the refusals, and that both the rewritten graph and its export still give the same results.
void expect_refusals(const std::vector<Example>& examples) {
  for (const Example& example : examples) {
    Sketch s;
    s.output(example.draw(s, s.input(to_shape(example.input))));
    SCOPED_TRACE(to_string(s.graph()));
    const TargetChain chain = make_target_chains(example.target, for_dla()).front();
    Graph graph = s.graph().clone();
    simplify(graph);
    chain.front()->adapt(graph);
    expect_same(s, graph);
    expect_same(s, onnx::import_graph(Model::deserialize(onnx::export_model(graph).bytes)));
    std::string refusal;
    for (const Node& node : graph.nodes()) {
      if (refusal.empty()) refusal = chain.front()->refusal(node).value_or("");
    }
    EXPECT_TRUE(*example.refusal == 0 ? refusal.empty() : refusal.find(example.refusal) != refusal.npos)
        << "wanted '" << example.refusal << "', found '" << refusal << "'";
  }
}

constexpr auto kMax = Pool::Kind::kMax;
constexpr auto kAverage = Pool::Kind::kAverage;

Value* enlarge(Sketch& s, Value* x, Resize resize, std::int64_t size) {
  resize.shape = {1, 2, size, size};
  return s.op(resize, {x});
}

Value* transposed_conv(Sketch& s, Value* x, const Window& window) {
  return s.op(ConvTranspose{window}, {x, s.weights({2, 3, window.size[0], window.size[1]}, 2)});
}

TEST(DlaRules, NameTheLimitAndTheValue) {
  const Dims image{1, 2, 12, 12};
  expect_refusals({
      {"", image, DRAW(relu6(s, s.conv(x, 4, square(3, 8))))},
      {"the stride is 9, and the DLA takes at most 8", image, DRAW(s.conv(x, 4, square(3, 9)))},
      {"the kernel size is 33", image, DRAW(s.conv(x, 1, square(33)))},
      {"the padding is 3", image, DRAW(s.conv(x, 4, square(3, 1, 3)))},
      {"constant weights", image, DRAW(s.op(Conv{square(1)}, {x, s.input({3, 2, 1, 1})}))},
      {"", {1, 16, 3, 5120}, DRAW(s.conv(x, 1, square(3)))},
      {"buffer is 17, and the DLA takes at most 16 (an unconfirmed limit)",
       {1, 16, 3, 5124},
       DRAW(s.conv(x, 1, square(3)))},
      {"the batch is 4097", {4097, 1, 1, 1}, DRAW(s.relu(x))},
      {"an extent is 8193", {1, 1, 1, 8193}, DRAW(s.relu(x))},
      {"four axes, and not [2, 3, 4]", {2, 3, 4}, DRAW(s.relu(x))},
      {"does not compute in int32", image, DRAW(s.cast(x, DType::kInt32))},
      {"no erf layer", image, DRAW(s.fn(Fn::kErf, {x}))},
      {"no normalize layer", image, DRAW(s.op(Normalize{{2, 3}, 1e-5F}, {x}))},
      {"clips only", image, DRAW(s.fn(Fn::kMin, {s.relu(x), 0.5}))},
      {"", image, DRAW(s.mul(x, s.input({1, 2, 1, 1})))},
      {"[1, 1, 12, 12] broadcasts", image, DRAW(s.mul(x, s.input({1, 1, 12, 12})))},
      {"only channels", image, DRAW(s.concat(2, {x, x}))},
      {"the step is 2", image, DRAW(s.slice(x, 2, 0, 6, 2))},
      {"next to a slice", image, DRAW(s.reshape(s.slice(x, 1, 0, 1), {1, 4, 6, 6}))},
      {"", image, DRAW(s.softmax(s.pool(kAverage, s.transpose(x, {0, 2, 1, 3}), square(3)), 1))},
      {"no softmax", image, DRAW(s.softmax(x, 1)), "dla:xavier"},
      {"no transpose", image, DRAW(s.transpose(x, {0, 2, 1, 3})), "dla:xavier"},
      {"padding counted", image, DRAW(s.pool(kAverage, x, square(3))), "dla:xavier"},
      {"", image, DRAW(enlarge(s, x, {Resize::Mode::kLinear}, 48))},
      {"the factor is 5", image, DRAW(enlarge(s, x, {Resize::Mode::kLinear}, 60))},
      {"whole factors", image, DRAW(enlarge(s, x, {}, 18))},
      {"resizes only", image, DRAW(enlarge(s, x, {Resize::Mode::kLinear, Resize::Coordinates::kAlignCorners}, 24))},
      {"the kernel size is 23", {1, 2, 2, 2}, DRAW(transposed_conv(s, x, square(23, 1, 0)))},
      {"takes none", image, DRAW(transposed_conv(s, x, {{3, 3}, {2, 2}, {1, 1}, {0, 0}, {0, -1}}))},
  });
}

Value* flattened(Sketch& s, Value* x) {
  return s.reshape(x, {x->shape()[0], element_count(x->shape()).constant() / 2});
}

Value* unflattened(Sketch& s, Value* x) { return s.reshape(x, {x->shape()[0], x->shape()[1], 1, 1}); }

TEST(DlaRewrites, KeepMoreOnTheDlaWithTheSameResults) {
  expect_refusals({
      {"", {2, 3, 56, 7}, DRAW(s.reduce(Reduce::Kind::kMean, x, {2, 3}))},
      {"", {1, 3, 13, 158}, DRAW(s.reduce(Reduce::Kind::kMean, x, {2, 3})), "dla:xavier"},
      {"", {1, 3, 23, 11}, DRAW(s.reduce(Reduce::Kind::kMax, s.add(x, -5.0), {2}))},
      {"no reduce layer", {1, 3, 4, 4}, DRAW(s.reduce(Reduce::Kind::kMean, x, {1}))},
      {"", {1, 2, 41, 24}, DRAW(s.pool(kAverage, x, square(12, 12, 0)))},
      {"the window is 11", {1, 2, 22, 22}, DRAW(s.pool(kAverage, x, square(11, 11, 0)))},
      {"", {1, 2, 15, 10}, DRAW(s.pool(kMax, x, square(13)))},
      {"the window is 13", {1, 2, 15, 10}, DRAW(s.pool(kAverage, x, square(13)))},
      {"", {2, 3, 4, 5}, DRAW(unflattened(s, s.softmax(s.linear(s.relu(s.linear(flattened(s, x), 9, true)), 4), 1)))},
      {"", {2, 1, 1, 40}, DRAW(unflattened(s, s.linear(flattened(s, x), 9)))},
      {"one row for each image", {2, 3, 4, 5}, DRAW(s.linear(x, 9))},
      {"", {1, 2, 5, 5}, DRAW(transposed_conv(s, x, square(4, 2, 1)))},
      {"", {1, 2, 5, 5}, DRAW(s.fn(Fn::kNeg, {s.fn(Fn::kSilu, {x})}))},
      {"", {1, 2, 5, 5}, DRAW(s.mul(x, s.fn(Fn::kMin, {s.fn(Fn::kMax, {s.add(s.div(x, 6.0), 0.5), 0.0}), 1.0})))},
  });
}

TEST(DlaExport, RandomGraphsReadBackWithTheSameResults) {
  const TargetChain chain = make_target_chains("dla:orin", for_dla()).front();
  for (int seed = 0; seed < 150 && !HasFailure(); ++seed) {
    Sketch s(false, seed);
    draw_random_graph(s, 4 + seed % 16);
    Graph graph = s.graph().clone();
    simplify(graph);
    chain.front()->adapt(graph);
    expect_same(s, onnx::import_graph(Model::deserialize(onnx::export_model(graph).bytes)));
  }
}

}  // namespace
}  // namespace ingot::test
