#include <gmock/gmock.h>

#include "dla/support.h"
#include "graph/interpreter.h"
#include "ingot/ingot.h"
#include "sketch/blocks.h"
#include "sketch/compare.h"
#include "sketch/random_graph.h"
#include "targets/dla/number_rules.h"

namespace ingot::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

/// Each layer has 18 KiB of weights in float16, and a result of 4 KiB.
Value* layers(Sketch& s, Value* x, int count) {
  for (int i = 0; i < count; ++i) x = s.relu(s.conv(x, 32, square(3)));
  return x;
}

Value* small_image(Sketch& s) { return s.input({1, 32, 8, 8}); }

TEST(DlaPlacement, AWholeNetworkIsOnePieceThatRoundsToFloat16) {
  Sketch s;
  s.output(bottleneck(s, layers(s, small_image(s), 1), 32, 1));
  BuildOptions options = for_dla();
  options.precision = Precision::kFp32;
  options.fallback = false;
  const Engine engine = Engine::deserialize(build_sketch(s, options).serialize());
  EXPECT_EQ(count_pieces(engine), 1);
  EXPECT_TRUE(engine.report().precision.simulated);
  EXPECT_THAT(join(engine.report().plans[0].summary, "\n"),
              AllOf(HasSubstr("100.0% of the arithmetic"),
                    HasSubstr("in 'input0' [1, 32, 8, 8], converted to float16 chw16: 4.0 KiB")));
  expect_accurate(s, engine);
  const Tensor result = run_engine(engine, s.draw_inputs({}))[0];
  EXPECT_EQ(mismatch({result}, {round_through(result, {DType::kFloat16})}, {0}), "");
}

TEST(DlaPlacement, TensorsCrossAsViewsToBothDevicesAndAsOutputs) {
  Sketch s;
  Value* x = layers(s, small_image(s), 2);
  Value* half = s.slice(x, 1, 16, 16);
  Value* joined = s.concat(1, {s.fn(Fn::kErf, {half}), s.conv(half, 16, square(3))});
  for (Value* output : {half, joined, layers(s, joined, 2)}) s.output(output);
  const Engine engine = build_sketch(s, for_dla());
  EXPECT_EQ(count_pieces(engine), 2);
  EXPECT_EQ(reasons(engine), "the DLA has no erf layer");
  expect_accurate(s, engine);
}

TEST(DlaPlacement, WithoutFallbackOneErrorListsEveryBlocker) {
  Sketch s;
  s.output(s.fn(Fn::kErf, {s.conv(layers(s, small_image(s), 1), 8, square(1, 9))}));
  BuildOptions options = for_dla();
  options.fallback = false;
  EXPECT_THAT(failure_of([&] { build_sketch(s, options); }),
              AllOf(HasSubstr("'n3': the stride is 9"), HasSubstr("'n5': the DLA has no erf")));
}

TEST(DlaPlacement, APieceTooSmallToRepayItsTransfersStaysOff) {
  Sketch s;
  s.output(s.fn(Fn::kErf, {s.relu(s.fn(Fn::kErf, {layers(s, small_image(s), 1)}))}));
  const Engine engine = build_sketch(s, for_dla());
  EXPECT_EQ(count_pieces(engine), 1);
  EXPECT_THAT(reasons(engine), HasSubstr("too little to repay"));
}

TEST(DlaPlacement, ACoreHoldsSixteenPieces) {
  Sketch s;
  Value* x = s.input({1, 32, 2, 2});
  for (int i = 0; i < 18; ++i) x = s.fn(Fn::kSin, {layers(s, x, 1)});
  s.output(x);
  const Engine engine = build_sketch(s, for_dla());
  EXPECT_EQ(count_pieces(engine), 16);
  EXPECT_THAT(reasons(engine), HasSubstr("there would be 18 pieces"));
  expect_accurate(s, engine);
}

TEST(DlaPlacement, APieceHasOneBatchSize) {
  Sketch s;
  s.output(layers(s, small_image(s), 3));
  s.output(layers(s, s.input({2, 32, 4, 4}), 1));
  EXPECT_EQ(reasons(build_sketch(s, for_dla())), "its batch is 2, and a DLA piece has one batch size, here 1");
}

TEST(DlaPlacement, APieceThatOverflowsAPoolIsSplitOrMoved) {
  Sketch s;
  s.output(layers(s, small_image(s), 6));
  BuildOptions options = for_dla();
  options.dla.global_dram_bytes = 64 << 10;
  const Engine split = build_sketch(s, options);
  EXPECT_EQ(count_pieces(split), 2);
  EXPECT_THAT(reasons(split), HasSubstr("the global DRAM pool is 64.0 KiB"));
  expect_accurate(s, split);

  options.dla = {.local_dram_bytes = 4096};
  const Engine cramped = build_sketch(s, options);
  EXPECT_THAT(reasons(cramped), HasSubstr("the local DRAM pool is 4.0 KiB"));
  expect_accurate(s, cramped);
}

