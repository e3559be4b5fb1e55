// The work of the passes is measured by what they allocate, which unlike time is the same on every run.
#include <gtest/gtest.h>

#include <cstdlib>
#include <new>

#include "passes/checks.h"
#include "passes/simplify.h"
#include "sketch/blocks.h"

namespace {
std::size_t allocated_bytes = 0;
}  // namespace

// NOLINTBEGIN(cppcoreguidelines-no-malloc)
void* operator new(std::size_t bytes) {
  allocated_bytes += bytes;
  void* memory = std::malloc(bytes == 0 ? 1 : bytes);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }
// NOLINTEND(cppcoreguidelines-no-malloc)

namespace ingot::test {
namespace {

using Grower = Value* (*)(Sketch& s, Value* x, int count);

std::size_t bytes_to_optimise(Grower grow, int count) {
  Sketch s(true);
  s.output(grow(s, s.input({s.open("batch", {1, 2}), 8, 8, 8}), count));
  const std::size_t before = allocated_bytes;
  simplify(s.graph());
  split_normalizations(s.graph(), typical_policy().holds_rows);
  plan_fusions(s.graph(), typical_policy());
  return allocated_bytes - before;
}

void expect_linear_growth(Grower grow) { EXPECT_LT(bytes_to_optimise(grow, 2000), 13 * bytes_to_optimise(grow, 200)); }

TEST(Scaling, LongChain) {
  expect_linear_growth([](Sketch& s, Value* x, int count) {
    for (int i = 0; i < count; ++i) x = s.softmax(s.relu(s.conv(x, 8)), 3);
    return x;
  });
}

TEST(Scaling, ChainThatCollapses) {
  expect_linear_growth([](Sketch& s, Value* x, int count) {
    x = s.conv(x, 8);
    for (int i = 0; i < count; ++i) x = s.transpose(s.transpose(scale_and_shift(s, x, 1), {0, 2, 3, 1}), {0, 3, 1, 2});
    return x;
  });
}

TEST(Scaling, WideBranches) {
  expect_linear_growth([](Sketch& s, Value* x, int count) {
    Values branches;
    for (int i = 0; i < count; ++i) branches.push_back(i % 2 == 0 ? s.linear(s.relu(x), 8) : s.mul(s.relu(x), i));
    return s.concat(1, branches);
  });
}

TEST(Scaling, RepeatedDiamonds) {
  expect_linear_growth([](Sketch& s, Value* x, int count) {
    for (int i = 0; i < count; ++i) x = s.add(s.mul(x, x), s.fn(Fn::kTanh, {s.transpose(x, {0, 1, 3, 2})}));
    return s.slice(x, 2, 0, 1);
  });
}

}  // namespace
}  // namespace ingot::test
