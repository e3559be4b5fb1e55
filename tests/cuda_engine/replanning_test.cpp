#include <gmock/gmock.h>

#include "cuda_engine/gpu_fixture.h"
#include "graph/interpreter.h"
#include "precision/deviation.h"
#include "runtime/engine_state.h"

namespace ingot {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

struct Replanning : GpuContext {
  EngineContents built_for_another_gpu(Precision precision) {
    const auto other = std::make_shared<PickyTarget>("cuda:sm_11");
    other->after_compiling = [](CompiledStage& stage, auto&) { stage = {"cuda", "sm_11"}; };
    BuildOptions options = gpu_options();
    options.precision = precision;
    options.uncalibrated_int8 = precision == Precision::kInt8;
    const Engine engine = build_graph(dense_layer(), options, {{other}});
    warnings.lines.clear();
    return *engine.state().contents;
  }

  static double error_here(EngineContents contents) {
    const Tensor x = patterned({8, 4});
    Context context(make_engine(std::move(contents), {}));
    EXPECT_EQ(context.preferred_memory(), Memory::kDevice);
    return deviation(context.run({{"x", x}}).at("y"), interpret(dense_layer(), {x}).front());
  }
};

TEST_F(Replanning, ShortFloatsAreCheckedAgain) {
  const double error = error_here(built_for_another_gpu(Precision::kFp16));
  EXPECT_TRUE(error > 1e-6 && error < 1e-2) << error;
  EXPECT_THAT(warnings.lines, ElementsAre(HasSubstr("of FP32 on made-up inputs")));
}

TEST_F(Replanning, APlanThatFailsTheCheckGivesWayToFp32) {
  EngineContents contents = built_for_another_gpu(Precision::kFp16);
  contents.precision.tolerance = 1e-7;
  EXPECT_LT(error_here(contents), 1e-6);
  EXPECT_THAT(warnings.lines, ElementsAre(HasSubstr("in FP32, because its own precision was off by")));
}

TEST_F(Replanning, Int8SaysThatItIsNotCheckedAgain) {
  make_engine(built_for_another_gpu(Precision::kInt8), {}).prepare();
  EXPECT_THAT(warnings.lines, ElementsAre(HasSubstr("NOT checked against FP32 again")));
}

}  // namespace
}  // namespace ingot
