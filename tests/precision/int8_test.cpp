#include <gmock/gmock.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>

#include "base/file.h"
#include "builder/pipeline.h"
#include "graph/loops.h"
#include "graph/ops/snap_to_grid.h"
#include "precision/built.h"
#include "precision/calibration_cache.h"
#include "precision/histogram.h"

namespace ingot::test {
namespace {

class ScratchFile {
 public:
  ~ScratchFile() { std::remove(path.c_str()); }
  std::string read() const { return std::string(MappedFile::open(path)->bytes()); }
  void write(std::string_view text) const {
    AtomicFileWriter file(path);
    file.write(text);
    file.commit();
  }
  const std::string path = testing::TempDir() + "ingot_calibration_" + std::to_string(getpid());
};

TEST(Int8, EveryCalibratorGivesAGoodEngine) {
  Sketch s;
  convolution_chain(s, 2, 1e-3);
  for (const Calibrator calibrator : {Calibrator::kAuto, Calibrator::kEntropy, Calibrator::kMinMax,
                                      Calibrator::kPercentile, Calibrator::kLeastSquares}) {
    Built built(s, {.precision = Precision::kInt8, .data = samples_of(s, 20), .calibrator = calibrator});
    EXPECT_EQ(built.arithmetic(), "fp16 int8 int8");
    EXPECT_LT(built.fresh_error(), 0.05);
  }
}

TEST(Int8, ATightToleranceMovesLayersToHalf) {
  Sketch s;
  convolution_chain(s, 2);
  Built built(s, {.precision = Precision::kInt8, .data = samples_of(s, 4), .tolerance = 3e-3});
  EXPECT_EQ(built.arithmetic(), "fp16 fp16 fp16");
  EXPECT_LT(built.fresh_error(), 3e-3);
  EXPECT_EQ(built.said("2 layers kept in float16"), 1);
}

TEST(Int8, BiasesMakeUpForRoundedWeights) {
  for (const int form : {0, 1, 2}) {
    Sketch s;
    // The mean of many results keeps only their shift, and loses the noise of rounding.
    Value* x = s.input({1, 16, 64, 16}, DType::kFloat32, 0, 1);
    const Window point = square(1);
    Value* y = form == 0   ? s.conv(x, 16, point, 2)
               : form == 1 ? s.linear(x, 16)
                           : s.matmul(x, s.weights({16, 16}, 16), true);
    s.output(s.reduce(Reduce::Kind::kMean, s.fn(Fn::kTanh, {y}), form == 0 ? std::vector{2, 3} : std::vector{1, 2}));
    Built built(s, {.precision = Precision::kInt8, .data = samples_of(s, 2), .calibrator = Calibrator::kMinMax});
    EXPECT_EQ(built.share("int8"), 1);
    EXPECT_LT(built.fresh_error(), 7e-4) << form;
  }
}

TEST(Int8, ALoudChannelDoesNotDrownTheOthers) {
  Sketch s;
  std::vector<double> biases(16, 0);
  biases[3] = 200;
  Value* x = s.relu(s.add(s.activation({1, 16, 8, 8}), s.listed({16, 1, 1}, biases)));
  x = s.relu(s.add(x, s.conv(x, 16, square(3), 16)));
  s.output(s.conv(x, 16, square(3), 16));
  s.output(s.reduce(Reduce::Kind::kMean, x, {2, 3}));
  BuildOptions options{
      .precision = Precision::kInt8, .data = samples_of(s, 4), .tolerance = 10, .calibrator = Calibrator::kMinMax};
  const double balanced = Built(s, options).fresh_error();
  const ScratchFile file;
  options.calibration_cache_output = file.path;
  EXPECT_LT(balanced, Built(s, options).fresh_error() / 2);

  options.calibration_cache_output.clear();
  options.pins = {{"*", Precision::kFp32}};
  EXPECT_LT(Built(s, options).fresh_error(), 1e-5);
}

TEST(Int8, NoScaleIsInventedUnasked) {
  Sketch s;
  convolution_chain(s, 2);
  for (const Precision precision : {Precision::kInt8, Precision::kBest}) {
    Built built(s, {.precision = precision});
    EXPECT_EQ(built.share("float16"), 1);
    EXPECT_EQ(built.report().tolerance, 1e-2);
    EXPECT_EQ(built.said("INT8 needs scales"), 1);
  }
  const Built for_timing(s, {.precision = Precision::kInt8, .uncalibrated_int8 = true});
  EXPECT_EQ(for_timing.arithmetic(), "fp16 int8 int8");
  EXPECT_TRUE(for_timing.report().uncalibrated);
}

TEST(Int8, DeadTensorsAreHarmlessAndBadSamplesAreNamed) {
  Sketch s;
  s.output(s.conv(s.relu(s.sub(s.activation({1, 8, 4, 4}), 100)), 8));
  const SampleSource good = samples_of(s, 4);
  Built built(s, {.precision = Precision::kInt8, .data = good});
  EXPECT_EQ(built.share("int8"), 1);
  EXPECT_EQ(built.fresh_error(), 0);
  good(2)->at("input0").as<float>()[5] = NAN;
  EXPECT_TRUE(
      fails_with("sample 2 holds NaN in 'input0'", [&] { Built(s, {.precision = Precision::kInt8, .data = good}); }));
}

TEST(Int8, BlankSamplesGiveNoScales) {
  Sketch s;
  convolution_chain(s, 2);
  const SampleSource blank = samples_of(s, 3);
  // All zeros, a constant, and a black image after each channel has been normalised.
  for (const std::array<float, 3> colour : {std::array{0.0F, 0.0F, 0.0F}, {7, 7, 7}, {-2.1F, -2.0F, -1.8F}}) {
    for (std::size_t sample = 0; sample < 3; ++sample) {
      const std::span<float> pixels = blank(sample)->at("input0").as<float>();
      for (std::size_t i = 0; i < pixels.size(); ++i) pixels[i] = colour.at(3 * i / pixels.size());
    }
    EXPECT_TRUE(fails_with("all zeros or constant", [&] { Built(s, {.precision = Precision::kInt8, .data = blank}); }));
  }
  EXPECT_TRUE(
      Built(s, {.precision = Precision::kInt8, .data = blank, .uncalibrated_int8 = true}).report().uncalibrated);
  const Built half(s, {.precision = Precision::kFp16, .data = blank});
  EXPECT_EQ(half.said("the check says nothing"), 1);
  EXPECT_THAT(half.report().summary.back(), testing::HasSubstr("the check says nothing"));

  std::ranges::copy(samples_of(s, 1)(0)->at("input0").as<float>(), blank(1)->at("input0").as<float>().begin());
  EXPECT_EQ(Built(s, {.precision = Precision::kInt8, .data = blank}).said("constant"), 0);
}

TEST(Int8, OneConstantInputAmongOthersIsNamed) {
  Sketch s;
  Value* varied = s.linear(s.input({4, 16}), 16);
  s.output(s.add(varied, s.linear(s.input({4, 16}, DType::kFloat32, 0, 0), 16)));
  EXPECT_EQ(Built(s, {.precision = Precision::kInt8, .data = samples_of(s, 2)}).said("'input1' is constant"), 1);
}

TEST(Histogram, CalibratorsClipOutliersExceptMinMax) {
  Random random(1);
  Histogram histogram;
  for (int part = 0; part < 100; ++part) histogram.add(random.tensor(DType::kFloat32, {10'000}, -1, 1));
  EXPECT_NEAR(clipping_threshold(histogram, Calibrator::kPercentile, 50), 0.5, 0.01);
  EXPECT_NEAR(clipping_threshold(histogram, Calibrator::kEntropy, 0), 1, 0.02);
  histogram.add(filled(DType::kFloat32, {1}, -8));
  histogram.add(filled(DType::kFloat32, {1}, INFINITY));
  EXPECT_EQ(clipping_threshold(histogram, Calibrator::kMinMax, 0), 8);
  // Under a flat distribution, any threshold near its edge loses about as little.
  EXPECT_NEAR(clipping_threshold(histogram, Calibrator::kEntropy, 0), 1.5, 0.5);
  EXPECT_NEAR(clipping_threshold(histogram, Calibrator::kPercentile, 99.99), 1, 0.01);
}

TEST(CalibrationCache, ReadsWhatEditorsLeave) {
  const NamedScales scales = parse_calibration_cache(
      "\xEF\xBB\xBFTRT-8XXX-MinMaxCalibration\r\n\r\nhead/logits:0: 3f000000\r\nzero: 0\n\n", "c");
  EXPECT_EQ(scales, (NamedScales{{"head/logits:0", 0.5F}, {"zero", 0}}));
  EXPECT_TRUE(fails_with("cut short at line 2", [] { parse_calibration_cache("TRT-1-x\na: 3f00", "c"); }));
  EXPECT_TRUE(fails_with("damaged at line 2", [] { parse_calibration_cache("TRT-1-x\na: 0.5\n", "c"); }));
  EXPECT_TRUE(fails_with("not a calibration cache", [] { parse_calibration_cache("{}", "c"); }));
}

TEST(CalibrationCache, GivesTheSameScalesOrIsRefused) {
  Sketch s;
  convolution_chain(s, 3);
  const ScratchFile file;
  const BuildOptions from_cache{.precision = Precision::kInt8, .calibration_cache = file.path};
  EXPECT_TRUE(fails_with("No such file", [&] { Built(s, from_cache); }));
  const Built calibrated(
      s, {.precision = Precision::kInt8, .data = samples_of(s, 4), .calibration_cache_output = file.path});
  const auto operand_types = [](const Built& built) {
    std::string types;
    for (const Node& node : built.graph().nodes()) types += join(node.narrowed_operands);
    return types;
  };
  EXPECT_EQ(operand_types(Built(s, from_cache)), operand_types(calibrated));

  const std::string whole = file.read();
  file.write(whole.substr(0, whole.find("n5")));
  EXPECT_TRUE(fails_with("cut short", [&] { Built(s, from_cache); }));
  file.write("TRT-8601-EntropyCalibration2\nimages: 3c010204\n/stem/Relu: 3d418306\n");
  EXPECT_TRUE(fails_with("another model's", [&] { Built(s, from_cache); }));
}

TEST(CalibrationCache, OfALikeModelIsRefused) {
  const ScratchFile file;
  const auto write_cache = [&](int depth, double gain) {
    Sketch other;
    convolution_chain(other, depth, gain);
    Built(other, {.precision = Precision::kInt8, .data = samples_of(other, 2), .calibration_cache_output = file.path});
  };
  Sketch s;
  convolution_chain(s, 4, 1.5);
  BuildOptions options{.precision = Precision::kInt8, .calibration_cache = file.path};
  // A deeper model has every name that this one needs.
  write_cache(6, 1.5);
  EXPECT_TRUE(fails_with("another model's: this one lacks", [&] { Built(s, options); }));
  // Other weights have the very same names.
  write_cache(4, 0.05);
  EXPECT_TRUE(fails_with("ranges are far off", [&] { Built(s, options); }));
  options.data = samples_of(s, 2);
  EXPECT_TRUE(fails_with("ranges are far off", [&] { Built(s, options); }));

  write_cache(4, 1.5);
  const std::string own = file.read();
  file.write(own + "(Unnamed Layer* 7) [Shuffle]_output: 3c010204\nfc.weight_output: 3c010205\nan Identity's result" +
             own.substr(own.rfind(':')));
  EXPECT_EQ(Built(s, options).arithmetic(), "fp16 int8 int8 int8 int8");
  file.write(own.substr(0, own.size() - 4));
  options.precision = Precision::kFp16;
  EXPECT_TRUE(fails_with("cut short", [&] { Built(s, options); }));
}

TEST(CalibrationCache, SaysWhenItIsNotWritten) {
  Sketch s;
  convolution_chain(s, 1);
  const ScratchFile file;
  for (const Precision precision : {Precision::kFp32, Precision::kFp16}) {
    EXPECT_EQ(Built(s, {.precision = precision, .calibration_cache_output = file.path}).said("is not written"), 1);
  }
}

TEST(CalibrationCache, SaysHowLargeToMakeUpInputs) {
  Sketch s;
  s.output(s.conv(s.relu(s.conv(s.input({1, 3, 8, 8}, DType::kFloat32, 0, 255), 16)), 16));
  const ScratchFile file;
  const Built calibrated(
      s, {.precision = Precision::kInt8, .data = samples_of(s, 2), .calibration_cache_output = file.path});
  const Built built(s, {.precision = Precision::kInt8, .calibration_cache = file.path});
  EXPECT_GT(built.share("int8"), 0.5);
  EXPECT_LT(built.report().errors.at(0).error, 0.1);
}

// As the importer spells QuantizeLinear and DequantizeLinear.
Value* quantized(Sketch& s, Value* x, double scale, double zero, DType dtype) {
  const double least = dtype == DType::kInt8 ? -128 : 0;
  Value* steps = s.add(s.fn(Fn::kRound, {s.div(x, scale)}), zero);
  Value* stored = s.cast(s.fn(Fn::kMin, {s.fn(Fn::kMax, {steps, least}), least + 255}), dtype);
  return s.mul(s.sub(s.cast(stored, DType::kFloat32), zero), scale);
}

Value* grid_weights(Sketch& s, const Dims& dims) {
  return s.mul(s.cast(s.constant(dims, -100, 100, DType::kInt8), DType::kFloat32), 1.0 / 512);
}

TEST(QuantizedModel, NeedsNoFallback) {
  struct WithoutSnapKernel : Target {
    std::string name() const override { return "reference"; }
    std::optional<std::string> refusal(const Node& node) const override {
      return node.as<SnapToGrid>() != nullptr ? std::optional<std::string>("no kernel") : std::nullopt;
    }
    CompiledStage compile(Graph graph, const BuildOptions& options) const override {
      return make_reference_target()->compile(std::move(graph), options);
    }
  };
  Sketch s;
  s.output(s.matmul(quantized(s, s.input({4, 8}), 0.02, 3, DType::kInt8), grid_weights(s, {8, 8})));
  const Engine engine = build_engine([&](NamedTensors& /*fixed*/) { return s.graph().clone(); }, "sketch",
                                     {.precision = Precision::kInt8, .fallback = false},
                                     {{std::make_shared<WithoutSnapKernel>(), make_reference_target()}});
  EXPECT_EQ(engine.report().precision.work_share["int8"], 1);
}

TEST(QuantizedModel, ZeroPointsAndPaddingStayExactInInt8) {
  for (const bool dynamic : {false, true}) {
    for (const char* target : {"reference", "cpu"}) {
      Sketch s(dynamic);
      // With powers of two for scales, every sum is exact and no rounding can fall the other way.
      Value* x = quantized(s, s.input({1, 8, s.open("height", {6, 9}), 6}), 1.0 / 64, 100, DType::kUint8);
      x = quantized(s, s.op(Conv{square(3)}, {x, grid_weights(s, {8, 8, 3, 3})}), 1.0 / 32, -128, DType::kInt8);
      Value* y =
          s.op(Conv{square(3, 1, 0), 8}, {s.pool(Pool::Kind::kMax, x, square(2, 1, 0)), grid_weights(s, {8, 1, 3, 3})});
      s.output(
          s.matmul(s.transpose(quantized(s, y, 1.0 / 64, 7, DType::kInt8), {0, 2, 3, 1}), grid_weights(s, {8, 5})));
      s.output(x);
      Built built(s, {.target = target, .precision = Precision::kInt8});
      EXPECT_EQ(built.arithmetic(), "int8 int8 int8") << target;
      EXPECT_LT(built.fresh_error(), 1e-5) << target << dynamic;
      EXPECT_EQ(built.said("INT8 needs scales"), 0);
    }
  }
}

// Each output channel has a zero point of its own, and some lie more than 127 steps from it.
Value* asymmetric_weights(Sketch& s, const Dims& dims, int axis) {
  Dims channels(dims.size(), 1);
  channels[axis] = dims[axis];
  const auto bytes = [&](const Dims& of) { return s.cast(s.constant(of, 0, 255, DType::kUint8), DType::kFloat32); };
  return s.mul(s.sub(bytes(dims), bytes(channels)), 1.0 / 1024);
}

TEST(QuantizedModel, AsymmetricWeightsStayExactInInt8) {
  for (const bool dynamic : {false, true}) {
    for (const char* target : {"reference", "cpu"}) {
      Sketch s(dynamic);
      Value* x = quantized(s, s.input({1, 8, s.open("height", {6, 9}), 6}), 1.0 / 64, 100, DType::kUint8);
      x = quantized(s, s.op(Conv{square(3)}, {x, asymmetric_weights(s, {8, 8, 3, 3}, 0)}), 1.0 / 32, 3, DType::kInt8);
      Value* rows = s.transpose(x, {0, 2, 3, 1});
      s.output(s.matmul(rows, asymmetric_weights(s, {8, 5}, 1)));
      s.output(s.matmul(rows, asymmetric_weights(s, {5, 8}, 0), true));
      Built built(s, {.target = target, .precision = Precision::kInt8});
      EXPECT_EQ(built.share("int8"), 1) << target;
      EXPECT_LT(built.fresh_error(), 1e-5) << target << dynamic;
      EXPECT_EQ(built.said("floating point"), 0);
    }
  }
}

TEST(QuantizedModel, SaysWhatItMultipliesInFloatingPoint) {
  Sketch s;
  Value* x = quantized(s, s.input({1, 8, 6, 6}), 1.0 / 64, 100, DType::kUint8);
  s.output(s.op(Conv{square(3), 8}, {x, asymmetric_weights(s, {8, 1, 3, 3}, 0)}));
  s.output(s.conv(x, 8, square(3)));
  Built built(s, {.precision = Precision::kInt8});
  EXPECT_EQ(built.arithmetic(), "fp16 fp16");
  EXPECT_EQ(built.said("a grouped convolution's weights must be symmetric"), 1);
  EXPECT_EQ(built.said("cannot be made so exactly"), 1);
}

}  // namespace
}  // namespace ingot::test
