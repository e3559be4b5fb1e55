#include "engine/support.h"

#include <algorithm>
#include <filesystem>

#include "base/file.h"
#include "graph/ops/matmul.h"

namespace ingot {

Tensor patterned(const Dims& dims, int seed) {
  Tensor tensor(DType::kFloat32, dims);
  std::uint32_t state = 12345 + seed * 7919;
  for (float& element : tensor.as<float>()) {
    state = state * 1664525 + 1013904223;
    element = static_cast<float>(state >> 8) / (1 << 23) - 1;
  }
  return tensor;
}

Tensor floats(const Dims& dims, const std::vector<float>& values) {
  return Tensor::borrow(DType::kFloat32, dims, values.data()).clone();
}

std::vector<float> elements(const Tensor& tensor) {
  const Tensor converted = tensor.converted(DType::kFloat32);
  return {converted.as<float>().begin(), converted.as<float>().end()};
}

Value* add_named(Graph& graph, const std::string& name, Op op, Values inputs) {
  Node* node = graph.add_node(std::move(op), std::move(inputs));
  node->origins = {name};
  node->output()->name = name;
  return node->output();
}

Value* add_named(Graph& graph, const std::string& name, Fn fn, Values inputs) {
  return add_named(graph, name, Pointwise{fn}, std::move(inputs));
}

Graph dense_layer() {
  Graph graph;
  Value* x = graph.add_input("x", {DType::kFloat32, {Extent::of({"batch", 1, 2, 8}), 4}});
  Value* product = add_named(graph, "product", MatMul{}, {x, graph.add_constant(patterned({4, 3}, 1), "weights")});
  Value* sum = add_named(graph, "bias", Fn::kAdd, {product, graph.add_constant(patterned({3}, 2))});
  graph.add_output("y", add_named(graph, "relu", Fn::kRelu, {sum}));
  return graph;
}

Engine build_graph(const Graph& graph, BuildOptions options, std::vector<TargetChain> chains) {
  if (options.target == "auto") options.target = "reference";
  return build_engine([&](NamedTensors&) { return graph.clone(); }, "test.onnx", options, std::move(chains));
}

testing::AssertionResult fails(const std::function<void()>& call, ErrorCode code,
                               std::initializer_list<std::string_view> words) {
  try {
    call();
  } catch (const Error& fault) {
    const std::string text = fault.what();
    if (fault.code() != code) return testing::AssertionFailure() << "the code is wrong: " << text;
    for (const std::string_view word : words) {
      if (text.find(word) == std::string::npos)
        return testing::AssertionFailure() << "no '" << word << "' in: " << text;
    }
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

Warnings::Warnings() {
  set_log_sink([this](Severity severity, const std::string& line) {
    if (severity == Severity::kWarning) lines.push_back(line);
  });
}

Warnings::~Warnings() { set_log_sink(nullptr); }

ScratchFolder::ScratchFolder() : path_(testing::TempDir() + "ingot-XXXXXX") {
  ensure(mkdtemp(path_.data()) != nullptr, "a scratch folder can be made");
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::vector<std::string> ScratchFolder::names() const {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(path_)) names.push_back(entry.path().filename());
  std::sort(names.begin(), names.end());
  return names;
}

std::string ScratchFolder::write(const std::string& name, std::string_view bytes) const {
  std::string path = *this / name;
  std::filesystem::create_directories(std::filesystem::path(path).parent_path());
  AtomicFileWriter file(path);
  file.write(bytes);
  file.commit();
  return path;
}

std::string read_file(const std::string& path) { return std::string(MappedFile::open(path)->bytes()); }

std::optional<std::string> PickyTarget::refusal(const Node& node) const {
  for (const std::string& origin : node.origins) {
    if (refuses.contains(origin)) return title + " dislikes it";
  }
  return std::nullopt;
}

CompiledStage PickyTarget::compile(Graph graph, const BuildOptions& options) const {
  ++compilations;
  for (const Node& node : graph.nodes()) {
    for (const std::string& origin : node.origins) {
      if (refuses_late.contains(origin)) throw NodesRefused({origin}, "all its tactics failed");
    }
  }
  CompiledStage stage = make_reference_target()->compile(std::move(graph), options);
  stage.architecture = title;
  if (after_compiling) after_compiling(stage, options);
  return stage;
}

}  // namespace ingot
