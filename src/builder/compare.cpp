#include "ingot/compare.h"

#include <algorithm>
#include <set>

#include "base/interruption.h"
#include "base/log.h"
#include "builder/border_types.h"
#include "builder/build_backend.h"
#include "builder/planner.h"
#include "builder/rounding.h"
#include "graph/builder.h"
#include "graph/ops/views.h"
#include "onnx/import.h"
#include "passes/simplify.h"
#include "precision/judge.h"
#include "runtime/engine_state.h"
#include "targets/dla/layer_rules.h"

namespace ingot {
namespace {

constexpr double kFloat32Tolerance = 1e-3;

std::vector<std::string> ports_of(const Graph& graph) {
  std::vector<std::string> ports;
  for (const Value* input : graph.inputs()) ports.push_back(formatted("input '{}'", input->name));
  for (const std::string& name : graph.output_names()) ports.push_back(formatted("output '{}'", name));
  return ports;
}

std::map<std::string, DType> port_types_of(const Graph& graph) {
  std::map<std::string, DType> types;
  for (const Value* input : graph.inputs()) types[input->name] = input->dtype();
  for (std::size_t i = 0; i < graph.outputs().size(); ++i) types[graph.output_names()[i]] = graph.outputs()[i]->dtype();
  return types;
}

// With the engine's shapes, and the types that its inputs and outputs were given.
Graph import_like(const Model& source, const EngineContents& contents) {
  if (std::ranges::any_of(contents.graph->nodes(), dla::is_reformat)) {
    throw Error(ErrorCode::kUnsupported, "an engine with inputs or outputs in the DLA's formats cannot be compared")
        .hint("build it without those formats, which change none of its layers");
  }
  Graph model;
  try {
    model = onnx::import_graph(source, contents.profiles, contents.fixed_inputs);
  } catch (Error& failure) {
    failure.during("reading the model with the engine's input shapes");
    throw;
  }
  if (ports_of(model) != ports_of(*contents.graph)) {
    throw error(ErrorCode::kInvalidArgument, "the engine was not built from {}: it has {}, and the model has {}",
                source.state().label, join(ports_of(*contents.graph)), join(ports_of(model)));
  }
  if (const auto types = port_types_of(*contents.graph); types != port_types_of(model)) {
    NamedTensors fixed_inputs;
    try {
      convert_borders(model, fixed_inputs, types);
    } catch (const Error&) {
      throw error(ErrorCode::kInvalidArgument, "the engine was not built from {}, whose outputs have other types",
                  source.state().label);
    }
  }
  return model;
}

// Derived names can repeat, and then the last one is the end of its layer.
std::map<std::string, const Value*> results_by_name(const Graph& graph) {
  std::map<std::string, const Value*> by_name;
  for (const Node& node : graph.nodes()) {
    for (const Value* result : node.outputs()) by_name[result->name] = result;
  }
  return by_name;
}

std::optional<TargetChain> chain_that_runs_here(const TargetPlan& plan) {
  try {
    TargetChain chain = make_target_chains(plan.target).front();
    return runs_here(*chain.front()) ? std::optional(std::move(chain)) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;  // Its compiler is missing.
  }
}

class EngineComparer {
 public:
  EngineComparer(std::shared_ptr<const EngineContents> contents, const BuildOptions& options)
      : contents_(std::move(contents)), graph_(*contents_->graph), options_(options), plan_(&contents_->plans.front()) {
    for (const TargetPlan& plan : contents_->plans) {
      if (std::optional<TargetChain> chain = chain_that_runs_here(plan)) {
        plan_ = &plan;
        chain_ = std::move(*chain);
        break;
      }
    }
    result_.target = plan_->target;
    runs_here_ = !chain_.empty();
    const auto imitates = [](const PlacedStage& stage) { return stage.compiled.simulated.has_value(); };
    result_.simulated = !runs_here_ || std::ranges::any_of(plan_->stages, imitates);
    if (!runs_here_) chain_ = make_target_chains("reference").front();
  }

