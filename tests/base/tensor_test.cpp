#include <unistd.h>

#include <atomic>
#include <cmath>
#include <cstdio>
#include <thread>

#include "base/datum.h"
#include "base/failure.h"
#include "base/file.h"
#include "base/float16.h"
#include "base/parallel.h"

namespace ingot::test {
namespace {

double cast_number(double number, DType dtype) {
  return Tensor::borrow(DType::kFloat64, {}, &number).converted(dtype).number_at(0);
}

TEST(Float16, EveryValueSurvivesAndTiesGoToEven) {
  for (std::uint16_t bits = 0; bits < 0x7BFF; ++bits) {
    const float value = half_to_float(bits);
    const int exponent = bits >> 10;
    ASSERT_EQ(value,
              std::ldexp(static_cast<float>((bits & 1023) + (exponent > 0 ? 1024 : 0)), std::max(exponent, 1) - 25));
    ASSERT_EQ(float_to_half(-value), bits | 0x8000);
    const float tie = (value + half_to_float(bits + 1)) / 2;
    ASSERT_EQ(float_to_half(tie), bits + bits % 2);
    ASSERT_EQ(float_to_half(std::nextafter(tie, INFINITY)), bits + 1);
  }
  EXPECT_EQ(half_to_float(float_to_half(65519)), 65504);
  EXPECT_EQ(half_to_float(float_to_half(65520)), INFINITY);
  EXPECT_TRUE(std::isnan(half_to_float(float_to_half(NAN))));
  EXPECT_EQ(bfloat_to_float(float_to_bfloat(257)), 256);
  EXPECT_EQ(bfloat_to_float(float_to_bfloat(259)), 260);
  EXPECT_TRUE(std::isnan(bfloat_to_float(float_to_bfloat(NAN))));
}

TEST(Tensor, ConvertsAsCastDoes) {
  EXPECT_EQ(cast_number(-2.9, DType::kInt32), -2);
  EXPECT_EQ(cast_number(1e20, DType::kInt32), INT32_MAX);
  EXPECT_EQ(cast_number(NAN, DType::kInt64), 0);
  EXPECT_EQ(cast_number(200, DType::kInt8), -56);
  EXPECT_EQ(cast_number(0.1, DType::kBool), 1);
  EXPECT_EQ(cast_number(2049 + 1e-9, DType::kFloat16), 2050);  // Going by way of float would give 2048.
  const std::int64_t large = INT64_MAX - 1;
  EXPECT_EQ(Tensor::borrow(DType::kInt64, {}, &large).converted(DType::kUint64).integer_at(0), large);
}

TEST(Tensor, RefusesImpossibleShapesAndReads) {
  EXPECT_TRUE(fails_with("negative", [] { Tensor(DType::kFloat32, {2, -1}); }));
  EXPECT_TRUE(fails_with("64 bits", [] { Tensor(DType::kFloat32, {1LL << 40, 1LL << 40}); }));
  const Tensor tensor = Tensor::zeros(DType::kInt16, {2, 3});
  EXPECT_TRUE(fails_with("[7]", [&] { tensor.reshaped({7}); }));
  EXPECT_TRUE(fails_with("no element 6", [&] { tensor.number_at(6); }));
  EXPECT_TRUE(fails_with("int16", [&] { tensor.as<float>(); }));
  EXPECT_TRUE(fails_with("floating point", [&] { tensor.converted(DType::kInt32).as<float>(); }));
}

TEST(Error, ReadsFromMessageToHint) {
  EXPECT_STREQ(Error(ErrorCode::kFile, "no").hint("retry").during("a").during("b").what(),
               "no\n  while a\n  while b\n  hint: retry");
}

struct Stored {
  Dims dims;
  float scale = 2;
  Tensor weights;
  static constexpr auto fields() {
    return std::tuple{Field{"dims", &Stored::dims}, Field{"scale", &Stored::scale}, Field{"weights", &Stored::weights}};
  }
};

TEST(Datum, ComparesByContentsAndGrows) {
  const auto made = [](float scale) { return to_datum(Stored{{1, 2}, scale, Tensor::zeros(DType::kInt8, {3})}); };
  EXPECT_TRUE(made(NAN) == made(NAN));
  EXPECT_EQ(hash(made(1)), hash(made(1)));
  EXPECT_FALSE(made(0.0F) == made(-0.0F));
  EXPECT_EQ(to_string(made(0.1F)), "{dims=[1, 2], scale=0.1, weights=int8[3]}");
  EXPECT_EQ(from_datum<Stored>({Datum::Record{}}).scale, 2);
}

TEST(File, AnUnfinishedWriteLeavesTheOldFile) {
  const std::string path = testing::TempDir() + "ingot_file_test_" + std::to_string(getpid());
  const std::string contents(10'000, 'a');
  AtomicFileWriter first(path);
  first.write(contents);
  first.commit();
  AtomicFileWriter(path).write("never committed");
  const auto file = MappedFile::open(path);
  release_mapped_pages(file->bytes().data() + 5, 9000);
  release_mapped_pages(contents.data(), contents.size());
  EXPECT_EQ(file->bytes(), std::string(10'000, 'a'));
  EXPECT_EQ(contents, file->bytes());
  std::remove(path.c_str());
  EXPECT_TRUE(fails_with(path, [&] { MappedFile::open(path); }));
  EXPECT_TRUE(fails_with("directory", [] { MappedFile::open(testing::TempDir()); }));
}

TEST(Jobs, KeepToTheCallersLimit) {
  const ThreadLimit limit(1);
  const ThreadLimit none(0);
  run_jobs(8, 4, [caller = std::this_thread::get_id()](std::size_t) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  });
}

TEST(Jobs, AllRunAndAFailureComesBack) {
  std::atomic<std::size_t> sum = 0;
  run_jobs(100, 3, [&](std::size_t index) { sum += index; });
  EXPECT_EQ(sum, 4950);
  EXPECT_TRUE(fails_with("seventh", [] {
    run_jobs(100, 3, [](std::size_t index) {
      if (index == 7) throw Error(ErrorCode::kDevice, "seventh");
    });
  }));
}

}  // namespace
}  // namespace ingot::test
