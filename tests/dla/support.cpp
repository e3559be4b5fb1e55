#include "dla/support.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "graph/interpreter.h"
#include "ingot/ingot.h"

namespace ingot::test {

BuildOptions for_dla(const std::string& target) {
  BuildOptions options;
  options.target = target;
  options.precision = Precision::kFp16;
  options.optimization_level = 0;
  options.disk_cache = false;
  options.threads = 1;
  return options;
}

Engine build_sketch(const Sketch& s, const BuildOptions& options, std::vector<TargetChain> chains) {
  set_log_sink(
      [](Severity /*severity*/, const std::string& line) { EXPECT_EQ(line.find("the rewrite"), line.npos) << line; });
  return build_engine([&](NamedTensors& /*fixed*/) { return s.graph().clone(); }, "sketch", options, std::move(chains));
}

std::vector<Tensor> run_engine(const Engine& engine, const std::vector<Tensor>& inputs) {
  NamedTensors named;
  for (std::size_t i = 0; i < inputs.size(); ++i) named[engine.inputs()[i].name] = inputs[i];
  const NamedTensors results = Context(engine).run(named);
  std::vector<Tensor> outputs;
  for (const TensorInfo& output : engine.outputs()) outputs.push_back(results.at(output.name).clone());
  return outputs;
}

void expect_accurate(Sketch& s, const Engine& engine) {
  const std::vector<Tensor> inputs = s.draw_inputs({});
  const std::vector<Tensor> found = run_engine(engine, inputs);
  const std::vector<Tensor> wanted = interpret(s.graph(), inputs);
  for (std::size_t output = 0; output < wanted.size(); ++output) {
    ASSERT_EQ(found[output].dims(), wanted[output].dims());
    double difference = 0;
    double magnitude = 0;
    for (std::int64_t i = 0; i < wanted[output].size(); ++i) {
      difference += std::pow(found[output].number_at(i) - wanted[output].number_at(i), 2);
      magnitude += std::pow(wanted[output].number_at(i), 2);
    }
    EXPECT_LE(std::sqrt(difference), 1e-2 * std::sqrt(magnitude)) << "output " << output << " of\n"
                                                                  << to_string(s.graph());
  }
}

int count_pieces(const Engine& engine) {
  const PlanReport plan = engine.report().plans.at(0);
  return static_cast<int>(std::ranges::count(plan.stages, plan.target, &StageReport::simulates));
}

std::string reasons(const Engine& engine) {
  const PlanReport plan = engine.report().plans.at(0);
  std::vector<std::string> distinct;
  for (const MovedNode& node : plan.moved) {
    if (std::ranges::count(distinct, node.reason) == 0) distinct.push_back(node.reason);
  }
  return join(distinct, "\n");
}

std::string failure_of(const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& failure) {
    return failure.what();
  }
  return "";
}

}  // namespace ingot::test