  Comparison run(const Graph& model, double tolerance) {
    result_.tolerance = tolerance;
    compare_outputs(model);
    compare_layers(model);
    const auto wrong = [&](const auto& item) { return item.error > tolerance; };
    result_.passed = std::ranges::none_of(result_.outputs, wrong);
    result_.different_model = result_.different_model && !result_.passed;
    const auto first = std::ranges::find_if(result_.layers, wrong);
    if (!result_.passed && first != result_.layers.end()) result_.first_wrong_layer = first - result_.layers.begin();
    return result_;
  }

 private:
  Runnable compiled(const Graph& graph, const TargetChain& chain) const {
    return make_runnable(graph, std::make_shared<const TargetPlan>(plan_graph(graph, chain, options_)), options_);
  }

  void compare_outputs(const Graph& model) {
    const Runnable truth = compiled(model, host_);
    const Runnable engine = runs_here_ ? make_runnable(graph_, {contents_, plan_}, options_) : compiled(graph_, chain_);
    const Samples samples(graph_, options_);
    result_.synthetic = samples.synthetic();
    for (const Value* output : graph_.outputs()) yardsticks_.emplace_back(*output);
    samples.each("measure ranges", [&](std::size_t /*index*/, const std::vector<Tensor>& inputs) {
      const std::vector<Tensor> expected = truth.run(inputs);
      for (std::size_t i = 0; i < expected.size(); ++i) yardsticks_[i].learn(expected[i]);
    });
    for (const std::string& warning : rule_out_chance(graph_, yardsticks_, truth, samples)) log_warning("{}", warning);

    Tally tally(yardsticks_);
    double worst = -1;
    samples.each("compare", [&](std::size_t index, const std::vector<Tensor>& inputs) {
      const std::vector<Tensor> expected = truth.run(inputs);
      const double error = tally.add(index, engine.run(inputs), expected);
      ++result_.samples;
      if (error <= worst) return;
      worst = error;
      worst_inputs_.clear();
      for (const Tensor& input : inputs) worst_inputs_.push_back(input.clone());
      worst_answers_ = expected;
    });
    const Judgement judgement = tally.judgement();
    result_.worst_sample = static_cast<std::int64_t>(judgement.worst_sample);
    for (std::size_t i = 0; i < judgement.errors.size(); ++i)
      result_.outputs.push_back({graph_.output_names()[i], judgement.errors[i]});
  }

  // A target names some tensors of its own, which the graph lacks. Those layers are left out.
  std::vector<const Value*> list_layers() {
    const std::map<std::string, const Value*> by_name = results_by_name(graph_);
    std::vector<const Value*> written;
    std::set<const Value*> seen;
    for (const PlacedStage& stage : plan_->stages) {
      for (const LayerRecord& layer : stage.compiled.layers) {
        for (const std::string& name : layer.outputs) {
          const auto found = by_name.find(name);
          if (name.empty() || found == by_name.end() || !seen.insert(found->second).second) continue;
          written.push_back(found->second);
          result_.layers.push_back({join(layer.origins, " + "), name, to_string(found->second->storage())});
        }
      }
    }
    return written;
  }

  // A view of a tensor that is stored anyway reads it as it lies in memory, and joins no fusion.
  std::vector<Tensor> observe(Graph graph, std::span<const Value* const> values, const TargetChain& chain) const {
    for (const Value* value : values) {
      Value* view = GraphBuilder(graph).add(Reshape{value->shape()}, {graph.value(value->id())});
      graph.add_output(formatted("layer #{}", value->id()), view);
    }
    return compiled(graph, chain).run(worst_inputs_);
  }

