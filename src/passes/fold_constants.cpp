#include <algorithm>

#include "graph/interpreter.h"
#include "graph/ops/matmul.h"
#include "graph/ops/views.h"
#include "passes/match.h"
#include "passes/rules.h"

namespace ingot::passes {
namespace {

// A result may outgrow its operands up to this many elements. An Expand costs nothing at run time, so it gets less.
constexpr std::int64_t kMaxGrownElements = 1 << 20;
constexpr std::int64_t kMaxExpandedElements = 1 << 12;

/// Mapped weights cost no memory until they are copied, and a MatMul reads them either way round.
bool only_transposes_weights(const Node& node) {
  const auto* transpose = node.as<Transpose>();
  const Value* result = node.output();
  if (transpose == nullptr || result->rank() < 2 || result->is_graph_output()) return false;
  return transpose->order == matrix_transposition(result->rank()) &&
         std::all_of(result->uses().begin(), result->uses().end(),
                     [](const Use& use) { return use.node->as<MatMul>() != nullptr && use.operand == 1; });
}

}  // namespace

bool is_worth_folding(const Node& node) {
  std::int64_t read = 0;
  for (const Value* input : node.inputs()) {
    if (input->constant() == nullptr) return false;
    read += input->constant()->size();
  }
  const std::int64_t limit = std::max(read, node.as<Expand>() != nullptr ? kMaxExpandedElements : kMaxGrownElements);
  for (const Value* output : node.outputs()) {
    if (!is_static(output->shape()) || element_count(output->shape()).constant() > limit) return false;
  }
  return !node.outputs().empty() && !only_transposes_weights(node);
}

Values fold_constants(const Node& node, GraphBuilder& build) {
  std::vector<Tensor> inputs;
  for (const Value* input : node.inputs()) inputs.push_back(*input->constant());
  std::vector<Tensor> results;
  try {
    Bindings bindings;
    results = evaluate(node, inputs, bindings);
  } catch (const Error& fault) {
    if (fault.code() == ErrorCode::kCancelled) throw;
    return {};  // An attribute, such as the start of a Slice, is open until the engine runs.
  }
  Values constants;
  for (Tensor& result : results) constants.push_back(build.constant(std::move(result)));
  return constants;
}

}  // namespace ingot::passes