TEST(DlaPlacement, LayersThatNeedMoreThanFloat16FallBack) {
  Sketch s;
  s.output(layers(s, small_image(s), 3));
  BuildOptions options = for_dla();
  options.pins = {{"n3", Precision::kFp32}};
  EXPECT_THAT(reasons(build_sketch(s, options)), HasSubstr("kept in float32"));

  Sketch vanishing;
  Value* tiny =
      vanishing.op(Conv{square(1)}, {small_image(vanishing), vanishing.constant({32, 32, 1, 1}, -1e-9, 1e-9)});
  vanishing.output(vanishing.op(Conv{square(3)}, {vanishing.relu(tiny), vanishing.weights({32, 32, 3, 3}, 288)}));
  const Engine engine = build_sketch(vanishing, for_dla());
  EXPECT_THAT(reasons(engine), HasSubstr("outside float16's range"));
  expect_accurate(vanishing, engine);
}

TEST(DlaPlacement, FollowsDevicePinsEvenWithoutFallback) {
  Sketch s;
  s.output(layers(s, small_image(s), 3));
  BuildOptions options = for_dla();
  options.fallback = false;
  options.dla.pins = {{"n4", false}};
  EXPECT_EQ(count_pieces(build_sketch(s, options)), 2);
  options.dla = {.by_default = false, .pins = {{"n8"}}};
  EXPECT_EQ(build_sketch(s, options).report().plans[0].stages.back().simulated_nodes, std::vector<std::string>{"n8"});
}

TEST(DlaPlacement, RefusesOptionsThatNoDlaHas) {
  Sketch s;
  s.output(layers(s, small_image(s), 1));
  const auto failure_with = [&](const std::function<void(BuildOptions&)>& change) {
    BuildOptions options = for_dla();
    change(options);
    return failure_of([&] { build_sketch(s, options); });
  };
  EXPECT_THAT(failure_with([](BuildOptions& o) { o.dla.core = 2; }), HasSubstr("no DLA core 2"));
  EXPECT_THAT(failure_with([](BuildOptions& o) { o.dla.sram_bytes = 5000; }), HasSubstr("power of two"));
  EXPECT_THAT(failure_with([](BuildOptions& o) { o.precision = Precision::kBf16; }), HasSubstr("no bf16"));
  EXPECT_THAT(failure_with([](BuildOptions& o) { o.target += ",cpu"; }), HasSubstr("cannot share"));
  using Layout = TensorFormat::Layout;
  EXPECT_THAT(failure_with([](BuildOptions& o) { o.io_formats["x"] = {}; }), HasSubstr("no input or output"));
  EXPECT_THAT(failure_with([](BuildOptions& o) { o.io_formats["input0"] = {Layout::kDlaHwc4}; }),
              HasSubstr("it has 32"));
  EXPECT_THAT(failure_with([](BuildOptions& o) { o.io_formats["input0"] = {Layout::kChw32}; }),
              HasSubstr("int8 with chw32"));
  EXPECT_THAT(failure_with([](BuildOptions& o) {
                o.io_formats["input0"] = {Layout::kChw32, DType::kInt8};
              }),
              HasSubstr("a scale"));
}

TEST(DlaNumbers, TheInt8InputsOfASumShareTheLargerScale) {
  Sketch s;
  Value* fine = s.input({1, 1, 1, 2});
  Value* coarse = s.input({1, 1, 1, 2});
  fine->narrowed = Storage{DType::kInt8, 0.125};
  coarse->narrowed = Storage{DType::kInt8, 1};
  s.output(s.add(fine, coarse));
  dla::apply_number_rules(s.graph(), false);
  verify(s.graph());
  const auto tensor = [&](double a, double b) { return *s.listed({1, 1, 1, 2}, {a, b})->constant(); };
  EXPECT_EQ(mismatch(interpret(s.graph(), {tensor(0.375, 0.625), tensor(2.25, 200)}), {tensor(2, 128)}, {0}), "");
}

/// Where element [0, c, h, w] of a tensor [1, C, 3, 5] lies in each format.
std::int64_t offset_in(const TensorFormat& format, const Dims& stored, std::int64_t c, std::int64_t h, std::int64_t w) {
  if (format.layout == TensorFormat::Layout::kDlaLinear) return (c * 3 + h) * stored[3] + w;
  if (format.layout == TensorFormat::Layout::kDlaHwc4) return (h * stored[2] + w) * 4 + c;
  return ((c / stored[4] * 3 + h) * 5 + w) * stored[4] + c % stored[4];
}

