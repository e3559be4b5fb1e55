#include <gmock/gmock.h>

#include <algorithm>

#include "cpu/model.h"
#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/ops/reduce.h"
#include "runtime/cpu/plan.h"

namespace ingot::cpu {
namespace {

Extent open_extent(const std::string& name, std::int64_t typical, std::int64_t least = 1) {
  return Extent::of({name, least, typical, 4096});
}

using CpuConv = CpuModel;

TEST_F(CpuConv, EveryTileHeightAndPanelWidth) {
  Value* x = input({1, 20, 1, open_extent("w", 9)});
  Values outputs;
  for (const int channels : {1, 7, 16, 24, 40, 64, 67}) outputs.push_back(relu(conv(x, channels, 1)));
  check(outputs, {{{"w", 1}}, {{"w", 2}}, {{"w", 3}}, {{"w", 4}}, {{"w", 5}}, {{"w", 7}}, {{"w", 217}}});
}

TEST_F(CpuConv, StridesDilationsGroupsAndUnevenPads) {
  Value* x = input({2, 18, 11, 13});
  Window uneven{{3, 2}, {2, 1}, {1, 3}, {0, 4}, {2, 1}};
  check({conv(x, 21, 3, 2), conv(x, 36, 3, 1, 18), conv(x, 9, 5, 1, 3),
         b.add(Conv{uneven}, {x, weights({5, 18, 3, 2})})});
}

TEST_F(CpuConv, OneAndThreeDimensions) {
  Value* line = input({2, 12, 31});
  Value* volume = input({1, 10, 4, 5, 6});
  check({conv(line, 9, 5, 2), conv(line, 12, 3, 1, 12), conv(volume, 7, 3), conv(volume, 10, 3, 2, 10)});
}

TEST_F(CpuConv, FewChannels) {
  Value* x = input({open_extent("n", 1), 3, open_extent("h", 20, 8), 23});
  check({conv(x, 20, 7, 2), b.add(Conv{window(2, 4, 4, 0)}, {x, weights({8, 3, 4, 4})})},
        {{{"n", 2}, {"h", 17}}, {{"n", 1}, {"h", 8}}});
}

TEST_F(CpuConv, DeepSumsGoInPieces) { check({conv(input({1, 700, 3, 3}), 19, 3), conv(input({1, 100, 4, 4}), 70, 3)}); }

TEST_F(CpuConv, WeightsThatAreInputs) {
  Value* x = input({1, 12, 7, 7});
  check({b.add(Conv{window(2, 3, 1, 1), 2}, {x, input({10, 6, 3, 3})}),
         b.add(Conv{window(2, 3, 1, 1), 12}, {x, input({12, 1, 3, 3})})});
}

TEST_F(CpuConv, Transposed) {
  Value* x = input({2, 6, 5, 4});
  check({relu(b.add(ConvTranspose{window(2, 4, 2, 1), 2}, {x, weights({6, 5, 4, 4})})),
         b.add(ConvTranspose{window(2, 3, 3, -1, 2)}, {x, weights({6, 3, 3, 3})})});
}

TEST_F(CpuConv, TransposedDoesNoWorkOnTheGapsBetweenPixels) {
  Value* x = input({2, 16, open_extent("h", 8), 4});
  const Window uneven{{3, 7}, {2, 3}, {1, 1}, {1, -2}, {1, 4}};
  Value* spread = b.add(ConvTranspose{uneven}, {x, weights({16, 5, 3, 7})});
  check({b.add(ConvTranspose{window(2, 2, 2, 0)}, {x, weights({16, 9, 2, 2})}), add(spread, input(spread->shape())),
         b.add(ConvTranspose{window(2, 6, 2, 2)}, {x, weights({16, 16, 6, 6})})},
        {{{"h", 5}}, {{"h", 1}}});
  const auto first = std::ranges::find_if(stage.layers, [](const LayerRecord& layer) {
    return layer.operations.typical() == 2 * (2 * 16 * 8 * 4) * (9 * 2 * 2);
  });
  EXPECT_NE(first, stage.layers.end());
}

TEST_F(CpuConv, EpiloguesInRegistersAndStaged) {
  Value* x = input({2, 24, 6, 7});
  Value* other = conv(x, 24, 1);
  Value* clipped = b.apply(Fn::kMin, {b.apply(Fn::kMax, {conv(x, 24, 1), b.scalar(-0.5)}), b.scalar(0.25)});
  Value* shared = conv(x, 24, 3);
  check({relu(add(conv(other, 24, 3), other)), clipped, b.apply(Fn::kPrelu, {conv(x, 24, 1), b.scalar(0.1)}), shared,
         b.apply(Fn::kMul, {b.apply(Fn::kSilu, {shared}), input({2, 24, 1, 1})}), add(relu(conv(x, 24, 1)), x),
         b.apply(Fn::kMax, {b.apply(Fn::kMin, {conv(x, 24, 1), b.scalar(-1)}), b.scalar(1)})});
}

TEST_F(CpuConv, ActivationsPassNanOn) {
  Value* x = input({1, 16, 3, 3});
  given = {random({1, 16, 3, 3})};
  given[0].as<float>()[0] = std::numeric_limits<float>::quiet_NaN();
  check({relu(conv(x, 16, 1)), relu(conv(x, 16, 3, 1, 16)), b.add(Pool{Pool::Kind::kMax, window(2, 2, 1, 0)}, {x})});
}

TEST_F(CpuConv, EveryWinogradTactic) {
  Value* x = input({open_extent("n", 1), 32, open_extent("h", 24), 21});
  Value* first = relu(conv(x, 80, 3));
  const Values outputs{relu(add(conv(first, 80, 3), first)), b.apply(Fn::kSilu, {conv(x, 16, 3)})};
  compile(outputs);
  auto plan = from_datum<Plan>(stage.plan);
  for (const Tactic tactic : {Tactic{4, 18}, Tactic{2, 66}, Tactic{4, 18, true}, Tactic{2, 66, true}}) {
    for (Step& step : plan.steps) {
      if (step.kind != Step::Kind::kConv) continue;
      EXPECT_NE(step.tactic.winograd, 0);
      step.tactic = tactic;
    }
    stage.plan = to_datum(plan);
    check(outputs, {{{"n", 2}, {"h", 13}}, {{"n", 1}, {"h", 1}}});
  }
}

TEST_F(CpuConv, WinogradKeepsOnlyTheLargestWeightsCompact) {
  Value* x = input({1, 512, 13, 13});
  compile({conv(conv(conv(x, 512, 3), 256, 3), 128, 3)});
  EXPECT_THAT(tactics(), testing::ContainsRegex("winograd4x4_compact_tiles.. winograd.x._tiles.. winograd.x._tiles"));
}

TEST_F(CpuConv, TimedTacticsAreRecordedAsMeasured) {
  options.optimization_level = 5;
  options.disk_cache = false;
  options.threads = 1;
  Value* x = relu(conv(input({open_extent("n", 1), 16, 9, 9}), 16, 1));
  check({conv(x, 16, 3)}, {{{"n", 2}}});
  const std::vector<TacticRecord>& records = stage.layers.at(1).tactics;
  ASSERT_EQ(records.size(), 9U);
  for (const TacticRecord& record : records)
    EXPECT_TRUE(record.measured && record.microseconds >= records[0].microseconds);
}

TEST_F(CpuConv, DepthwiseAndPooling) {
  Value* x = input({2, 83, 9, open_extent("w", 10, 3)});
  Value* padded = b.add(Conv{{{3, 3}, {1, 2}, {2, 1}, {2, 0}, {0, 3}}, 83}, {x, weights({83, 1, 3, 3})});
  check({relu(conv(x, 83, 3, 1, 83)), b.apply(Fn::kSilu, {conv(x, 83, 3, 2, 83)}), conv(x, 83, 5, 2, 83), padded,
         b.add(Pool{Pool::Kind::kMax, window(2, 3, 2, 1), true}, {x}),
         b.add(Pool{Pool::Kind::kAverage, window(2, 3, 2, 1), true, false}, {x}),
         b.add(Pool{Pool::Kind::kAverage, window(2, 3, 2, 1), true, true}, {x})},
        {{{"w", 10}}, {{"w", 3}}});
}

TEST_F(CpuConv, DepthwiseTakesTurnsWithItsNeighbours) {
  Value* x = relu(conv(input({open_extent("n", 1), 9, open_extent("h", 60), 50}), 12, 1));
  Value* block = add(conv(relu(conv(relu(conv(x, 72, 1)), 72, 3, 1, 72)), 12, 1), x);
  Value* strided = conv(relu(conv(block, 40, 1)), 40, 5, 2, 40);
  check({b.add(Pool{Pool::Kind::kMax, window(2, 1, 2, 0)}, {strided})}, {{{"n", 2}, {"h", 37}}, {{"n", 1}, {"h", 2}}});
  EXPECT_NE(tactics().find("|depthwise|conv"), std::string::npos) << tactics();
}

TEST_F(CpuConv, ConcatAndSliceNeedNoCopies) {
  Value* x = relu(conv(input({2, 1, 6, 6}), 24, 1));
  Value* half = relu(conv(b.slice(x, 1, 12, 12), 12, 3));
  Value* joined = b.add(Concat{1}, {x, b.add(Concat{1}, {relu(conv(half, 12, 3)), half})});
  check({conv(joined, 1, 1)});
  EXPECT_EQ(tactics().find("copy"), std::string::npos) << tactics();
}

TEST_F(CpuConv, NeighbouringHalfWeightsAreNotMistakenForEachOther) {
  // As in an engine file, the second filter begins where the first ends.
  const Tensor both = random({2, 8, 8}).converted(DType::kFloat16);
  Value* x = input({1, 1, 2, 2}, DType::kFloat16);
  Values results;
  for (const std::size_t start : {std::size_t{0}, both.bytes() / 2}) {
    const Tensor filter = Tensor::borrow(DType::kFloat16, {1, 1, 8, 8}, static_cast<const char*>(both.data()) + start);
    results.push_back(b.add(ConvTranspose{window(2, 8, 8, 0)}, {x, b.constant(filter)}));
  }
  tolerance = 1e-3;
  check(results);
}

TEST_F(CpuConv, LargeItemsGoThroughOneByOne) {
  Value* x = input({open_extent("n", 1, 0), 2, open_extent("h", 512), 64});
  Value* features = relu(conv(x, 40, 1));
  Value* gated = b.apply(Fn::kMul, {features, b.add(Reduce{Reduce::Kind::kMean, {2, 3}}, {features})});
  check({conv(gated, 2, 1), x}, {{{"n", 7}, {"h", 3}}, {{"n", 2}, {"h", 5}}, {{"n", 0}, {"h", 5}}});
  EXPECT_EQ(from_datum<Plan>(stage.plan).items, x->shape()[0]);
}

TEST_F(CpuConv, ItemsThatMeetStayTogether) {
  Value* features = conv(input({open_extent("n", 1), 2, open_extent("h", 512), 64}), 40, 1);
  check({b.add(Softmax{0}, {features})}, {{{"n", 3}, {"h", 2}}});
  EXPECT_EQ(from_datum<Plan>(stage.plan).items, Extent(1));
}

using CpuMatMul = CpuModel;

TEST_F(CpuMatMul, ConstantWeightsEitherWayRound) {
  Value* x = input({3, open_extent("m", 8), 530});
  check({b.apply(Fn::kGelu, {add(b.add(MatMul{}, {x, weights({530, 150}, 0.1F)}), weights({150}))}),
         b.add(MatMul{true}, {b.transpose(x, {1, 0, 2}), weights({33, 530})})},
        {{{"m", 1}}, {{"m", 23}}});
}

TEST_F(CpuMatMul, BatchesBroadcastOnBothSides) {
  Value* left = input({2, 1, 9, 17});
  check({b.add(MatMul{}, {left, input({3, 17, 21})}), b.add(MatMul{true}, {left, weights({2, 4, 5, 17})}),
         b.add(MatMul{}, {weights({4, 9}), left}), b.add(MatMul{}, {b.transpose(left, {0, 1, 3, 2}), left})});
}

TEST_F(CpuMatMul, EmptyOperands) {
  const Extent k = open_extent("k", 4, 0);
  check({add(b.add(MatMul{}, {input({open_extent("m", 4, 0), k}), input({k, 5})}), weights({5}))},
        {{{"m", 3}, {"k", 0}}, {{"m", 0}, {"k", 3}}, {{"m", 2}, {"k", 2}}});
}

TEST_F(CpuMatMul, Attention) {
  const Extent queries = open_extent("q", 16);
  const Extent keys = open_extent("k", 16);
  Value* q = b.transpose(input({2, queries, 2, 20}), {0, 2, 1, 3});
  Value* k = input({2, 2, keys, 20});
  Value* v = input({2, 2, keys, 70});
  check({b.add(Attention{0.4F}, {q, k, v}), b.add(Attention{2}, {q, k, v, input({2, 1, 1, keys})}),
         b.add(Attention{1}, {q, k, v, input({queries, 1})})},
        {{{"q", 1}, {"k", 1}}, {{"q", 61}, {"k", 401}}});
}

class CpuInt8 : public CpuModel {
 protected:
  static Value* narrow(Value* product, float scale) {
    product->producer()->narrowed_operands = {{DType::kInt8, scale}, {DType::kInt8}};
    return product;
  }
  Value* int8_conv(Value* x, const Dims& filter, float scale, std::int64_t groups = 1) {
    return narrow(b.add(Conv{window(2, filter[2], 1, filter[2] / 2), groups}, {x, weights(filter)}), scale);
  }
};

TEST_F(CpuInt8, ProductsMatchTheRoundedReference) {
  Value* x = input({2, 18, 7, 6});
  check({relu(int8_conv(x, {70, 18, 3, 3}, 0.007F)), int8_conv(x, {8, 9, 1, 1}, 0.01F, 2),
         int8_conv(input({1, 3, 9, 9}), {20, 3, 7, 7}, 0.01F), int8_conv(x, {18, 1, 3, 3}, 0.01F, 18),
         narrow(b.add(MatMul{}, {input({2, 5, 1601}), weights({1601, 19})}), 0.01F)});
  EXPECT_EQ(stage.layers.front().arithmetic, DType::kInt8);
}

TEST_F(CpuInt8, ExtremeValuesDoNotSaturate) {
  const auto all = [](const Dims& dims, float value) {
    Tensor tensor(DType::kFloat32, dims);
    std::ranges::fill(tensor.as<float>(), value);
    return tensor;
  };
  given = {all({3, 1024}, 127), all({3, 1024}, -128)};
  tolerance = 0;
  check({narrow(b.add(MatMul{}, {input({3, 1024}), b.constant(all({1024, 5}, 127))}), 1),
         narrow(b.add(MatMul{}, {input({3, 1024}), b.constant(all({1024, 5}, -127))}), 1)});
}

TEST_F(CpuInt8, ActivationsStayBytesBetweenLayers) {
  // Whole numbers and scales that are powers of two make every sum exact, so that both sides round alike.
  const auto exact_conv = [&](Value* x, std::int64_t channels) {
    Tensor filter =
        random({channels, x->shape()[1].constant(), 1, 1}, 20).converted(DType::kInt32).converted(DType::kFloat32);
    for (std::int64_t c = 0; c < channels; ++c) filter.as<float>()[c * filter.dims()[1]] = 127;
    return narrow(b.add(Conv{window(2, 1, 1, 0)}, {x, b.constant(filter)}), x->narrowed ? x->narrowed->scale : 0x1p-7F);
  };
  const auto held = [](Value* value, float scale) {
    value->narrowed = Storage{DType::kInt8, scale};
    return value;
  };
  Value* first = held(relu(exact_conv(input({2, 10, 5, 5}), 22)), 1);
  Value* second = held(relu(add(exact_conv(first, 22), first)), 128);
  Value* pooled = held(b.add(Pool{Pool::Kind::kMax, window(2, 2, 1, 0)}, {second}), 128);
  const Values outputs{exact_conv(pooled, 9)};
  compile(outputs);
  for (const Step& step : from_datum<Plan>(stage.plan).steps) {
    EXPECT_TRUE(step.kind != Step::Kind::kConv || step.inputs[0].dtype == DType::kInt8);
  }
  check(outputs);
}

}  // namespace
}  // namespace ingot::cpu
