#include "passes/simplify.h"

#include "graph/origins.h"
#include "passes/rules.h"

namespace ingot {
namespace {

passes::Rules joined(std::initializer_list<passes::Rules> sets) {
  passes::Rules all;
  for (const passes::Rules& rules : sets) all.insert(all.end(), rules.begin(), rules.end());
  return all;
}

}  // namespace

void simplify(Graph& graph, const SimplifyOptions& options) {
  using namespace passes;  // NOLINT(google-build-using-namespace): the pipeline names little else.
  graph.remove_dead();
  Rewriter rewriter(graph, options);
  const auto run = [&](std::initializer_list<Rules> sets) {
    rewriter.sweep(joined({arithmetic_rules(), view_rules(), joined(sets)}));
    merge_duplicates(rewriter);
  };

  run({});
  // Patterns come before the rules that would fold their scales away or move their views.
  run({spelled_out_rules(), attention_rules()});
  run({absorbing_rules()});
  merge_sibling_products(rewriter);
  run({view_moving_rules(), absorbing_rules()});
  // Both arms of a residual bring a slice to where they part, and only as one can those go further.
  run({slice_moving_rules()});
  run({slice_moving_rules()});

  graph.remove_dead();
  for (Node& node : graph.nodes()) drop_repeated_origins(node.origins);
}

}  // namespace ingot
