#include <unistd.h>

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

}  // namespace
}  // namespace ingot::test
