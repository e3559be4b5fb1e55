#include "passes/simplify.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "passes/checks.h"
#include "sketch/blocks.h"

namespace ingot::test {
namespace {

/// What `draw` makes of an input of `dims`, whose first axis is open, must simplify to `wanted`.
struct Example {
  const char* name;
  const char* wanted;
  Dims dims;
  Value* (*draw)(Sketch& s, Value* x);
};

void expect_outlines(const std::vector<Example>& examples) {
  for (const Example& example : examples) {
    SCOPED_TRACE(example.name);
    EXPECT_EQ(simplified([&](Sketch& s) {
                Shape shape = to_shape(example.dims);
                shape[0] = s.open("n", {example.dims[0], 5});
                return example.draw(s, s.input(shape));
              }),
              example.wanted);
  }
}

// NOLINTNEXTLINE(cppcoreguidelines-macro-usage): a hundred examples read better without a lambda's frame around each.
#define DRAW(...) [](Sketch& s, Value* x) -> Value* { return __VA_ARGS__; }

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr auto kMean = Reduce::Kind::kMean;
constexpr auto kLargest = Reduce::Kind::kMax;

Value* also_output(Sketch& s, Value* x) {
  s.output(x);
  return x;
}

Value* spatial_pad(Sketch& s, Value* x, double fill) { return s.pad(x, {0, 0, 1, 0}, {0, 0, 1, 1}, fill); }

TEST(Simplify, Arithmetic) {
  expect_outlines({
      {"neutral operands", "relu", {2, 3}, DRAW(s.div(s.mul(1.0, s.sub(s.add(s.relu(x), 0.0), 0.0)), 1.0))},
      {"zero less x", "sub", {2, 3}, DRAW(s.sub(0.0, x))},
      {"a zero that broadcasts", "expand", {2, 1}, DRAW(s.add(x, s.constant({3}, 0, 0)))},
      {"times zero keeps NaN", "mul", {2, 3}, DRAW(s.mul(x, 0.0))},
      {"constants", "add", {2, 3}, DRAW(s.add(x, s.fn(Fn::kExp, {s.transpose(s.constant({3, 1}), {1, 0})})))},
      {"division", "mul", {2, 3}, DRAW(s.div(x, 3.0))},
      {"division before rounding", "div add round", {2, 3}, DRAW(s.fn(Fn::kRound, {s.add(s.div(x, 3.0), 1.0)}))},
      {"exact division before rounding", "mul round", {2, 3}, DRAW(s.fn(Fn::kRound, {s.div(x, 0.25)}))},
      {"division by a subnormal", "mul div", {2, 3}, DRAW(s.div(s.mul(x, 1e-30), 1e-40))},
      {"division of integers", "cast div", {2, 3}, DRAW(s.div(s.cast(x, DType::kInt32), 2.0))},
      {"powers", "mul pow", {2, 3}, DRAW(s.fn(Fn::kPow, {s.fn(Fn::kPow, {x, 2.0}), 0.75}))},
      {"clip", "relu min", {2, 3}, DRAW(relu6(s, x))},
      {"widening and back", "relu", {2, 3}, DRAW(s.relu(s.cast(s.cast(x, DType::kFloat64), DType::kFloat32)))},
      {"narrowing and back", "cast cast", {2, 3}, DRAW(s.cast(s.cast(x, DType::kFloat16), DType::kFloat32))},
      {"duplicates", "mul relu add", {2, 3}, DRAW(s.add(s.relu(s.mul(x, 3.0)), s.relu(s.mul(x, 3.0))))},
      {"near duplicates", "mul mul add", {2, 3}, DRAW(s.add(s.mul(x, 3.0), s.mul(x, 4.0)))},
      {"reduction of one", "relu", {2, 1}, DRAW(s.relu(s.reduce(kMean, x, {1})))},
      {"global pool", "reduce", {2, 3, 4, 4}, DRAW(s.pool(Pool::Kind::kAverage, x, square(4, 1, 0)))},
      {"padded global pool", "pool", {2, 3, 3, 3}, DRAW(s.pool(Pool::Kind::kAverage, x, square(3)))},
      {"dilated pool", "pool", {2, 3, 2}, DRAW(s.op(Pool{Pool::Kind::kMax, {{2}, {3}, {2}, {0}, {0}}, true}, {x}))},
  });
}

TEST(Simplify, Views) {
  expect_outlines({
      {"transposes cancel", "relu", {2, 3, 4}, DRAW(s.relu(s.transpose(s.transpose(x, {1, 2, 0}), {2, 0, 1})))},
      {"transposes merge", "transpose", {2, 3, 4}, DRAW(s.transpose(s.transpose(x, {1, 2, 0}), {1, 2, 0}))},
      {"reshapes merge",
       "reshape",
       {2, 6, 4},
       DRAW(s.reshape(s.reshape(x, {x->shape()[0], 4, 6}), {x->shape()[0], 24}))},
      {"a reshape through a transpose",
       "reshape transpose",
       {2, 3, 8},
       DRAW(s.reshape(s.transpose(s.reshape(x, {x->shape()[0], 6, 4}), {1, 0, 2}), {3, 2, x->shape()[0], 4}))},
      {"a reshape across pieces",
       "reshape transpose reshape",
       {2, 2, 3},
       DRAW(s.reshape(s.transpose(s.reshape(x, {x->shape()[0], 3, 2}), {0, 2, 1}), {x->shape()[0], 3, 2}))},
      {"slices merge", "slice", {2, 20}, DRAW(s.slice(s.slice(x, 1, 18, 8, -2), 1, 1, 3, 2))},
      {"a slice of one part", "slice relu", {2, 4}, DRAW(s.slice(s.concat(1, {x, s.relu(x)}), 1, 5, 2))},
      {"a slice of two parts", "relu concat slice", {2, 4}, DRAW(s.slice(s.concat(1, {x, s.relu(x)}), 1, 3, 2))},
      {"even gather", "slice", {2, 9}, DRAW(s.op(Gather{1}, {x, s.listed({3}, {-1, -3, -5}, DType::kInt64)}))},
      {"uneven gather", "gather", {2, 9}, DRAW(s.op(Gather{1}, {x, s.listed({3}, {0, 1, 3}, DType::kInt64)}))},
      {"gather around the end", "gather", {2, 9}, DRAW(s.op(Gather{1}, {x, s.listed({3}, {-1, 0, 1}, DType::kInt64)}))},
      {"gather past the end", "gather", {2, 3}, DRAW(s.op(Gather{1}, {x, s.listed({2}, {2, 3}, DType::kInt64)}))},
      {"expand", "reduce add", {2, 3}, DRAW(s.add(x, s.expand(s.reduce(kMean, x, {1}), x->shape())))},
      {"transposed operand", "matmul", {2, 3, 4}, DRAW(s.matmul(x, s.transpose(x, {0, 2, 1})))},
  });
}

TEST(Simplify, ProductsAbsorbTheirNeighbours) {
  expect_outlines({
      {"batch norm", "conv add relu", {2, 3, 4, 4}, DRAW(s.relu(scale_and_shift(s, s.conv(x, 4, square(3)), 1)))},
      {"scale along the width", "conv add mul add", {2, 3, 4, 4}, DRAW(scale_and_shift(s, s.conv(x, 4), 3))},
      {"shared result", "conv add mul add", {2, 3, 4, 4}, DRAW(scale_and_shift(s, also_output(s, s.conv(x, 4)), 1))},
      {"infinite scale", "conv add mul", {2, 3, 4, 4}, DRAW(s.mul(s.conv(x, 4), kInfinity))},
      {"linear", "matmul add", {2, 4}, DRAW(scale_and_shift(s, s.linear(x, 4), 1))},
      {"transposed linear", "matmul add", {2, 4}, DRAW(scale_and_shift(s, s.linear(x, 4, true), 1))},
      {"transposed conv",
       "conv_transpose add",
       {2, 3, 2, 2},
       DRAW(scale_and_shift(s, s.op(ConvTranspose{square(2, 2, 0)}, {x, s.weights({3, 3, 2, 2}, 3)}), 1))},
      {"two 1x1 convs", "conv add conv add", {2, 3, 4, 4}, DRAW(s.conv(s.conv(x, 2), 8))},
      {"zero pad", "conv add", {2, 3, 4, 4}, DRAW(s.conv(spatial_pad(s, x, 0), 4, square(3)))},
      {"other pad", "pad conv add", {2, 3, 4, 4}, DRAW(s.conv(spatial_pad(s, x, 1), 4, square(3)))},
      {"channel pad", "pad conv add", {2, 3, 4, 4}, DRAW(s.conv(s.pad(x, {0, 1, 0, 0}, {0, 0, 0, 0}), 4))},
      {"average", "pool", {2, 3, 4, 4}, DRAW(s.pool(Pool::Kind::kAverage, spatial_pad(s, x, 0), square(3, 1, 0)))},
      {"average with its own border",
       "pad pool",
       {2, 3, 4, 4},
       DRAW(s.pool(Pool::Kind::kAverage, spatial_pad(s, x, 0), square(3)))},
      {"maximum", "pool", {2, 3, 4, 4}, DRAW(s.pool(Pool::Kind::kMax, spatial_pad(s, x, -kInfinity), square(3)))},
      {"maximum with zeros", "pad pool", {2, 3, 4, 4}, DRAW(s.pool(Pool::Kind::kMax, spatial_pad(s, x, 0), square(3)))},
      {"maximum after ReLU",
       "relu pool",
       {2, 3, 4, 4},
       DRAW(s.pool(Pool::Kind::kMax, spatial_pad(s, s.relu(x), 0), square(3)))},
      {"siblings",
       "matmul add slice slice concat",
       {2, 4},
       DRAW(s.concat(1, {s.linear(x, 8), s.matmul(x, s.weights({4, 16}, 4))}))},
      {"siblings with stores",
       "matmul add relu matmul add concat",
       {2, 4},
       DRAW(s.concat(1, {s.relu(s.linear(x, 8)), s.linear(x, 8)}))},
      {"rows move first", "transpose matmul add relu", {2, 3, 4}, DRAW(s.relu(s.transpose(s.linear(x, 5), {1, 0, 2})))},
      {"channels move last",
       "conv add transpose add transpose",
       {2, 4, 4, 4},
       DRAW(s.add(s.transpose(s.conv(x, 4), {0, 2, 3, 1}), x))},
      {"a shared view stays",
       "conv add transpose relu",
       {2, 4, 4, 4},
       DRAW(s.relu(also_output(s, s.transpose(s.conv(x, 4), {0, 2, 3, 1}))))},
  });
}

TEST(Simplify, SlicesComeBeforeTheWorkThatTheyThrowAway) {
  expect_outlines({
      {"rows", "slice matmul add relu", {2, 6, 4}, DRAW(s.slice(s.relu(s.linear(x, 4)), 1, 1, 2, 3))},
      {"most rows", "matmul add relu slice", {2, 6, 4}, DRAW(s.slice(s.relu(s.linear(x, 4)), 1, 1, 4))},
      {"columns", "matmul add relu slice", {2, 6, 4}, DRAW(s.slice(s.relu(s.linear(x, 4)), 2, 1, 2))},
      {"pixels", "conv add relu slice", {2, 3, 4, 4}, DRAW(s.slice(s.relu(s.conv(x, 4, square(3))), 2, 1, 1))},
      {"across a softmax", "slice softmax", {2, 6, 4}, DRAW(s.slice(s.softmax(x, 2), 1, 1, 1))},
      {"along a softmax", "softmax slice", {2, 6, 4}, DRAW(s.slice(s.softmax(x, 1), 1, 1, 1))},
      {"queries", "slice attention", {2, 2, 4, 4}, DRAW(s.slice(s.op(Attention{0.5}, {x, x, x}), 2, 3, 1))},
      {"shared", "relu slice", {2, 6}, DRAW(s.slice(also_output(s, s.relu(x)), 1, 1, 1))},
  });
}

TEST(Simplify, AClassifiersLastLayerAttendsForOneToken) {
  Sketch s;
  s.output(s.slice(vision_layer(s, s.input({2, 5, 16}), 2), 1, 0, 1));
  Graph graph = s.graph().clone();
  simplify(graph);
  expect_same_results(s, graph);
  Shape queries;
  for (const Node& node : graph.nodes()) {
    if (node.as<Attention>() != nullptr) queries.push_back(node.output()->shape()[2]);
  }
  EXPECT_EQ(queries, Shape{1});
}

Value* tanh_gelu(Sketch& s, Value* x, double cubic) {
  Value* inner = s.mul(s.add(x, s.mul(s.fn(Fn::kPow, {x, 3.0}), cubic)), 0.7978845608);
  return s.mul(s.mul(0.5, x), s.add(1.0, s.fn(Fn::kTanh, {inner})));
}

Value* rms_norm(Sketch& s, Value* x, Value* squared) {
  return s.mul(x, s.div(1.0, s.fn(Fn::kSqrt, {s.add(s.reduce(kMean, s.fn(Fn::kPow, {squared, 2.0}), {1}), 1e-6)})));
}

Value* shifted_softmax(Sketch& s, Value* x, int shift_axis) {
  return s.softmax(s.mul(s.sub(x, s.reduce(kLargest, x, {shift_axis})), 2.0), 1);
}

TEST(Simplify, SpelledOutFunctions) {
  expect_outlines({
      {"GELU", "gelu", {2, 9}, DRAW(spelled_out_gelu(s, x))},
      {"GELU regrouped", "gelu", {2, 9}, DRAW(s.mul(x, s.add(s.mul(s.fn(Fn::kErf, {s.mul(x, M_SQRT1_2)}), 0.5), 0.5)))},
      {"nearly GELU",
       "mul erf add mul mul",
       {2, 9},
       DRAW(s.mul(s.mul(x, s.add(s.fn(Fn::kErf, {s.mul(x, 0.707)}), 1.0)), 0.5))},
      {"tanh GELU", "gelu_tanh", {2, 9}, DRAW(tanh_gelu(s, x, 0.044715))},
      {"nearly tanh GELU", "mul mul mul add mul tanh add mul mul", {2, 9}, DRAW(tanh_gelu(s, x, 0.045))},
      {"SiLU", "silu", {2, 9}, DRAW(s.mul(s.fn(Fn::kSigmoid, {x}), x))},
      {"another gate", "neg sigmoid mul", {2, 9}, DRAW(s.mul(s.fn(Fn::kSigmoid, {s.fn(Fn::kNeg, {x})}), x))},
      {"layer norm", "normalize mul add", {2, 9}, DRAW(spelled_out_layer_norm(s, x))},
      {"RMS norm", "normalize", {2, 9}, DRAW(rms_norm(s, x, x))},
      {"centred along another axis",
       "reduce sub normalize",
       {3, 9},
       DRAW((x = s.sub(x, s.reduce(kMean, x, {0})), rms_norm(s, x, x)))},
      {"another's norm", "relu mul reduce add sqrt reciprocal mul", {2, 9}, DRAW(rms_norm(s, x, s.relu(x)))},
      {"shifted softmax", "matmul mul softmax", {2, 3, 4}, DRAW(shifted_softmax(s, s.matmul(x, x, true), 1))},
      {"shifted along another axis",
       "matmul reduce sub mul softmax",
       {2, 3, 4},
       DRAW(shifted_softmax(s, s.matmul(x, x, true), 2))},
      {"shift of unknown range", "reduce sub mul softmax", {2, 3, 4}, DRAW(shifted_softmax(s, x, 1))},
  });
}

Value* self_scores(Sketch& s, Value* x) { return s.div(s.matmul(x, x, true), 3.0); }

Value* attend(Sketch& s, Value* scores, Value* v) { return s.matmul(s.softmax(scores, scores->rank() - 1), v); }

Value* guarded_attend(Sketch& s, Value* scores, Value* v) {
  Value* p = s.softmax(scores, 3);
  return s.matmul(s.fn(Fn::kSelect, {s.fn(Fn::kIsNan, {p}), 0.0, p}), v);
}

// With two keys, a quarter of the rows are masked throughout.
Value* masked(Sketch& s, Value* scores, double fill) {
  return s.fn(Fn::kSelect, {s.input({scores->shape()[0], 4, 2, 2}, DType::kBool), fill, scores});
}

Value* joined_heads(Sketch& s, Value* x) {
  const Extent n = x->shape()[0];
  Value* joined = s.reshape(x, {n * 4, 2, 8});
  Value* scores = s.add(s.reshape(self_scores(s, joined), {n, 4, 2, 2}), s.input({n, 1, 2, 2}));
  return s.reshape(attend(s, s.reshape(scores, {n * 4, 2, 2}), joined), x->shape());
}

Value* windows(Sketch& s, Value* x) {
  const Extent n = x->shape()[0];
  Value* joined = s.reshape(x, {n * 2, 2, 2, 8});
  Value* scores = s.reshape(s.add(self_scores(s, joined), s.constant({2, 2, 2})), {n, 2, 2, 2, 2});
  return attend(s, s.reshape(s.add(scores, s.input({1, 2, 1, 2, 2})), {n * 2, 2, 2, 2}), joined);
}

TEST(Simplify, Attention) {
  const Dims heads{3, 4, 2, 8};
  expect_outlines({
      {"scaled scores", "attention", heads, DRAW(attend(s, self_scores(s, x), x))},
      {"scaled operands", "attention", heads,
       DRAW(attend(s, s.matmul(s.mul(x, 0.5), s.transpose(s.mul(x, 0.7), {0, 1, 3, 2})), x))},
      {"scaled bias", "mul reshape attention", heads,
       DRAW(attend(s, s.mul(s.add(self_scores(s, x), s.input({2, 2})), 0.5), x))},
      {"infinite fill", "select attention", heads, DRAW(attend(s, masked(s, self_scores(s, x), -kInfinity), x))},
      {"large fill", "select attention", heads, DRAW(attend(s, masked(s, self_scores(s, x), -1e9), x))},
      {"small fill", "matmul mul select softmax matmul", heads, DRAW(attend(s, masked(s, self_scores(s, x), -10), x))},
      {"guard without a mask", "attention", heads, DRAW(guarded_attend(s, self_scores(s, x), x))},
      {"guard", "select attention reduce abs less select", heads,
       DRAW(guarded_attend(s, masked(s, self_scores(s, x), -kInfinity), x))},
      {"joined heads", "attention", heads, joined_heads},
      {"windows", "reshape add expand reshape attention", heads, windows},
      {"shared keys", "expand attention", heads,
       DRAW(attend(s, s.matmul(x, s.input({x->shape()[0], 1, 2, 8}), true), x))},
      {"one head", "reshape attention reshape", {3, 5, 8}, DRAW(attend(s, self_scores(s, x), x))},
      {"weights as an output", "matmul mul softmax matmul", heads,
       DRAW(s.matmul(also_output(s, s.softmax(self_scores(s, x), 3)), x))},
      {"another axis", "matmul mul softmax matmul", heads, DRAW(s.matmul(s.softmax(self_scores(s, x), 2), x))},
  });
}

TEST(Simplify, LeavesTransposedWeightsWhereTheyAre) {
  Sketch s;
  Value* weights = s.constant({6, 4});
  const void* elements = weights->constant()->data();
  s.output(s.matmul(s.input({2, 4}), s.transpose(weights, {1, 0})));
  simplify(s.graph());
  ASSERT_EQ(outline(s.graph()), "matmul");
  EXPECT_EQ(s.graph().nodes().front().input(1)->constant()->data(), elements);
}

TEST(Simplify, KeepsTheModelsNames) {
  Sketch s;
  Value* y = scale_and_shift(s, s.conv(s.input({1, 2, 3, 3}), 4), 1);
  y->name = "features";
  s.output(spelled_out_gelu(s, y));
  simplify(s.graph());
  std::vector<std::string> origins;
  for (const Node& node : s.graph().nodes()) {
    std::vector<std::string> sorted = node.origins;
    std::sort(sorted.begin(), sorted.end());
    origins.push_back(join(sorted, " "));
  }
  EXPECT_EQ(join(origins, " | "), "n0 | n1 n2 n3 | n4 n5 n6 n7 n8");
  EXPECT_EQ(s.graph().nodes().back().input(0)->name, "features");
}

TEST(Simplify, CanStopAfterAnyEdit) {
  Sketch s;
  s.output(vision_layer(s, s.input({2, 3, 16}), 2));
  std::size_t edits = 0;
  Graph whole = s.graph().clone();
  simplify(whole, {.on_edit = [&](std::size_t number, std::string_view /*rule*/) { EXPECT_EQ(number, ++edits); }});
  ASSERT_GT(edits, 10);
  for (std::size_t limit = 0; limit < edits; ++limit) {
    Graph part = s.graph().clone();
    std::size_t last = 0;
    simplify(part, {limit, [&](std::size_t number, std::string_view /*rule*/) { last = number; }});
    EXPECT_EQ(last, limit);
    expect_same_results(s, part);
  }
}

}  // namespace
}  // namespace ingot::test
