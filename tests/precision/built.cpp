#include "precision/built.h"

#include <algorithm>

#include "builder/pipeline.h"
#include "graph/interpreter.h"
#include "ingot/context.h"
#include "ingot/log.h"
#include "precision/choices.h"
#include "precision/deviation.h"
#include "precision/pins.h"
#include "runtime/engine_state.h"

namespace ingot::test {
namespace {

NamedTensors draw_sample(Sketch& sketch) {
  const std::vector<Tensor> tensors = sketch.draw_inputs(sketch.runs().back());
  NamedTensors named;
  for (std::size_t i = 0; i < tensors.size(); ++i) named[sketch.graph().inputs()[i]->name] = tensors[i];
  return named;
}

Engine build_logged(const Graph& graph, BuildOptions options, std::vector<std::string>& log) {
  struct StopsLogging {
    ~StopsLogging() { set_log_sink(nullptr); }
  } const guard;
  set_log_sink([&](Severity /*severity*/, const std::string& line) { log.push_back(line); });
  if (options.target == "auto") options.target = "reference";
  options.disk_cache = false;
  options.threads = 1;
  return build_engine([&](NamedTensors& /*fixed*/) { return graph.clone(); }, "sketch", options);
}

}  // namespace

Built::Built(Sketch& sketch, BuildOptions options)
    : sketch_(sketch), engine_(build_logged(sketch.graph(), std::move(options), log_)) {
  verify(graph());
}

double Built::fresh_error() {
  const NamedTensors sample = draw_sample(sketch_);
  std::vector<Tensor> inputs;
  for (const Value* input : sketch_.graph().inputs()) inputs.push_back(sample.at(input->name));
  const std::vector<Tensor> expected = interpret(sketch_.graph(), inputs);
  const NamedTensors actual = Context(engine_).run(sample);
  double worst = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    worst = std::max(worst, deviation(actual.at(sketch_.graph().output_names()[i]), expected[i]));
  }
  return worst;
}

const Graph& Built::graph() const { return *engine_.state().contents->graph; }

std::string Built::arithmetic() const {
  std::vector<Precision> types;
  for (const Node& node : graph().nodes()) {
    if (multiplied_operands(node) > 0) types.push_back(arithmetic_of(node));
  }
  return join(types, " ");
}

int Built::said(const std::string& words) const {
  return static_cast<int>(std::count_if(
      log_.begin(), log_.end(), [&](const std::string& line) { return line.find(words) != std::string::npos; }));
}

SampleSource samples_of(Sketch& sketch, std::size_t count) {
  std::vector<NamedTensors> samples;
  while (samples.size() < count) samples.push_back(draw_sample(sketch));
  return [samples](std::size_t index) { return index < samples.size() ? std::optional(samples[index]) : std::nullopt; };
}

void convolution_chain(Sketch& s, int depth, double gain) {
  Value* x = s.input({1, 3, 12, 12});
  for (int layer = 0; layer <= depth; ++layer) {
    const std::int64_t channels = x->shape()[1].constant();
    x = s.relu(s.op(Conv{square(3)}, {x, s.weights({16, channels, 3, 3}, channels * 9)}));
    if (gain != 1) x = s.mul(x, gain);
  }
  s.output(x);
}

}  // namespace ingot::test