TEST(DlaFormats, HaveTheirRealPadding) {
  using Layout = TensorFormat::Layout;
  struct Formats {
    const char* target;
    TensorFormat in, out;
    Dims in_dims, out_dims;
  };
  for (const Formats& formats :
       std::vector<Formats>{{"dla:orin", {Layout::kDlaHwc4}, {Layout::kChw16}, {1, 3, 8, 4}, {1, 3, 3, 5, 16}},
                            {"dla:xavier",
                             {Layout::kDlaHwc4, DType::kInt8},
                             {Layout::kChw32, DType::kInt8},
                             {1, 3, 8, 4},
                             {1, 2, 3, 5, 32}},
                            {"dla:orin", {Layout::kChw16}, {Layout::kDlaLinear}, {1, 1, 3, 5, 16}, {1, 35, 3, 32}},
                            {"dla:orin",
                             {Layout::kDlaLinear, DType::kInt8},
                             {Layout::kDlaLinear, DType::kInt8},
                             {1, 3, 3, 64},
                             {1, 35, 3, 64}}}) {
    // Small whole numbers, which every format holds exactly.
    Sketch s;
    Value* x = s.input({1, 3, 3, 5});
    s.output(s.op(Conv{square(1)}, {x, s.cast(s.constant({35, 3, 1, 1}, -3, 3, DType::kInt32), DType::kFloat32)}));
    const Tensor plain = s.random().tensor(DType::kInt32, {1, 3, 3, 5}, -5, 5).converted(DType::kFloat32);
    const Tensor wanted = interpret(s.graph(), {plain})[0];

    BuildOptions options = for_dla(formats.target);
    options.fallback = false;
    options.io_formats = {{"input0", formats.in}, {"output0", formats.out}};
    options.dynamic_ranges = {{"input0", 127}, {"output0", 63.5}};
    s.graph().outputs()[0]->name = "output0";
    const Engine engine = build_sketch(s, options);
    ASSERT_EQ(engine.inputs()[0].dims, formats.in_dims);
    ASSERT_EQ(engine.outputs()[0].dims, formats.out_dims);
    Tensor packed = s.random().tensor(DType::kFloat32, formats.in_dims, 50, 100);
    for (int i = 0; i < 45; ++i)
      packed.as<float>()[offset_in(formats.in, formats.in_dims, i / 15, i / 5 % 3, i % 5)] = plain.as<float>()[i];
    Tensor expected = Tensor::zeros(DType::kFloat32, formats.out_dims);
    const float steps = formats.out.dtype == DType::kInt8 ? 2 : 1;
    for (int i = 0; i < 35 * 15; ++i) {
      expected.as<float>()[offset_in(formats.out, formats.out_dims, i / 15, i / 5 % 3, i % 5)] =
          steps * wanted.as<float>()[i];
    }
    EXPECT_EQ(mismatch(run_engine(engine, {packed.converted(formats.in.dtype)}),
                       {expected.converted(formats.out.dtype)}, {0}),
              "");
  }
}

/// A DLA that fails on some nodes, at one stage.
class FailingDla : public Target {
 public:
  enum class Stage { kPlacement, kReview, kCompilation, kCrash };
  FailingDla(std::shared_ptr<const Target> real, Stage stage, int seed)
      : real_(std::move(real)), stage_(stage), seed_(seed) {}

  std::string name() const override { return real_->name(); }
  void adapt(Graph& graph) const override { real_->adapt(graph); }
  std::optional<std::string> refusal(const Node& node) const override {
    return fails(Stage::kPlacement, node) ? "injected" : real_->refusal(node);
  }
  // Small pieces are kept, so that small graphs have many borders.
  std::vector<Objection> review(const std::vector<Piece>& pieces, bool /*may_choose*/) const override {
    for (const Piece& piece : pieces) {
      for (const Node* node : piece.nodes) {
        if (fails(Stage::kReview, *node)) return {{node, "injected"}};
      }
    }
    return real_->review(pieces, false);
  }
  CompiledStage compile(Graph graph, const BuildOptions& options) const override {
    for (const Node& node : graph.nodes()) {
      if (fails(Stage::kCompilation, node)) throw NodesRefused(node.origins, "injected");
      if (fails(Stage::kCrash, node)) throw std::logic_error("injected");
    }
    return real_->compile(std::move(graph), options);
  }

 private:
  bool fails(Stage stage, const Node& node) const {
    return stage == stage_ && Random(seed_ * 1000 + std::hash<std::string>()(join(node.origins))).one_in(5);
  }

  std::shared_ptr<const Target> real_;
  Stage stage_;
  int seed_;
};

TEST(DlaFallback, RandomGraphsSurviveRandomFailuresAtEveryStage) {
  std::array<int, 4> injected{};
  int pieces = 0;
  for (int seed = 0; seed < 120 && !HasFailure(); ++seed) {
    SCOPED_TRACE(formatted("seed {}", seed));
    Sketch s(false, seed);
    draw_random_graph(s, 6 + seed % 14);
    const BuildOptions options = for_dla(seed % 3 == 0 ? "dla:xavier" : "dla:orin");
    TargetChain chain = make_target_chains(options.target, options).front();
    chain[0] = std::make_shared<FailingDla>(chain[0], static_cast<FailingDla::Stage>(seed % 4), seed);
    const Engine engine = build_sketch(s, options, {chain});
    expect_accurate(s, engine);
    injected.at(seed % 4) += static_cast<int>(reasons(engine).find("injected") != std::string::npos);
    pieces += count_pieces(engine);
  }
  EXPECT_THAT(injected, testing::Each(testing::Gt(5)));
  EXPECT_GT(pieces, 50);
}

}  // namespace
}  // namespace ingot::test
