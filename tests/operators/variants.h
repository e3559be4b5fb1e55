#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"

namespace ingot::test {

/// One way to build a case.
struct Variant {
  std::string name;
  DType arithmetic = DType::kFloat32;
  /// Whether the case's open extents are symbols, so that one compilation serves several sizes.
  bool dynamic = false;
  /// What 16-bit values are divided by as they are stored.
  float scale = 1;
  /// Whether those symbols may also be huge, so that kernels must count in 64 bits.
  bool wide = false;
};

const std::vector<Variant>& all_variants();

/// Whether it has a node whose operands can be narrowed.
bool has_products(const Graph& graph);

/// Narrows the graph as the precision stage might, by the ranges that its values take on `inputs`.
void annotate(Graph& graph, const Variant& variant, const std::vector<Tensor>& inputs, const Bindings& bindings);

}  // namespace ingot::test
