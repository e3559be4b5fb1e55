#include "passes/checks.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "graph/interpreter.h"
#include "ingot/log.h"
#include "passes/simplify.h"
#include "sketch/compare.h"

namespace ingot::test {
namespace {

std::string label(const Node& node) {
  const auto* pointwise = node.as<Pointwise>();
  return pointwise != nullptr ? to_string(pointwise->fn) : std::string(node.op().name());
}

template <class Items, class Item>
bool holds(const Items& items, const Item& item) {
  return std::find(items.begin(), items.end(), item) != items.end();
}

bool stretches_to(const Shape& shape, const Shape& whole) {
  return shape.size() <= whole.size() && std::equal(shape.rbegin(), shape.rend(), whole.rbegin(),
                                                    [](const Extent& a, const Extent& b) { return a == 1 || a == b; });
}

void expect_valid_anchored(const Fusion& fusion, const FusionPolicy& policy) {
  std::set<const Node*> loads{fusion.anchor};
  for (auto node = fusion.nodes.rbegin(); node != fusion.nodes.rend(); ++node) {
    for (int operand = 0; operand < static_cast<int>((*node)->inputs().size()); ++operand) {
      const Node* producer = (*node)->input(operand)->producer();
      if (!loads.contains(*node) || !holds(fusion.nodes, producer)) continue;
      EXPECT_TRUE(*node != fusion.anchor || policy.fuses_loads(**node, operand));
      loads.insert(producer);
    }
  }
  for (const Node* node : fusion.nodes) {
    if (node == fusion.anchor) continue;
    if (loads.contains(node)) {
      EXPECT_FALSE(holds(fusion.outputs, node->output()));
      for (const Use& use : node->output()->uses()) EXPECT_TRUE(loads.contains(use.node));
    } else {
      EXPECT_TRUE(policy.fuses_stores(*fusion.anchor));
      EXPECT_TRUE(stretches_to(node->output()->shape(), fusion.shape));
    }
  }
}

void expect_valid_reduction(const Fusion& fusion, const FusionPolicy& policy, const Shape& reduced) {
  std::vector<const Node*> reductions;
  std::set<const Node*> followers;
  for (const Node* node : fusion.nodes) {
    if (node->as<Reduce>() != nullptr || node->as<Statistics>() != nullptr) {
      EXPECT_TRUE(node->input(0)->shape() == fusion.shape && node->output()->shape() == reduced);
      reductions.push_back(node);
      followers.insert(node);
    }
    for (const Value* input : node->inputs()) {
      if (followers.contains(input->producer())) followers.insert(node);
    }
  }
  ASSERT_FALSE(reductions.empty());
  if (std::all_of(reductions.begin(), reductions.end(), [&](const Node* node) { return policy.holds_rows(*node); }))
    return;
  EXPECT_EQ(reductions.size(), 1);
  for (const Node* node : followers) EXPECT_TRUE(node->output()->shape() == reduced);
}

}  // namespace

std::string outline(const Graph& graph) {
  std::vector<std::string> labels;
  for (const Node& node : graph.nodes()) labels.push_back(label(node));
  return join(labels, " ");
}

void expect_same_results(Sketch& s, const Graph& changed) {
  verify(changed);
  for (const Bindings& bindings : s.runs()) {
    const std::vector<Tensor> inputs = s.draw_inputs(bindings);
    const std::string problem = mismatch(interpret(changed, inputs, bindings), interpret(s.graph(), inputs, bindings),
                                         tolerances_for(s.graph(), bindings));
    ASSERT_TRUE(problem.empty()) << problem << to_string(s.graph()) << "became\n" << to_string(changed);
  }
}

std::string simplified(const Drawing& draw) {
  std::string result;
  for (const bool dynamic : {false, true}) {
    Sketch s(dynamic);
    if (Value* last = draw(s)) s.output(last);
    Graph graph = s.graph().clone();
    set_log_sink([](Severity /*severity*/, const std::string& line) { ADD_FAILURE() << line; });
    simplify(graph);
    set_log_sink(nullptr);
    expect_same_results(s, graph);
    if (dynamic && outline(graph) != result) return result + ", but dynamic: " + outline(graph);
    result = outline(graph);
    if (!s.has_open_extents()) break;
  }
  return result;
}

FusionPolicy typical_policy() {
  return {.fuses_stores = [](const Node& /*anchor*/) { return true; },
          .fuses_loads = [](const Node& /*anchor*/, int /*operand*/) { return false; },
          .holds_rows =
              [](const Node& node) {
                const int last = node.input(0)->rank() - 1;
                if (const auto* softmax = node.as<Softmax>()) return softmax->axis == last;
                if (const auto* normalize = node.as<Normalize>()) return normalize->axes == std::vector{last};
                return node.as<Reduce>() != nullptr && node.as<Reduce>()->axes == std::vector{last};
              }};
}

void expect_valid_fusions(const Graph& graph, const FusionPolicy& policy, const std::vector<Fusion>& fusions) {
  std::set<const Value*> in_memory;
  std::set<const Node*> covered;
  for (const Fusion& fusion : fusions) {
    for (const Value* input : fusion.inputs) EXPECT_TRUE(input->producer() == nullptr || in_memory.contains(input));
    std::set<const Value*> at_hand(fusion.inputs.begin(), fusion.inputs.end());
    for (const Node* node : fusion.nodes) {
      EXPECT_TRUE(covered.insert(node).second);
      for (const Value* input : node->inputs()) EXPECT_TRUE(at_hand.contains(input)) << describe(*node);
      at_hand.insert(node->outputs().begin(), node->outputs().end());
    }
    Shape reduced = fusion.shape;
    for (const int axis : fusion.axes) reduced[axis] = 1;
    EXPECT_FALSE(fusion.outputs.empty());
    for (const Value* output : fusion.outputs) {
      EXPECT_TRUE(at_hand.contains(output) && (output->shape() == fusion.shape || output->shape() == reduced));
      in_memory.insert(output);
    }
    if (fusion.kind == Fusion::Kind::kAnchored) expect_valid_anchored(fusion, policy);
    if (fusion.kind == Fusion::Kind::kReduction) expect_valid_reduction(fusion, policy, reduced);
    EXPECT_TRUE(fusion.kind != Fusion::Kind::kView || fusion.nodes.size() == 1);
  }
  EXPECT_EQ(covered.size(), graph.nodes().size());
  for (const Value* output : graph.outputs()) EXPECT_TRUE(output->producer() == nullptr || in_memory.contains(output));
}

std::string kernels(Graph& graph, const FusionPolicy& policy) {
  const std::vector<Fusion> fusions = plan_fusions(graph, policy);
  expect_valid_fusions(graph, policy, fusions);
  std::vector<std::string> outlines;
  for (const Fusion& fusion : fusions) {
    std::vector<std::string> labels;
    for (const Node* node : fusion.nodes)
      labels.push_back(label(*node) + (holds(fusion.outputs, node->output()) ? "*" : ""));
    if (fusion.kind != Fusion::Kind::kView) outlines.push_back(join(labels, " "));
  }
  return join(outlines, " | ");
}

}  // namespace ingot::test
