#include "base/extent.h"

#include <random>

#include "base/failure.h"

namespace ingot::test {
namespace {

Extent symbol(const std::string& name, std::int64_t least = 1, std::int64_t most = 4096) {
  return Extent::of({name, least, least, most});
}

TEST(Extent, PolynomialsAreCanonical) {
  const Extent h = symbol("h");
  const Extent w = symbol("w");
  EXPECT_TRUE((h + w) * (h - w) == h * h - w * w);
  EXPECT_EQ((h * w + 1).hash(), (1 + w * h).hash());
  EXPECT_TRUE((h + 3 - h).is_constant());
  EXPECT_EQ(to_string(2 * h * w - floor_div(h + 1, 2) + 1), "2*h*w - (h + 1)/2 + 1");
  EXPECT_TRUE(symbol("fixed", 7, 7) == 7);
}

TEST(Extent, DivisionsSimplify) {
  const Extent h = symbol("h");
  const Extent w = symbol("w");
  EXPECT_TRUE(floor_div(2 * h + 1, 2) == h);
  EXPECT_TRUE(floor_div(floor_div(h, 2), 2) == floor_div(h, 4));
  EXPECT_TRUE(floor_div(h - 1, 2) + 1 == ceil_div(h, 2));
  EXPECT_TRUE(ceil_div(ceil_div(h, 2), 2) == ceil_div(h, 4));
  EXPECT_TRUE(floor_div(h * w, 2 * w) == floor_div(h, 2));
  EXPECT_TRUE(floor_div(h, 5000) == 0);
}

TEST(Extent, ExactDivisionSolvesReshapes) {
  const Extent area = floor_div(symbol("h"), 4) * (floor_div(symbol("w"), 4) + 1);
  EXPECT_TRUE(exact_div(256 * symbol("n") * area, 64 * area) == 4 * symbol("n"));
  EXPECT_FALSE(exact_div(area + 1, area));
  EXPECT_FALSE(exact_div(3 * area, 2));
  EXPECT_FALSE(exact_div(area, 0));
}

TEST(Extent, ProofsSeeThroughAtoms) {
  const Extent h = symbol("h");
  const Extent w = symbol("w");
  EXPECT_EQ(is_at_most(2 * floor_div(h, 2), h), Verdict::kProven);
  EXPECT_EQ(is_at_most(min(h, 512), h), Verdict::kProven);
  EXPECT_EQ(is_at_most(h, h * w), Verdict::kProven);
  EXPECT_EQ(is_at_most(h, w), Verdict::kUnknown);
  EXPECT_EQ(is_equal(2 * h + 1, 2 * w), Verdict::kDisproven);
  EXPECT_TRUE(min(h, INT64_MAX) == h);
  EXPECT_TRUE(min(min(h, 9), 5) == min(5, h));
  const Extent same_padding = (ceil_div(h, 2) - 1) * 2 + 3 - h;
  EXPECT_TRUE(max(same_padding, 0) == same_padding);
}

TEST(Extent, OverflowIsAnErrorAndBoundsSaturate) {
  const Extent huge = symbol("x", 1, std::int64_t{1} << 40);
  EXPECT_EQ((huge * huge - 5).bounds().max, INT64_MAX);
  EXPECT_TRUE(fails_with("overflows", [&] { (huge * huge).evaluate({{"x", std::int64_t{1} << 40}}); }));
  EXPECT_TRUE(fails_with("overflows", [] { Extent(INT64_MAX) + 1; }));
  EXPECT_TRUE(fails_with("'x' has no value", [&] { huge.evaluate({}); }));
  EXPECT_TRUE(fails_with("divided by zero", [&] { floor_div(huge, 0); }));
}

TEST(Extent, DamagedTextIsRefused) {
  const Extent odd = symbol("a*(b],:") + 1;
  const std::string text = odd.serialize();
  EXPECT_TRUE(Extent::parse(text) == odd);
  std::string deep;
  for (int i = 0; i < 100'000; ++i) deep += "1*d(";
  for (const std::string& bad : {std::string(), text + "x", text.substr(0, 9), deep, std::string("1*d(1,0)")}) {
    EXPECT_TRUE(fails_with("damaged", [&] { Extent::parse(bad); }));
  }
}

// An expression, and its value worked out with plain integers.
struct Evaluated {
  Extent extent;
  std::int64_t value;
};

Evaluated random_expression(std::mt19937& random, const Bindings& bindings, int depth) {
  if (depth == 0) {
    const auto pick = static_cast<std::int64_t>(random() % 24);
    if (pick < 12) return {pick - 4, pick - 4};
    return pick % 2 == 0 ? Evaluated{symbol("a", 0, 20), bindings.at("a")}
                         : Evaluated{symbol("b", 1, 9), bindings.at("b")};
  }
  const Evaluated x = random_expression(random, bindings, depth - 1);
  const Evaluated y = random_expression(random, bindings, static_cast<int>(random() % depth));
  const double ratio = static_cast<double>(x.value) / static_cast<double>(y.value);
  // clang-format off
  switch (random() % (y.value == 0 ? 5 : 9)) {
    case 0: return {x.extent + y.extent, x.value + y.value};
    case 1: return {x.extent - y.extent, x.value - y.value};
    case 2: return {x.extent * y.extent, x.value * y.value};
    case 3: return {min(x.extent, y.extent), std::min(x.value, y.value)};
    case 4: return {max(x.extent, y.extent), std::max(x.value, y.value)};
    case 5: return {ceil_div(x.extent, y.extent), static_cast<std::int64_t>(std::ceil(ratio))};
    default: return {floor_div(x.extent, y.extent), static_cast<std::int64_t>(std::floor(ratio))};
  }
  // clang-format on
}

TEST(Extent, RandomExpressionsKeepTheirValueAndBounds) {
  std::mt19937 random(1);
  for (int round = 0; round < 20'000; ++round) {
    const Bindings bindings{{"a", random() % 21}, {"b", 1 + random() % 9}};
    const auto [extent, value] = random_expression(random, bindings, 4);
    ASSERT_EQ(extent.evaluate(bindings), value) << to_string(extent);
    const Interval bounds = extent.bounds();
    ASSERT_TRUE(bounds.min <= value && value <= bounds.max) << to_string(extent) << " = " << value;
    ASSERT_TRUE(Extent::parse(extent.serialize()) == extent) << to_string(extent);
    ASSERT_EQ(extent.substitute({{"a", bindings.at("a")}}).evaluate(bindings), value) << to_string(extent);
  }
}

}  // namespace
}  // namespace ingot::test
