#include "passes/layout.h"

#include <gtest/gtest.h>

#include "sketch/sketch.h"

namespace ingot {
namespace {

/// The offset of every element, in row-major order.
Dims offsets_of(const Layout& layout) {
  Dims offsets{layout.offset.constant()};
  for (const Factors& axis : layout.axes) {
    for (const Factor& factor : axis) {
      Dims finer;
      for (const std::int64_t offset : offsets) {
        for (std::int64_t i = 0; i < factor.extent.constant(); ++i)
          finer.push_back(offset + i * factor.stride.constant());
      }
      offsets = finer;
    }
  }
  return offsets;
}

TEST(Layout, AReshapeThatIsAViewKeepsEveryElementInOrder) {
  const std::vector<Shape> shapes{{2, 3, 4, 6}, {6, 24}, {4, 36}, {12, 1, 12}, {144}, {3, 2, 2, 12}, {8, 9, 2}};
  test::Random random(5);
  int views = 0;
  int copies = 0;
  for (int trial = 0; trial < 300; ++trial) {
    const Shape& from = shapes[random.below(shapes.size())];
    const Shape& to = shapes[random.below(shapes.size())];
    std::vector<int> order = axis_range(0, static_cast<int>(from.size()));
    std::swap(order[random.below(order.size())], order[random.below(order.size())]);
    const Layout layout = Layout::dense(from, order);
    const auto reshaped = layout.reshaped(to);
    ++(reshaped ? views : copies);
    if (!reshaped) continue;
    EXPECT_EQ(reshaped->shape(), to);
    EXPECT_EQ(offsets_of(*reshaped), offsets_of(layout));
  }
  EXPECT_GT(views, 150);
  EXPECT_GT(copies, 0);
}

TEST(Layout, HeadsOfASlicedProductStayAViewWithAnOpenBatch) {
  const Extent batch = Extent::of({"batch", 1, 8, 32});
  const Layout keys = Layout::dense({50, batch, 3 * 256}).sliced(2, 256, 256).value();
  const Layout heads =
      keys.reshaped({50, batch * 4, 64}).value().transposed({1, 0, 2}).reshaped({batch, 4, 50, 64}).value();
  EXPECT_EQ(heads.offset, 256);
  EXPECT_EQ(heads.stride({0}), Extent(768));
  EXPECT_EQ(heads.stride({1}), Extent(64));
  EXPECT_EQ(heads.stride({2}), batch * 768);
}

TEST(Layout, ASliceOfSeveralFactorsMustTakeWholeRuns) {
  const Layout flat = Layout::dense({3, 4}, {1, 0}).reshaped({12}).value();
  EXPECT_EQ(offsets_of(flat.sliced(0, 4, 8).value()), (Dims{1, 4, 7, 10, 2, 5, 8, 11}));
  EXPECT_FALSE(flat.sliced(0, 2, 4));
  EXPECT_FALSE(flat.sliced(0, 0, 4, 2));
}

TEST(Layout, OrderPutsBroadcastAxesFirstAndIgnoresDirection) {
  EXPECT_EQ(Layout::dense({2, 3, 4, 5}, channels_last(4)).order(), (std::vector{0, 2, 3, 1}));
  EXPECT_EQ(Layout::dense({4, 1}).expanded({4, 7}).order(), (std::vector{1, 0}));
  EXPECT_EQ(Layout::dense({4, 7}).sliced(0, 3, 4, -1).value().order(), (std::vector{0, 1}));
}

}  // namespace
}  // namespace ingot
