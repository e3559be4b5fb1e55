#include "onnx/import.h"

#include <algorithm>

#include "onnx/edits.h"
#include "onnx/inputs.h"
#include "onnx/limits.h"
#include "onnx/outline.h"
#include "onnx/ranges.h"
#include "onnx/scope.h"

namespace ingot::onnx {
namespace {

struct Request {
  const std::vector<Profile>& profiles;
  const NamedTensors& values;
  OpenExtents extents;
  ModelOutline* outline;
};

struct Imported {
  Graph graph;
  ModelReport report;
  NamedTensors fixed;
};

TensorType input_type(const ValueInfoProto& input, const std::optional<Shape>& shape) {
  if (!input.container.empty()) {
    throw unsupported("an engine's inputs are tensors, and this one is of the kind '{}'", input.container);
  }
  const DType dtype = element_type(input.element_type);
  if (!shape) {
    throw error(ErrorCode::kInvalidArgument, "the model does not say how many axes it has")
        .hint(formatted("give its shape, as in --shape {}=1x3x224x224", input.name));
  }
  require_within_limits(*shape);
  return {dtype, *shape};
}

Objects add_inputs(Scope& scope, const Request& request, ModelReport& report) {
  const std::vector<const ValueInfoProto*> declared = fed_inputs(scope.model().proto.graph);
  Objects inputs(declared.size());
  for (std::size_t i = 0; i < declared.size(); ++i) {
    ModelReport::Port& port = report.inputs.emplace_back(ModelReport::Port{std::string(declared[i]->name)});
    try {
      port.type = input_type(*declared[i], input_shape(*declared[i], request.profiles, request.extents));
    } catch (Error& failure) {
      scope.blockers().push_back(failure.during(formatted("importing input '{}'", port.name)));
      continue;
    }
    inputs[i] = scope.target().graph.add_input(port.name, *port.type);
    const auto given = request.values.find(port.name);
    if (given != request.values.end() && port.type->shape == to_shape(given->second.dims()) &&
        is_float(port.type->dtype) == is_float(given->second.dtype())) {
      scope.target().offered[inputs[i].tensor] = given->second.converted(port.type->dtype);
    }
  }
  return inputs;
}

void add_outputs(Scope& scope, const Objects& outputs, ModelReport& report) {
  const std::vector<ValueInfoProto>& declared = scope.model().proto.graph.outputs;
  if (declared.empty()) scope.blockers().push_back(invalid("the model has no outputs"));
  for (std::size_t i = 0; i < declared.size(); ++i) {
    ModelReport::Port& port = report.outputs.emplace_back(ModelReport::Port{std::string(declared[i].name)});
    if (outputs[i].tensor != nullptr) {
      port.type = outputs[i].tensor->type();
      scope.target().graph.add_output(port.name, outputs[i].tensor);
    } else if (outputs[i].kind == Object::Kind::kSequence || scope.blockers().empty()) {
      scope.blockers().push_back(unsupported("output '{}' is no tensor, as an engine's outputs must be", port.name));
    }
  }
}

Imported import_once(ModelImport& model, const Request& request) {
  const ModelProto& proto = model.proto;
  model.nodes_visited = 0;
  GraphInProgress target(request.extents);
  Scope scope(model, target);
  ModelReport report{.producer = proto.producer, .opset = scope.opset()};
  for (const NodeProto& node : proto.graph.nodes) ++report.operator_counts[std::string(node.op_type)];

  const Objects inputs = add_inputs(scope, request, report);
  Objects outputs(proto.graph.outputs.size());
  try {
    outputs = scope.import(proto.graph, inputs);
  } catch (const Error& failure) {
    scope.blockers().push_back(failure);
  }
  add_outputs(scope, outputs, report);
  NamedTensors fixed;
  for (const Value* input : target.pinned) fixed[input->name] = target.offered.at(input).clone();
  target.graph.remove_dead();
  if (request.outline != nullptr) *request.outline = outline_of(scope);

  report.weight_bytes = model.weights.bytes_read();
  report.unchecked_nodes = scope.hidden_nodes();
  report.blockers = std::move(scope.blockers());
  return {std::move(target.graph), std::move(report), std::move(fixed)};
}

Imported import_model(const Model::State& source, const std::vector<Profile>& profiles, const NamedTensors& values,
                      ModelOutline* outline = nullptr) {
  ModelProto proto = parse_model(source.bytes, source.label);
  apply_edits(source.edits, proto.graph);
  for (const auto& [name, value] : values) require_input(fed_inputs(proto.graph), name);
  ModelImport model{proto, WeightReader(source.owner, source.folder, source.path)};
  Request request{profiles, values, open_extents(fed_inputs(proto.graph), profiles), outline};
  // Narrower ranges prove more, so that clamps and checks fold away. They settle within a round or two.
  constexpr int kMostRounds = 4;
  for (int round = 1;; ++round) {
    Imported imported = import_once(model, request);
    try {
      if (round < kMostRounds && fit_ranges(imported.graph.requirements, request.extents)) continue;
    } catch (const Error& failure) {
      imported.report.blockers.push_back(failure);
    }
    note_narrowing(request.extents, imported.graph.requirements);
    return imported;
  }
}

/// One error for all blockers. A cause that many nodes share is said once.
Error combined(const std::vector<Error>& blockers) {
  constexpr std::size_t kMostListed = 10;
  if (blockers.size() == 1) return blockers.front();
  std::vector<const Error*> causes;
  std::map<std::string, std::size_t> counts;
  for (const Error& blocker : blockers) {
    if (counts[blocker.message()]++ == 0) causes.push_back(&blocker);
  }
  std::string text = causes.size() == 1 ? "" : formatted("{} things block this model:\n", causes.size());
  for (std::size_t i = 0; i < std::min(causes.size(), kMostListed); ++i) {
    const std::size_t others = counts[causes[i]->message()] - 1;
    text += formatted("{}{}{}", i > 0 ? "\n" : "", causes.size() == 1 ? "" : "- ", causes[i]->what());
    if (others > 0) text += formatted("\n  (the same at {} more {})", others, others == 1 ? "place" : "places");
  }
  if (causes.size() > kMostListed) text += "\n- and more, which `ingot inspect` lists";
  return {blockers.front().code(), text};
}

}  // namespace

Graph import_graph(const Model& model, const std::vector<Profile>& profiles, const NamedTensors& input_values,
                   NamedTensors* fixed) {
  Imported imported = import_model(model.state(), profiles, input_values);
  if (!imported.report.blockers.empty()) throw combined(imported.report.blockers);
  if (fixed != nullptr) *fixed = std::move(imported.fixed);
  return std::move(imported.graph);
}

ModelReport survey(const Model& model, const std::vector<Profile>& profiles) {
  return import_model(model.state(), profiles, {}).report;
}

ModelOutline import_outline(const Model& model, const std::vector<Profile>& profiles) {
  ModelOutline outline;
  const Imported imported = import_model(model.state(), profiles, {}, &outline);
  for (const Error& blocker : imported.report.blockers) outline.blockers.emplace_back(blocker.what());
  return outline;
}

}  // namespace ingot::onnx
