#pragma once

#include <functional>
#include <vector>

#include "graph/graph.h"

namespace ingot {

/// Nodes that run as one kernel: an anchor, with the pointwise nodes that it computes as it loads and as it stores.
/// The loads are the nodes that the anchor depends on, and the stores are all the others: in conv(x) + a * b, the
/// product is a store too. No node serves both sides.
struct Fusion {
  enum class Kind {
    kView,       ///< One Reshape, Transpose, Slice, Expand or Concat, which may need no kernel at all.
    kPointwise,  ///< Pointwise, Cast, Iota and ExtentValues nodes whose results broadcast to `shape`.
    kReduction,  ///< The same, with Reduce and Statistics nodes that all take `shape` and reduce `axes`.
    kAnchored,   ///< Any other operator, and the pointwise nodes around it. Stores have the anchor's shape.
  };

  Kind kind = Kind::kPointwise;
  /// For kView and kAnchored.
  Node* anchor = nullptr;
  /// All of them, in an order in which they can run.
  std::vector<Node*> nodes;
  /// What it reads from memory, constants included.
  Values inputs;
  /// What it writes. Each has `shape`, or in a reduction possibly `shape` with `axes` reduced.
  Values outputs;
  Shape shape;
  std::vector<int> axes;
};

/// What a target's kernels can absorb.
struct FusionPolicy {
  /// Whether pointwise nodes may follow this anchor inside its kernel.
  std::function<bool(const Node& anchor)> fuses_stores;
  /// Whether pointwise nodes may compute this operand of the anchor inside its kernel.
  std::function<bool(const Node& anchor, int operand)> fuses_loads;
  /// Whether the kernel of this Reduce or Statistics node holds whole rows, so that its results can be broadcast over
  /// them, and reduced again, in the same kernel. Otherwise only nodes of the reduced shape follow it.
  std::function<bool(const Node& reduction)> holds_rows;
};

/// Covers the graph with fusions, in an order in which they can run, in about linear time. The graph is not changed.
std::vector<Fusion> plan_fusions(Graph& graph, const FusionPolicy& policy);

/// Rewrites Softmax and Normalize as Reduce or Statistics nodes and pointwise nodes, which fuse with their
/// neighbours. Where `holds_rows` is true of the node, it uses Reduce twice; elsewhere, Statistics once. The values
/// in between are FP32 (or float64) and not narrowed; the result keeps its storage.
void split_normalizations(Graph& graph, const std::function<bool(const Node& node)>& holds_rows);

}  // namespace ingot
