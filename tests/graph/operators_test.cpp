// Values worked out by hand, for the corners that ONNX's own test cases leave out.

#include <gtest/gtest.h>

#include <cmath>

#include "graph/builder.h"
#include "graph/interpreter.h"
#include "graph/loops.h"
#include "graph/ops/determinant.h"
#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/ops/reduce.h"
#include "graph/ops/resize.h"
#include "graph/ops/views.h"
#include "graph/ops/window.h"

namespace ingot::test {
namespace {

using Numbers = std::vector<double>;

Tensor array(const Dims& dims, const Numbers& numbers, DType dtype = DType::kFloat32) {
  return Tensor::borrow(DType::kFloat64, dims, numbers.data()).converted(dtype).clone();
}

Tensor counting(const Dims& dims, int period = 1 << 20) {
  Numbers numbers(element_count(dims));
  for (std::size_t i = 0; i < numbers.size(); ++i) numbers[i] = static_cast<double>(i % period);
  return array(dims, numbers);
}

Numbers result_of(const Op& op, const std::vector<Tensor>& inputs) {
  Graph graph;
  Values operands;
  for (const Tensor& input : inputs) operands.push_back(graph.add_constant(input));
  graph.add_output("y", graph.add_node(op, operands)->output());
  const Tensor result = interpret(graph, {})[0].converted(DType::kFloat64);
  return {result.as<double>().begin(), result.as<double>().end()};
}

TEST(Pointwise, BroadcastsEitherSide) {
  EXPECT_EQ(result_of(Pointwise{Fn::kSub}, {array({2, 1}, {10, 20}), counting({3})}), (Numbers{10, 9, 8, 20, 19, 18}));
  const Tensor x = counting({2});
  EXPECT_EQ(result_of(Pointwise{Fn::kSub}, {x, x.reshaped({2, 1})}), (Numbers{0, 1, -1, 0}));
  EXPECT_EQ(result_of(Pointwise{Fn::kAdd}, {array({}, {1}), counting({3000})})[2999], 3000);
  EXPECT_EQ(result_of(Pointwise{Fn::kAdd}, {counting({0, 3}), counting({3})}), Numbers{});
}

TEST(Pointwise, IntegersWrapAndNeverTrap) {
  const auto int8 = [](const Numbers& numbers) { return array({std::ssize(numbers)}, numbers, DType::kInt8); };
  EXPECT_EQ(result_of(Pointwise{Fn::kAdd}, {int8({127}), int8({1})}), Numbers{-128});
  EXPECT_EQ(result_of(Pointwise{Fn::kDiv}, {int8({-7, 5, -128}), int8({2, 0, -1})}), (Numbers{-3, 0, -128}));
  EXPECT_EQ(result_of(Pointwise{Fn::kMod}, {int8({-7, 7}), int8({3, -3})}), (Numbers{2, -2}));
  EXPECT_EQ(result_of(Pointwise{Fn::kPow}, {int8({2, -1, 3}), int8({-1, -3, 4})}), (Numbers{0, -1, 81}));
  EXPECT_EQ(result_of(Pointwise{Fn::kDiv}, {array({}, {-0x1p63}, DType::kInt64), array({}, {-1}, DType::kInt64)}),
            Numbers{-0x1p63});
  EXPECT_EQ(result_of(Pointwise{Fn::kNot}, {array({2}, {0, 1}, DType::kBool)}), (Numbers{1, 0}));
}

TEST(Pointwise, ExtremesPassNanOn) {
  const Tensor nan = array({}, {NAN});
  const Tensor one = array({}, {1});
  for (const Fn fn : {Fn::kMax, Fn::kMin}) {
    EXPECT_TRUE(std::isnan(result_of(Pointwise{fn}, {nan, one})[0]));
    EXPECT_TRUE(std::isnan(result_of(Pointwise{fn}, {one, nan})[0]));
  }
  EXPECT_TRUE(std::isnan(result_of(Pointwise{Fn::kRelu}, {nan})[0]));
  EXPECT_TRUE(std::isnan(result_of(Reduce{Reduce::Kind::kMax, {0}}, {array({3}, {1, NAN, 2})})[0]));
}

TEST(Movement, TransposesPadsSlicesAndGathers) {
  const Numbers moved = result_of(Transpose{{2, 0, 1}}, {counting({3, 37, 41})});
  for (int i = 0; i < 3 * 37 * 41; ++i) ASSERT_EQ(moved[i % 41 * 111 + i / 41], i);
  EXPECT_EQ(result_of(Slice{1, 4, 2, -3}, {counting({2, 5})}), (Numbers{4, 1, 9, 6}));
  EXPECT_EQ(result_of(Pad{Pad::Mode::kReflect, {4}, {1}}, {counting({3})}), (Numbers{0, 1, 2, 1, 0, 1, 2, 1}));
  EXPECT_EQ(result_of(Pad{Pad::Mode::kConstant, {1}, {1}}, {counting({0}), array({}, {7})}), (Numbers{7, 7}));
  EXPECT_EQ(result_of(Gather{0}, {counting({4}), array({3}, {-1, 9, -9}, DType::kInt32)}), (Numbers{3, 3, 0}));
  EXPECT_EQ(result_of(Concat{1}, {counting({2, 1}), counting({2, 0}), counting({2, 2})}), (Numbers{0, 0, 1, 1, 2, 3}));
}

TEST(Reduce, HandlesSeparateAxesAndNoElements) {
  EXPECT_EQ(result_of(Reduce{Reduce::Kind::kSum, {0, 2}}, {counting({2, 2, 2})}), (Numbers{10, 18}));
  EXPECT_EQ(result_of(Reduce{Reduce::Kind::kMin, {0}}, {array({0}, {}, DType::kInt16)}), Numbers{32767});
  EXPECT_EQ(result_of(Reduce{Reduce::Kind::kMax, {0}}, {counting({0})}), Numbers{-INFINITY});
  EXPECT_EQ(result_of(ArgReduce{true, 0, true}, {array({3}, {5, 5, 1})}), Numbers{1});
  EXPECT_EQ(result_of(Normalize{{0}}, {array({2, 2}, {1e6, 0, 1e6 + 2, 4})}), (Numbers{-1, -1, 1, 1}));
  EXPECT_EQ(result_of(Softmax{0}, {array({2, 2}, {1e30, 0, 1e30, -1e30})}), (Numbers{0.5, 1, 0.5, 0}));
}

TEST(MatMul, MatchesPlainSumsAcrossTiles) {
  constexpr int kRows = 6;
  constexpr int kDepth = 300;
  constexpr int kColumns = 11;
  const Tensor a = counting({2, kRows, kDepth}, 7);
  const Tensor b = counting({kColumns, kDepth}, 11);
  for (const DType dtype : {DType::kFloat32, DType::kFloat64, DType::kInt32}) {
    const Numbers product = result_of(MatMul{true}, {a.converted(dtype), b.converted(dtype)});
    for (int i = 0; i < 2 * kRows * kColumns; ++i) {
      double sum = 0;
      for (int k = 0; k < kDepth; ++k)
        sum += a.number_at(i / kColumns * kDepth + k) * b.number_at(i % kColumns * kDepth + k);
      ASSERT_EQ(product[i], sum);
    }
  }
  EXPECT_EQ(result_of(MatMul{}, {counting({1, 0}), counting({0, 2})}), (Numbers{0, 0}));
}

TEST(Attention, ABiasPicksKeys) {
  const Tensor zeros = filled(DType::kFloat32, {1, 1, 2, 1}, 0);
  EXPECT_EQ(result_of(Attention{}, {zeros, zeros, array({1, 1, 2, 1}, {2, 4}), array({2, 2}, {0, 0, -1e30, 0})}),
            (Numbers{3, 4}));
}

TEST(Window, ConvolvesAndPools) {
  const Tensor row = array({1, 1, 5}, {1, 2, 3, 4, 5});
  const Tensor taps = array({1, 1, 2}, {1, 10});
  EXPECT_EQ(result_of(Conv{{{2}, {2}, {2}, {1}, {1}}}, {row, taps}), (Numbers{20, 42, 4}));
  EXPECT_EQ(result_of(ConvTranspose{{{2}, {2}, {1}, {1}, {-1}}}, {array({1, 1, 2}, {1, 2}), taps}),
            (Numbers{10, 2, 20, 0}));
  EXPECT_EQ(result_of(Pool{Pool::Kind::kAverage, {{2}, {2}, {1}, {0}, {0}}, true, true}, {row}),
            (Numbers{1.5, 3.5, 5}));
  EXPECT_EQ(result_of(Pool{Pool::Kind::kAverage, {{2}, {2}, {1}, {1}, {1}}, true, true}, {row}),
            (Numbers{0.5, 2.5, 4.5}));
}

TEST(Resize, InterpolatesAndAverages) {
  Resize resize{.mode = Resize::Mode::kLinear, .shape = {4}};
  EXPECT_EQ(result_of(resize, {array({2}, {0, 4})}), (Numbers{0, 1, 3, 4}));
  resize.shape = {2};
  resize.antialias = true;
  EXPECT_EQ(result_of(resize, {array({4}, {0, 0, 8, 8})}), (Numbers{1, 7}));
  const Resize nearest{.coordinates = Resize::Coordinates::kAsymmetric,
                       .rounding = Resize::Rounding::kFloor,
                       .shape = {4},
                       .scales = {0.6F}};
  EXPECT_EQ(result_of(nearest, {counting({7})}), (Numbers{0, 1, 3, 5}));
}

TEST(Determinant, PassesNanOnFromASingularMatrix) {
  const Numbers found = result_of(Determinant{}, {array({2, 2, 2}, {0, NAN, 0, 1, 0, 2, 0, 1})});
  EXPECT_TRUE(std::isnan(found[0]));
  EXPECT_EQ(found[1], 0);
}

}  // namespace
}  // namespace ingot::test
