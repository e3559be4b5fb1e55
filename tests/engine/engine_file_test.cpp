#include "engine/engine_file.h"

#include <sys/resource.h>

#include <csignal>

#include "engine/support.h"
#include "engine/wire.h"
#include "graph/ops/matmul.h"
#include "runtime/engine_state.h"

namespace ingot {
namespace {

Datum through_container(const Datum& datum) {
  std::string bytes;
  write_container(kEngineFile, datum, [&](std::string_view piece) { bytes += piece; });
  const auto copy = std::make_shared<Tensor>(Tensor::borrow(DType::kUint8, {std::ssize(bytes)}, bytes.data()).clone());
  return read_container(kEngineFile, {static_cast<const char*>(copy->data()), bytes.size()}, copy, "it").contents;
}

TEST(Wire, KeepsEveryKindOfDatum) {
  const Extent n = Extent::of({"n:0 /x", 1, 4, 100});
  const Datum datum{Datum::List{{},
                                {std::int64_t{INT64_MIN}},
                                {-0.25},
                                {std::string("a\0b", 3)},
                                {std::string()},
                                {Extent(-7)},
                                {floor_div(n + 3, 2) * n},
                                {patterned({2, 3})},
                                {patterned({})},
                                {Tensor(DType::kInt64, {0, 5})},
                                {Tensor()},
                                {std::shared_ptr<Graph>()},
                                {Datum::List{}},
                                {Datum::List{Datum{Datum::List{}}}},
                                {Datum::Record{}},
                                to_datum(TensorType{DType::kBool, {n, 2}})}};
  const Datum back = through_container(datum);
  EXPECT_TRUE(back == datum) << to_string(back);
  EXPECT_EQ(back.as<Datum::List>()[6].as<Extent>().bounds().max, datum.as<Datum::List>()[6].as<Extent>().bounds().max);
}

TEST(Wire, KeepsAGraphWithItsAnnotations) {
  const auto graph = std::make_shared<Graph>(dense_layer());
  Node& product = graph->nodes().front();
  product.narrowed_operands = {{DType::kInt8, 0.5F}, {DType::kInt8}};
  product.output()->narrowed = Storage{DType::kFloat16, 0.25F};
  graph->requirements.push_back({graph->inputs()[0]->shape()[0], 6, false, "why"});

  const auto back = through_container({graph}).as<std::shared_ptr<Graph>>();
  verify(*back);
  EXPECT_EQ(to_string(*back), to_string(*graph));
  EXPECT_EQ(back->nodes().front().narrowed_operands, product.narrowed_operands);
  EXPECT_EQ(back->nodes().front().output()->narrowed, product.output()->narrowed);
  EXPECT_EQ(back->nodes().front().origins, product.origins);
  EXPECT_TRUE(to_datum(back->requirements) == to_datum(graph->requirements));
}

TEST(Wire, RefusesNestingThatWouldExhaustTheStack) {
  Datum datum;
  for (int i = 0; i < 1100; ++i) {
    Datum::List list;
    list.push_back(std::move(datum));
    datum = {std::move(list)};
  }
  EXPECT_TRUE(fails([&] { decode(encode(datum).description); }, ErrorCode::kInvalidEngine, {"nested"}));
}

TEST(EngineFile, StoresWeightsOnceAndMapsThemAligned) {
  Graph graph;
  Value* x = graph.add_input("x", {DType::kFloat32, {1, 300}});
  graph.add_output("y", add_named(graph, "product", MatMul{}, {x, graph.add_constant(patterned({300, 301}))}));
  const ScratchFolder folder;
  build_graph(graph, {.target = "reference,cpu"}).save(folder / "e");
  EXPECT_LT(read_file(folder / "e").size(), 300 * 301 * 4 + 8192);

  const Engine engine = Engine::load(folder / "e");
  const Tensor* weights = engine.state().contents->graph->nodes().front().input(1)->constant();
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(weights->data()) % 64, 0);
}

TEST(EngineFile, ALoadedEngineAnswersAndSavesAsTheBuiltOneDoes) {
  const Engine built = build_graph(dense_layer(), {.metadata = {{"labels", std::string("a\0b", 3)}}});
  const ScratchFolder folder;
  built.save(folder / "e");
  const Engine loaded = Engine::load(folder / "e");
  loaded.save(folder / "e");  // Over the file that it has mapped.

  const NamedTensors inputs{{"x", patterned({5, 4})}};
  EXPECT_EQ(elements(Context(loaded).run(inputs).at("y")), elements(Context(built).run(inputs).at("y")));
  EXPECT_EQ(read_file(folder / "e"), built.serialize());
  EXPECT_EQ(loaded.metadata(), built.metadata());
  EXPECT_EQ(loaded.report().model, "test.onnx");
  EXPECT_EQ(loaded.report().format_version, 1);
  EXPECT_EQ(Engine::deserialize(loaded.with_metadata({{"k", "v"}}).serialize()).metadata(), (Metadata{{"k", "v"}}));
  EXPECT_TRUE(loaded.metadata().contains("labels"));
}

TEST(EngineFile, EveryTruncationAndEveryFlippedBitIsDamage) {
  const std::string bytes = build_graph(dense_layer()).serialize();
  const auto is_damage = [](const std::string& file) {
    return fails([&] { Engine::deserialize(file); }, ErrorCode::kInvalidEngine, {"is damaged"});
  };
  for (std::size_t length = 0; length < bytes.size(); ++length)
    ASSERT_TRUE(is_damage(bytes.substr(0, length))) << length;
  for (std::size_t bit = 0; bit < bytes.size() * 8; ++bit) {
    std::string flipped = bytes;
    flipped[bit / 8] = static_cast<char>(flipped[bit / 8] ^ (1 << bit % 8));
    ASSERT_TRUE(is_damage(flipped)) << bit;
  }
  EXPECT_TRUE(is_damage(bytes + "x"));
}

TEST(EngineFile, SaysWhatAForeignFileIs) {
  const auto refused = [](const std::string& file, std::string_view words) {
    return fails([&] { Engine::deserialize(file); }, ErrorCode::kInvalidEngine, {words});
  };
  EXPECT_TRUE(refused("ptrt" + std::string(100, '\0'), "made by TensorRT"));
  EXPECT_TRUE(refused(std::string("\2\0\0\0{}ftrt....", 14), "made by TensorRT"));
  EXPECT_TRUE(refused("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"));
  EXPECT_TRUE(refused("\x08\x07\x12\x07pytorch", "not an Ingot engine"));

  std::string newer;
  write_container({kEngineFile.magic, "engine", 99}, {}, [&](std::string_view piece) { newer += piece; });
  EXPECT_TRUE(refused(newer, "format version 99"));
}

TEST(EngineFile, AFullDiskLeavesTheOldFileWhole) {
  const ScratchFolder folder;
  const std::string path = folder.write("e", "the old engine");
  const Engine engine = build_graph(dense_layer());

  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit full{200, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &full);
  const testing::AssertionResult result = fails([&] { engine.save(path); }, ErrorCode::kFile, {path});
  setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);

  EXPECT_TRUE(result);
  EXPECT_EQ(read_file(path), "the old engine");
  EXPECT_EQ(folder.names(), std::vector<std::string>{"e"});
}

TEST(EngineFile, AnUncalibratedEngineSaysSoWheneverItIsLoaded) {
  EngineContents contents = *build_graph(dense_layer()).state().contents;
  contents.precision.uncalibrated = true;
  const std::string bytes = make_engine(contents, {}).serialize();
  Warnings warnings;
  Engine::deserialize(bytes);
  Engine::deserialize(bytes);
  ASSERT_EQ(warnings.lines.size(), 2);
  EXPECT_NE(warnings.lines[0].find("timing only"), std::string::npos);
}

}  // namespace
}  // namespace ingot
