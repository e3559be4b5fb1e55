#include <cstring>

#include "engine/support.h"
#include "graph/interpreter.h"
#include "graph/ops/views.h"
#include "ingot/c_api.h"

namespace ingot {
namespace {

std::vector<float> dense_answer(const Tensor& x) { return elements(interpret(dense_layer(), {x}).front()); }

// a[rows, 2] + b[other, 2]. With one name for both, they are one symbol.
Graph sum_of_two(const std::string& other) {
  Graph graph;
  Value* a = graph.add_input("a", {DType::kFloat32, {Extent::of({"rows", 0, 2, 100}), 2}});
  Value* b = graph.add_input("b", {DType::kFloat32, {Extent::of({other, 0, 2, 100}), 2}});
  graph.add_output("sum", add_named(graph, "add", Fn::kAdd, {a, b}));
  return graph;
}

TEST(Context, RunsEveryShapeOfItsRange) {
  const Engine engine = build_graph(dense_layer());
  EXPECT_EQ(engine.input("x").dims, (Dims{-1, 4}));
  EXPECT_EQ(engine.output("y").shape, (std::vector<std::string>{"batch", "3"}));
  EXPECT_EQ(engine.profiles().at(0).at("x").max, (Dims{8, 4}));
  Context context(engine);
  for (const int batch : {3, 1, 8, 3}) {
    const Tensor x = patterned({batch, 4}, batch);
    const Tensor y = context.run({{"x", x}}).at("y");
    EXPECT_EQ(y.dims(), (Dims{batch, 3}));
    EXPECT_EQ(elements(y), dense_answer(x));
  }
}

TEST(Context, NamesWhatIsWrongWithAnInputAndGoesOn) {
  Context context(build_graph(dense_layer()));
  const auto with = [&](NamedTensors inputs) { return [&context, inputs] { context.run(inputs); }; };
  EXPECT_TRUE(fails(with({{"X", patterned({1, 4})}}), ErrorCode::kInvalidArgument, {"no input named 'X'", "'x'"}));
  EXPECT_TRUE(fails(with({}), ErrorCode::kInvalidArgument, {"'x' (float32[batch, 4])"}));
  EXPECT_TRUE(fails(with({{"x", Tensor::zeros(DType::kFloat64, {1, 4})}}), ErrorCode::kInvalidArgument,
                    {"float64", "float32"}));
  EXPECT_TRUE(fails(with({{"x", patterned({4})}}), ErrorCode::kInvalidArgument, {"2 axes"}));
  EXPECT_TRUE(fails(with({{"x", patterned({1, 5})}}), ErrorCode::kShapeOutsideProfile, {"[1, 5]", "[batch, 4]"}));
  EXPECT_TRUE(
      fails(with({{"x", patterned({48, 4})}}), ErrorCode::kShapeOutsideProfile, {"batch from 1 to 8", "at least 48"}));
  EXPECT_EQ(elements(context.run({{"x", patterned({2, 4})}}).at("y")), dense_answer(patterned({2, 4})));
}

TEST(Context, ChecksRelationsBetweenInputs) {
  const NamedTensors unequal{{"a", patterned({3, 2})}, {"b", patterned({4, 2})}};
  EXPECT_TRUE(fails([&] { Context(build_graph(sum_of_two("rows"))).run(unequal); }, ErrorCode::kShapeOutsideProfile,
                    {"input 'b'", "rows", "input 'a' of shape [3, 2]"}));
  EXPECT_TRUE(
      fails([&] { Context(build_graph(sum_of_two("other"))).run(unequal); }, ErrorCode::kInvalidArgument, {"3", "4"}));
}

TEST(Context, TakesEmptyTensors) {
  const NamedTensors inputs{{"a", patterned({0, 2})}, {"b", patterned({0, 2})}};
  EXPECT_EQ(Context(build_graph(sum_of_two("rows"))).run(inputs).at("sum").dims(), (Dims{0, 2}));
}

TEST(Context, AcceptsAnyOneProfileAndNothingBetweenThem) {
  BuildOptions options;
  options.profiles = {{{"x", {{1, 4}, {2, 4}, {2, 4}}}}, {{"x", {{6, 4}, {8, 4}, {8, 4}}}}};
  Context context(Engine::deserialize(build_graph(dense_layer(), options).serialize()));
  for (const int batch : {1, 7}) EXPECT_EQ(context.run({{"x", patterned({batch, 4})}}).at("y").dims()[0], batch);
  EXPECT_TRUE(fails(
      [&] {
        context.run({{"x", patterned({4, 4})}});
      },
      ErrorCode::kShapeOutsideProfile, {"profile 0 takes 'x' from [1, 4] to [2, 4]", "profile 1"}));
}

TEST(Context, TakesAndGivesOtherTypesIfAsked) {
  Context context(build_graph(dense_layer(), {.io_types = {{"x", DType::kFloat16}, {"y", DType::kFloat64}}}));
  const Tensor x = patterned({2, 4}).converted(DType::kFloat16);
  const Tensor y = context.run({{"x", x}}).at("y");
  EXPECT_EQ(y.dtype(), DType::kFloat64);
  EXPECT_EQ(elements(y), dense_answer(x.converted(DType::kFloat32)));
  const auto with = [](const char* name, DType type) {
    return [=] { build_graph(dense_layer(), {.io_types = {{name, type}}}); };
  };
  EXPECT_TRUE(fails(with("z", DType::kFloat16), ErrorCode::kInvalidArgument, {"'z'", "'x', 'y'"}));
  EXPECT_TRUE(fails(with("y", DType::kInt8), ErrorCode::kInvalidArgument, {"'y'", "scale"}));
}

TEST(Context, ChecksBoundBuffers) {
  Context context(build_graph(dense_layer()));
  const auto enqueue = [&] { context.enqueue(); };
  const Tensor x = patterned({2, 4});
  std::vector<float> y(8);
  EXPECT_FALSE(context.all_shapes_set());
  EXPECT_TRUE(fails(enqueue, ErrorCode::kInvalidArgument, {"input 'x' has the open shape"}));
  context.set_input_shape("x", {2, 4});
  EXPECT_EQ(context.output_shape("y"), (Dims{2, 3}));
  context.bind_input("x", x.data(), Memory::kHost, x.bytes());
  EXPECT_TRUE(fails(enqueue, ErrorCode::kInvalidArgument, {"output 'y' has no buffer"}));
  context.bind_output("y", y.data(), Memory::kHost, 20);
  EXPECT_TRUE(fails(enqueue, ErrorCode::kInvalidArgument, {"output 'y'", "24 bytes", "20"}));
  context.bind_output("y", y.data(), Memory::kHost, 24);
  context.enqueue();
  EXPECT_EQ(std::vector<float>(y.begin(), y.begin() + 6), dense_answer(x));

  context.set_input_shape("x", {3, 4});
  EXPECT_TRUE(fails(enqueue, ErrorCode::kInvalidArgument, {"input 'x'", "48 bytes"}));
  context.set_input_shape("x", {1, 4});
  context.bind_input("x", &y[2], Memory::kHost);
  EXPECT_TRUE(fails(enqueue, ErrorCode::kInvalidArgument, {"overlap"}));
}

TEST(Context, CopiesBuffersThatAreNotAligned) {
  Context context(build_graph(dense_layer()));
  const Tensor x = patterned({1, 4});
  alignas(16) std::array<char, 64> memory{};
  std::memcpy(&memory[1], x.data(), x.bytes());
  context.set_input_shape("x", x.dims());
  context.bind_input("x", &memory[1], Memory::kHost);
  context.bind_output("y", &memory[33], Memory::kHost);
  context.enqueue();
  EXPECT_EQ(elements(Tensor::borrow(DType::kFloat32, {3}, &memory[33]).clone()), dense_answer(x));
}

TEST(Context, ForgetsTheBuffersOfARun) {
  Context context(build_graph(dense_layer()));
  context.run({{"x", patterned({1, 4})}});
  EXPECT_TRUE(fails([&] { context.enqueue(); }, ErrorCode::kInvalidArgument, {"no buffer"}));
}

TEST(Context, NamesATensorThatCannotFit) {
  Graph graph;
  const Extent n = Extent::of({"n", 1, 2, 1 << 20});
  Value* x = graph.add_input("x", {DType::kFloat32, {n, 1, 1}});
  Value* row = add_named(graph, "row", Reshape{{1, n, 1}}, {x});
  Value* pairs = add_named(graph, "pairs", Fn::kMul, {x, row});
  Value* scores = add_named(graph, "scores", Fn::kAdd, {pairs, add_named(graph, "depth", Reshape{{1, 1, n}}, {x})});
  graph.add_output("y", scores);
  Context context(build_graph(graph));
  EXPECT_TRUE(fails(
      [&] {
        context.run({{"x", patterned({1 << 16, 1, 1})}});
      },
      ErrorCode::kOutOfMemory, {"'y'", "[65536, 65536, 65536]", "1024.0 TiB"}));
  EXPECT_EQ(context.run({{"x", patterned({2, 1, 1})}}).at("y").size(), 8);
}

TEST(Context, ProfilesAndTimes) {
  Context context(build_graph(dense_layer()));
  const NamedTensors inputs{{"x", patterned({2, 4})}};
  const std::vector<LayerTime> layers = context.profile(inputs, 2);
  ASSERT_EQ(layers.size(), 3);
  EXPECT_EQ(layers[0].name, "product");
  EXPECT_GT(layers[0].microseconds, 0);
  const BenchmarkResult result = context.benchmark(inputs, {.groups = 5, .warm_up_seconds = 0});
  EXPECT_EQ(result.samples_ms.size(), 5);
  EXPECT_TRUE(0 < result.min_ms && result.min_ms <= result.median_ms && result.median_ms <= result.max_ms);
  EXPECT_EQ(context.engine().report().plans[0].stages[0].layers[0].operations, 2 * 2 * 4 * 3);
}

TEST(CApi, RunsAnEngineAndTurnsErrorsIntoStatuses) {
  const std::string bytes = build_graph(dense_layer(), {.metadata = {{"k", "v"}}}).serialize();
  IngotEngine* engine = nullptr;
  EXPECT_EQ(ingot_engine_deserialize(bytes.data(), bytes.size() - 1, &engine), INGOT_INVALID_ENGINE);
  EXPECT_NE(std::strstr(ingot_last_error(), "damaged"), nullptr);
  EXPECT_EQ(ingot_engine_load(nullptr, &engine), INGOT_INVALID_ARGUMENT);
  ASSERT_EQ(ingot_engine_deserialize(bytes.data(), bytes.size(), &engine), INGOT_OK);

  IngotTensorInfo info{};
  ASSERT_EQ(ingot_engine_input(engine, 0, &info), INGOT_OK);
  EXPECT_STREQ(info.name, "x");
  EXPECT_EQ(Dims(info.max_dims, info.max_dims + info.rank), (Dims{8, 4}));
  EXPECT_EQ(ingot_engine_output(engine, ingot_engine_output_count(engine), &info), INGOT_INVALID_ARGUMENT);
  const char* value = nullptr;
  ASSERT_EQ(ingot_engine_metadata(engine, "k", &value, nullptr), INGOT_OK);
  EXPECT_STREQ(value, "v");

  IngotContext* context = nullptr;
  ASSERT_EQ(ingot_context_create(engine, &context), INGOT_OK);
  ingot_engine_destroy(engine);
  const Tensor x = patterned({2, 4});
  std::vector<float> y(6);
  Dims dims{9, 4};
  EXPECT_EQ(ingot_context_set_input_shape(context, "x", dims.data(), 2), INGOT_SHAPE_OUTSIDE_PROFILE);
  EXPECT_EQ(ingot_context_set_input_shape(context, "x", x.dims().data(), 2), INGOT_OK);
  EXPECT_EQ(ingot_context_output_shape(context, "y", dims.data(), 1), INGOT_INVALID_ARGUMENT);
  EXPECT_EQ(ingot_context_output_shape(context, "y", dims.data(), 2), INGOT_OK);
  EXPECT_EQ(dims, (Dims{2, 3}));
  EXPECT_EQ(ingot_context_bind_input(context, "x", x.data(), INGOT_HOST, x.bytes()), INGOT_OK);
  EXPECT_EQ(ingot_context_bind_output(context, "y", y.data(), INGOT_HOST, INGOT_UNKNOWN_SIZE), INGOT_OK);
  EXPECT_EQ(ingot_context_enqueue(context, nullptr), INGOT_OK);
  EXPECT_EQ(y, dense_answer(x));
  ingot_context_destroy(context);
}

}  // namespace
}  // namespace ingot
