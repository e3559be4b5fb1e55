// Builds a model for the emulated GPU, runs it on made-up inputs, and compares it with the interpreter.
#include <cmath>
#include <cstdio>

#include "base/error.h"
#include "builder/build_backend.h"
#include "builder/planner.h"
#include "emulation/emulated_gpu.h"
#include "graph/interpreter.h"
#include "graph/ops/pointwise.h"
#include "ingot/log.h"
#include "onnx/import.h"
#include "passes/simplify.h"
#include "precision/precision.h"
#include "precision/synthetic.h"

namespace ingot::emulation {
namespace {

constexpr const char* kEmulateUsage = R"(usage: emulate MODEL... [OPTION=VALUE]...
  gpu=90          the architecture
  precision=fp32  or tf32, fp16, bf16, int8
  shape=NAME:1x3x32x32
  tier=hopper     or tensor, plain
  level=0         above 0, the tuner checks several tactics of each layer against each other
  every=0         1 makes an output of every tensor that a fusion could end with, to find the first that is wrong
  verbose=0       1 prints the log and each layer's tactic
)";

struct EmulateRequest {
  std::vector<std::string> models;
  std::map<std::string, std::string> settings{{"gpu", "90"},  {"precision", "fp32"}, {"tier", ""},
                                              {"level", "0"}, {"every", "0"},        {"verbose", "0"}};
  Profile shapes;

  int number(const char* name) const { return std::stoi(settings.at(name)); }
};

EmulateRequest parse_request(std::span<char* const> words) {
  EmulateRequest request;
  for (const std::string word : words) {
    const std::size_t equals = word.find('=');
    const std::string value = word.substr(equals + 1);
    if (equals == std::string::npos) {
      request.models.push_back(word);
    } else if (word.starts_with("shape=") && value.rfind(':') != std::string::npos) {
      Dims dims;
      for (std::size_t at = value.rfind(':'); at != std::string::npos; at = value.find('x', at + 1)) {
        dims.push_back(std::stoll(value.substr(at + 1)));
      }
      request.shapes[value.substr(0, value.rfind(':'))] = {dims, dims, dims};
    } else if (request.settings.insert_or_assign(word.substr(0, equals), value).second) {
      throw error(ErrorCode::kInvalidArgument, "there is no option '{}'\n{}", word, kEmulateUsage);
    }
  }
  if (request.models.empty()) throw Error(ErrorCode::kInvalidArgument, kEmulateUsage);
  return request;
}

/// With the relative error that it may leave against an interpreter that rounds alike.
std::pair<Precision, double> precision_named(const std::string& name) {
  const std::map<std::string, std::pair<Precision, double>> known{{"fp32", {Precision::kFp32, 1e-4}},
                                                                  {"tf32", {Precision::kTf32, 1e-2}},
                                                                  {"fp16", {Precision::kFp16, 1e-2}},
                                                                  {"bf16", {Precision::kBf16, 5e-2}},
                                                                  {"int8", {Precision::kInt8, 1e-1}}};
  if (!known.contains(name)) throw error(ErrorCode::kInvalidArgument, "there is no precision '{}'", name);
  return known.at(name);
}

void expose_every_tensor(Graph& graph) {
  for (const Node& node : graph.nodes()) {
    if (node.as<Pointwise>() != nullptr || node.as<Cast>() != nullptr) continue;
    for (Value* operand : node.inputs()) {
      if (operand->producer() == nullptr || operand->is_graph_output()) continue;
      graph.add_output(formatted("{} (from {})", operand->name, describe(*operand->producer())), operand);
    }
  }
}

double relative_error(const Tensor& found, const Tensor& expected) {
  if (found.dims() != expected.dims()) return INFINITY;
  double squares = 0;
  double size = 0;
  for (std::int64_t i = 0; i < found.size(); ++i) {
    const double a = found.number_at(i);
    const double b = expected.number_at(i);
    if (a != b && !(std::isnan(a) && std::isnan(b))) squares += (a - b) * (a - b);
    if (std::isfinite(b)) size += b * b;
  }
  return squares == 0 ? 0 : std::sqrt(squares / size);
}

void print_line(const std::string& line) { std::puts(line.c_str()); }

bool emulate_model(const std::string& model, const EmulateRequest& request) {
  const auto [precision, tolerance] = precision_named(request.settings.at("precision"));
  const BuildOptions options{.precision = precision,
                             .profiles = std::vector(request.shapes.empty() ? 0 : 1, request.shapes),
                             .optimization_level = request.number("level"),
                             .gpu_tier = request.settings.at("tier")};
  BuildLimits limits(options);
  Graph graph = onnx::import_graph(Model::load(model), options.profiles);
  simplify(graph);
  assign_precision(graph, precision);
  if (request.number("every") != 0) expose_every_tensor(graph);

  const auto plan = std::make_shared<const TargetPlan>(
      plan_graph(graph, {make_cuda_target(), make_reference_target()}, limits.options()));
  for (const auto& moved : plan->moved) print_line(formatted("not on the GPU: {}: {}", moved.name, moved.reason));
  for (const auto& stage : plan->stages) {
    for (const LayerRecord& layer : stage.compiled.layers) {
      if (request.number("verbose") == 0 || layer.tactics.empty()) continue;
      print_line(formatted("{:48} {}", layer.tactics.front().name, layer.outputs));
    }
  }
  const std::vector<Tensor> inputs = synthetic_inputs(graph, {}, 0);
  const std::vector<Tensor> found = make_runnable(graph, plan, limits.options()).run(inputs);
  const std::vector<Tensor> expected = interpret(graph, inputs);
  bool right = true;
  for (std::size_t i = 0; i < found.size(); ++i) {
    const double distance = relative_error(found[i], expected[i]);
    right = right && distance <= tolerance;
    print_line(formatted("{} {:.1e} {}: {} {}", distance <= tolerance ? "right" : "WRONG", distance, model,
                         graph.output_names()[i], expected[i].dims()));
  }
  return right;
}

/// Whether `action` returned true rather than threw.
bool succeeds(const std::string& subject, const std::function<bool()>& action) {
  try {
    return action();
  } catch (const std::exception& failure) {
    print_line(formatted("error: {}: {}", subject, failure.what()));
    return false;
  }
}

bool emulate_all(const EmulateRequest& request) {
  if (request.number("verbose") != 0) set_log_sink([](Severity, const std::string& line) { print_line(line); });
  const EmulatedGpu gpu(request.number("gpu"));
  bool right = true;
  for (const std::string& model : request.models) {
    right = succeeds(model, [&] { return emulate_model(model, request); }) && right;
  }
  return right;
}

}  // namespace
}  // namespace ingot::emulation

int main(int argc, char** argv) {
  using namespace ingot::emulation;  // NOLINT(google-build-using-namespace)
  return succeeds("emulate", [&] { return emulate_all(parse_request({argv + 1, argv + argc})); }) ? 0 : 1;
}
