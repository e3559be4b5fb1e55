// Runs each case, in each variant, on each back end, as the test BACKEND.CASE/VARIANT.
//
//   --gtest_filter=cpu.conv_3x3/fp32   picks tests as usual
//   --all                              offers every combination, not only the default ones
//   --random=N                         draws N random graphs
//   --level=N                          sets the optimisation level, which is 0 otherwise
#include <gtest/gtest.h>

#include <cstdio>

#include "graph/interpreter.h"
#include "ingot/log.h"
#include "operators/backends.h"
#include "operators/cases.h"
#include "operators/guarded_run.h"
#include "passes/simplify.h"
#include "runtime/loaded_plan.h"
#include "sketch/compare.h"

namespace ingot::test {
namespace {

struct Flags {
  bool all = false;
  int random_graphs = 24;
  int optimization_level = 0;
};

void draw_case(const Case& drawn, Sketch& s) {
  if (Value* last = drawn.draw(s)) s.output(last);
}

std::string tactics_of(const CompiledStage& stage) {
  std::string text;
  for (const LayerRecord& layer : stage.layers) {
    text += formatted("{}: {}\n", join(layer.origins), layer.tactics.empty() ? "" : layer.tactics.front().name);
  }
  return text;
}

class OperatorTest : public testing::Test {
 public:
  OperatorTest(Case tested, const Variant& variant, const Backend& backend, const Flags& flags)
      : case_(std::move(tested)), variant_(variant), backend_(backend), sketch_(variant.dynamic) {
    if (variant.wide) sketch_.widen_extents();
    options_.gpu_tier = backend.gpu_tier;
    options_.optimization_level = flags.optimization_level;
    // A tactic that is wrong or does not compile is only a warning to users, because another takes its place.
    set_log_sink([](Severity severity, const std::string& line) { EXPECT_GT(severity, Severity::kWarning) << line; });
  }
  OperatorTest(const OperatorTest&) = delete;
  OperatorTest& operator=(const OperatorTest&) = delete;
  ~OperatorTest() override { set_log_sink(nullptr); }

  void TestBody() override {
    if (const auto reason = backend_.absence()) GTEST_SKIP() << *reason;
    const std::shared_ptr<void> machine = backend_.set_up();
    const std::unique_ptr<Target> target = backend_.make_target();
    draw_case(case_, sketch_);
    graph_ = sketch_.graph().clone();
    simplify(graph_);
    const Bindings typical = sketch_.runs().front();
    first_inputs_ = sketch_.draw_inputs(typical);
    for (Tensor& input : first_inputs_) {
      // A target may pass an input through float16 on its way to int8, which must not move it across a step.
      if (is_quantised() && input.dtype() == DType::kFloat32) input = round_through(input, {DType::kFloat16});
    }
    annotate(graph_, variant_, first_inputs_, typical);
    for (const Node& node : graph_.nodes()) {
      if (const auto reason = target->refusal(node)) GTEST_SKIP() << "refused " << describe(node) << ": " << *reason;
    }
    const CompiledStage stage = target->compile(graph_.clone(), options_);
    if (backend_.machine != Backend::Machine::kNone) return check_results(stage);
    EXPECT_TRUE(graph_.nodes().empty() || !stage.layers.empty());
    EXPECT_EQ(stage.architecture, formatted("sm_{}", backend_.architecture));
  }

 private:
  bool is_quantised() const { return variant_.arithmetic == DType::kInt8; }

  void check_results(const CompiledStage& stage) {
    const std::unique_ptr<LoadedStage> loaded = load_stage(stage);
    const std::unique_ptr<Executor> executor = loaded->make_executor({.threads = 2});
    int runs = 0;
    for (const Bindings& bindings : sketch_.runs()) {
      const std::vector<Tensor> inputs = runs == 0 ? first_inputs_ : sketch_.draw_inputs(bindings);
      const std::vector<Tensor> found = run_guarded(*executor, runs_on_gpu(stage), graph_, inputs, bindings);
      ++runs;
      // The noise of int8 would hide small faults, so there the oracle quantises the operands too.
      const std::vector<Tensor> wanted = interpret(is_quantised() ? graph_ : sketch_.graph(), inputs, bindings);
      std::vector<double> tolerances = tolerances_for(graph_, bindings);
      const std::vector<double> oracle_tolerances = tolerances_for(sketch_.graph(), bindings);
      for (std::size_t i = 0; i < tolerances.size(); ++i) tolerances[i] = std::max(tolerances[i], oracle_tolerances[i]);
      const std::string problem = mismatch(found, wanted, tolerances);
      ASSERT_TRUE(problem.empty()) << "in run " << runs << ", " << problem << to_string(graph_) << tactics_of(stage);

      if (runs > 1) continue;
      const std::vector<Tensor> again = run_guarded(*executor, runs_on_gpu(stage), graph_, inputs, bindings);
      ASSERT_EQ(mismatch(again, found, std::vector<double>(found.size())), "") << "a second run differs from the first";
    }
  }

  Case case_;
  const Variant& variant_;
  const Backend& backend_;
  BuildOptions options_;
  Sketch sketch_;
  Graph graph_;
  std::vector<Tensor> first_inputs_;
};

void register_case(const Case& tested, const Flags& flags, std::size_t& sampled_count) {
  Sketch probe;
  draw_case(tested, probe);
  const bool products = has_products(probe.graph());
  for (const Variant& variant : all_variants()) {
    if ((variant.dynamic && !probe.has_open_extents()) || (variant.arithmetic != DType::kFloat32 && !products))
      continue;
    const bool sampled = (" " + tested.sampled + " ").find(" " + variant.name + " ") != std::string::npos;
    const std::string name = tested.name + "/" + variant.name;
    const Combination combination{variant, products, sampled,
                                  sampled ? sampled_count++ : std::hash<std::string>()(name)};
    for (const Backend& backend : all_backends()) {
      if (!flags.all && !backend.runs_by_default(combination)) continue;
      testing::RegisterTest(backend.name.c_str(), name.c_str(), nullptr, nullptr, __FILE__, __LINE__,
                            [=, &variant, &backend] { return new OperatorTest(tested, variant, backend, flags); });
    }
  }
}

}  // namespace
}  // namespace ingot::test

int main(int argc, char** argv) {
  using namespace ingot::test;  // NOLINT(google-build-using-namespace)
  testing::InitGoogleTest(&argc, argv);
  Flags flags;
  for (const std::string flag : std::span(argv + 1, argc - 1)) {
    if (flag == "--all") {
      flags.all = true;
    } else if (flag.starts_with("--random=")) {
      flags.random_graphs = std::stoi(flag.substr(9));
    } else if (flag.starts_with("--level=")) {
      flags.optimization_level = std::stoi(flag.substr(8));
    } else {
      std::fprintf(stderr, "unknown flag %s: there are --all, --random=N, --level=N and GoogleTest's\n", flag.c_str());
      return 2;
    }
  }
  std::size_t sampled_count = 0;
  for (const Cases& cases : {conv_cases(), matmul_cases(), reduction_cases(), movement_cases(), ordering_cases(),
                             edge_cases(), pointwise_cases(), block_cases(), random_cases(flags.random_graphs)}) {
    for (const Case& tested : cases) register_case(tested, flags, sampled_count);
  }
  return RUN_ALL_TESTS();
}
