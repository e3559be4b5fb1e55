#include <cmath>

#include "cpu/model.h"
#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/ops/reduce.h"
#include "graph/ops/resize.h"
#include "runtime/cpu/kernels.h"

namespace ingot::cpu {
namespace {

constexpr float kEndless = std::numeric_limits<float>::infinity();
constexpr float kNotANumber = std::numeric_limits<float>::quiet_NaN();

struct Elementary {
  Fn fn;
  double (*exact)(double);
  /// Errors below this pass, however small the result is.
  double floor;
};

TEST(CpuFunctions, AreAccurateOverTheWholeRange) {
  const Elementary functions[] = {
      {Fn::kExp, [](double x) { return std::exp(x); }, 1e-37},
      {Fn::kLog, [](double x) { return std::log(x); }, 0},
      {Fn::kErf, [](double x) { return std::erf(x); }, 0},
      {Fn::kTanh, [](double x) { return std::tanh(x); }, 0},
      {Fn::kSigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }, 1e-37},
      {Fn::kSoftplus, [](double x) { return x > 50 ? x : std::log1p(std::exp(x)); }, 1e-37},
      {Fn::kSilu, [](double x) { return x / (1 + std::exp(-x)); }, 1e-35},
      {Fn::kGelu, [](double x) { return x * std::erfc(-x / std::sqrt(2.0)) / 2; }, 1e-7},
  };
  std::vector<float> xs{0, kEndless, -kEndless, kNotANumber};
  for (int step = -3000; step < 3000; ++step) {
    const float size = std::pow(1.027F, static_cast<float>(step));
    xs.insert(xs.end(), {size, -size, static_cast<float>(step) / 499});
  }
  std::vector<float> ys(xs.size());
  for (const Kernels& kernels : supported_kernels()) {
    for (const Elementary& function : functions) {
      const Operand operand{xs.data()};
      kernels.pointwise(function.fn)(&operand, 1, std::ssize(xs), ys.data(), 0);
      for (std::size_t i = 0; i < xs.size(); ++i) {
        const auto wanted = static_cast<float>(function.exact(xs[i]));
        if (ys[i] == wanted || (std::isnan(ys[i]) && std::isnan(wanted))) continue;
        ASSERT_LT(std::abs(ys[i] - wanted), 1e-6 * std::abs(wanted) + function.floor)
            << to_string(function.fn) << " of " << xs[i] << " on " << kernels.name;
      }
    }
  }
}

using CpuElementwise = CpuModel;

TEST_F(CpuElementwise, EveryFunctionOfFloats) {
  Value* x = input({3, 37});
  Value* y = input({3, 1});
  given = {random({3, 37}, 3)};
  std::ranges::copy(std::vector{kNotANumber, 0.F, 0.5F, 1.5F, -2.5F}, given[0].as<float>().begin());
  Values outputs;
  for (int number = 0; number <= static_cast<int>(Fn::kPrelu); ++number) {
    const auto fn = static_cast<Fn>(number);
    if (fn != Fn::kNot) outputs.push_back(b.apply(fn, arity(fn) == 1 ? Values{x} : Values{x, y}));
  }
  check(outputs);
  EXPECT_EQ(tactics().find("reference"), std::string::npos);
}

TEST_F(CpuElementwise, BooleansAndCasts) {
  Value* x = input({5, 19});
  Value* bytes = b.cast(input({19}, DType::kUint8), DType::kFloat32);
  Value* less = b.apply(Fn::kLess, {x, b.cast(input({5, 1}, DType::kInt64), DType::kFloat32)});
  Value* either = b.apply(Fn::kXor, {b.apply(Fn::kNot, {less}), b.cast(bytes, DType::kBool)});
  Value* both = b.apply(Fn::kAnd, {either, b.apply(Fn::kOr, {less, input({19}, DType::kBool)})});
  tolerance = 0;
  check({both, b.apply(Fn::kSelect, {either, x, bytes}), b.cast(b.cast(x, DType::kFloat16), DType::kFloat32),
         b.cast(x, DType::kBfloat16), b.cast(less, DType::kFloat32)});
  EXPECT_EQ(tactics().find("reference"), std::string::npos);
}

TEST_F(CpuElementwise, IntegersAndDoublesKeepEveryBitAndAreReported) {
  Value* large = add(input({4, 3}, DType::kInt64), b.scalar(1e15, DType::kInt64));
  Value* precise = b.apply(Fn::kExp, {b.transpose(input({3, 4}, DType::kFloat64), {1, 0})});
  tolerance = 0;
  check({large, precise, relu(b.cast(precise, DType::kFloat32))});
  EXPECT_NE(tactics().find("reference"), std::string::npos);
}

TEST_F(CpuElementwise, HalfPrecisionModels) {
  const auto half = [&](const Dims& dims) { return b.constant(random(dims).converted(DType::kFloat16)); };
  Value* x = input({1, 12, 5, 8}, DType::kFloat16);
  Value* features = relu(b.add(Conv{window(2, 3, 1, 1)}, {x, half({4, 12, 3, 3})}));
  tolerance = 0x1p-9;  // Two units in the last place, since the reference also rounds between fused nodes.
  check({features, b.add(Softmax{3}, {x}), b.add(MatMul{}, {x, half({8, 3})}), b.add(Attention{1}, {x, x, x})});
}

TEST_F(CpuElementwise, ReductionsOverAnyAxesInEitherLayout) {
  Value* x = input({2, 20, 31, 33});
  Values outputs;
  for (Value* source : {x, b.transpose(x, {0, 3, 1, 2})}) {
    for (const std::vector<int>& axes : {std::vector{0}, {1}, {3}, {2, 3}, {0, 2}, {0, 1, 2, 3}}) {
      outputs.push_back(b.add(Reduce{Reduce::Kind::kMean, axes}, {b.apply(Fn::kAbs, {source})}));
      outputs.push_back(
          b.add(Reduce{outputs.size() % 4 == 1 ? Reduce::Kind::kMax : Reduce::Kind::kMin, axes}, {source}));
    }
  }
  outputs.push_back(b.add(Reduce{Reduce::Kind::kProduct, {1}}, {x}));
  outputs.push_back(b.add(Reduce{Reduce::Kind::kSum, {0}}, {input({500, 3})}));
  outputs.push_back(b.add(Reduce{Reduce::Kind::kSum, {1}}, {input({500, 3})}));
  check(outputs);
}

TEST_F(CpuElementwise, ReductionsOfNothingAndOfNan) {
  Value* x = input({3, Extent::of({"n", 0, 4, 99})});
  given = {random({3, 0})};
  const Values outputs{b.add(Reduce{Reduce::Kind::kSum, {1}}, {x}), b.add(Reduce{Reduce::Kind::kMax, {1}}, {x}),
                       b.add(Reduce{Reduce::Kind::kMin, {0}}, {x})};
  check(outputs, {{{"n", 0}}});
  given = {random({3, 40})};
  given[0].as<float>()[45] = kNotANumber;
  check(outputs, {{{"n", 40}}});
}

TEST_F(CpuElementwise, ExtremesOfInfinities) {
  Value* x = input({2, 21});
  given = {random({2, 21})};
  std::fill_n(given[0].as<float>().begin(), 21, -kEndless);
  std::fill_n(given[0].as<float>().begin() + 21, 21, kEndless);
  check({b.add(Reduce{Reduce::Kind::kMax, {1}}, {x}), b.add(Reduce{Reduce::Kind::kMin, {1}}, {x})});
}

TEST_F(CpuElementwise, SoftmaxAndNormalisations) {
  Value* x = add(input({2, 21, 7, 1100}), weights({21, 1, 1}, 3));
  Value* scaled = b.apply(Fn::kMul, {b.add(Normalize{{3}, 1e-5F}, {x}), weights({1100})});
  check({x, scaled, b.add(Softmax{1}, {x}), b.add(Softmax{3, true}, {x}), b.add(Normalize{{1}, 1e-5F, false}, {x}),
         relu(b.add(Normalize{{2, 3}, 1e-5F}, {conv(x, 5, 1)}))});
}

TEST_F(CpuElementwise, ViewsOfViews) {
  Value* x = input({4, 6, 70});
  Value* turned = b.transpose(x, {2, 0, 1});
  tolerance = 0;
  check({turned, b.reshape(turned, {35, 48}), relu(b.reshape(b.transpose(x, {1, 0, 2}), {24, 70})),
         b.slice(b.reshape(turned, {280, 6}), 0, 201, 9, -7), b.expand(b.slice(x, 1, 2, 1), {3, 4, 5, 70}), x,
         b.add(Concat{0}, {turned, turned}), weights({2})});
}

TEST_F(CpuElementwise, GatherPadAndResize) {
  Value* x = input({2, 5, 6, 19});
  Value* last = b.transpose(x, {0, 3, 1, 2});
  Value* indices = input({3, 2}, DType::kInt64);
  Resize cubic{Resize::Mode::kCubic};
  cubic.shape = {2, 19, 3, 13};
  Resize nearest;
  nearest.shape = {2, 5, 12, 38};
  check({b.add(Gather{1}, {x, indices}), b.add(Gather{3}, {x, indices}),
         b.add(Gather{2}, {last, input({}, DType::kInt32)}),
         b.add(Pad{Pad::Mode::kConstant, {0, 1, 0, 2}, {1, 0, 3, 1}}, {last, b.scalar(7)}), b.add(cubic, {last}),
         b.add(nearest, {x})});
}

}  // namespace
}  // namespace ingot::cpu