  // A build may have adjusted biases, so the model's own tensors are the better truth, wherever it has them.
  void take_from_model(const Graph& model, std::span<const Value* const> values, std::span<Tensor> tensors) const {
    const std::map<std::string, const Value*> by_name = results_by_name(model);
    std::vector<const Value*> twins;
    std::vector<std::size_t> places;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const auto found = by_name.find(values[i]->name);
      if (found == by_name.end() || found->second->type() != values[i]->type()) continue;
      twins.push_back(found->second);
      places.push_back(i);
    }
    const std::vector<Tensor> seen = observe(model.clone(), twins, host_);
    for (std::size_t i = 0; i < twins.size(); ++i) tensors[places[i]] = seen[model.outputs().size() + i];
  }

  // What the other samples have shown about an output holds for the layer that writes it.
  double layer_error(const Value& value, const Tensor& actual, const Tensor& expected) const {
    const auto output = std::ranges::find(graph_.outputs(), &value);
    if (output == graph_.outputs().end()) return deviation(actual, expected);
    return Deviation(yardsticks_[output - graph_.outputs().begin()]).add(actual, expected);
  }

  void compare_layers(const Graph& model) {
    const std::vector<const Value*> written = list_layers();
    const double budget = std::min(static_cast<double>(spare_host_bytes(options_)) / 8, 1e9);
    const std::size_t outputs = graph_.outputs().size();
    for (std::size_t first = 0, last = 0; first < written.size(); first = last) {
      report_progress(options_, "compare layers", first, written.size());
      for (double bytes = 0; last < written.size() && (last == first || bytes < budget); ++last) {
        bytes += static_cast<double>(element_count(written[last]->shape()).typical()) * size_of(written[last]->dtype());
      }
      const std::span<const Value* const> some(written.data() + first, last - first);
      std::vector<Tensor> expected = observe(without_rounding(graph_), some, host_);
      take_from_model(model, some, std::span(expected).subspan(outputs));
      const std::vector<Tensor> actual = observe(graph_.clone(), some, chain_);
      for (std::size_t i = 0; i < some.size(); ++i) {
        result_.layers[first + i].error = layer_error(*some[i], actual[outputs + i], expected[outputs + i]);
      }
      for (std::size_t i = 0; i < outputs; ++i) {
        result_.different_model =
            result_.different_model ||
            deviation(expected[i], worst_answers_[i]) > std::max(result_.tolerance, contents_->precision.tolerance);
      }
    }
  }

  std::shared_ptr<const EngineContents> contents_;
  const Graph& graph_;
  const BuildOptions& options_;
  const TargetPlan* plan_;
  TargetChain chain_;
  bool runs_here_ = false;
  const TargetChain host_ = make_target_chains("cpu").front();
  Comparison result_;
  std::vector<Yardstick> yardsticks_;
  std::vector<Tensor> worst_inputs_;
  std::vector<Tensor> worst_answers_;
};

}  // namespace

Comparison compare(const std::string& model_path, const Engine& engine, const CompareOptions& options) {
  return compare(Model::load(model_path), engine, options);
}

Comparison compare(const Model& source, const Engine& engine, const CompareOptions& options) {
  const WarningScope warnings;
  const std::shared_ptr<const EngineContents> contents = engine.state().contents;
  const double built_to = contents->precision.tolerance;
  const double tolerance = options.tolerance.value_or(built_to > 0 ? built_to : kFloat32Tolerance);
  if (!(tolerance > 0)) throw error(ErrorCode::kInvalidArgument, "the tolerance must be positive, not {}", tolerance);

  Graph model = import_like(source, *contents);
  simplify(model);

  BuildOptions wanted;
  wanted.precision = contents->precision.requested;
  wanted.profiles = contents->profiles;
  wanted.data = options.data;
  wanted.threads = options.threads;
  wanted.progress = options.progress;
  wanted.optimization_level = 0;
  BuildLimits limits(wanted);
  const InterruptionScope interruption(
      [&](std::size_t done, std::size_t total) { report_progress(limits.options(), "running a sample", done, total); });
  try {
    return EngineComparer(contents, limits.options()).run(model, tolerance);
  } catch (const Error&) {
    limits.rethrow_callback_failure();
    throw;
  }
}

}  // namespace ingot
