#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "graph/graph.h"

namespace ingot::onnx {

/// A number that is known once shapes are. Exporters scale extents in floating point, hence the denominator.
struct Ratio {
  Extent numerator;
  std::int64_t denominator = 1;
};

/// In row-major order, with nothing where only the data decides.
using Elements = std::vector<std::optional<Ratio>>;

/// 1 where a < b, otherwise 0.
Extent less_than(const Extent& a, const Extent& b);

/// Follows arithmetic on shapes through a graph, element by element.
class KnownElements {
 public:
  /// Shapes are short. Larger tensors are not followed.
  static constexpr std::int64_t kMostElements = 128;

  /// Nothing unless the value is small and its shape is fixed.
  std::optional<Elements> of(const Value& value) const;
  void set(const Value& value, Elements elements) { elements_[&value] = std::move(elements); }
  /// What follows for a node's first result. Nothing if none of its elements is known.
  std::optional<Elements> derive(const Node& node) const;

 private:
  std::unordered_map<const Value*, Elements> elements_;
};

}  // namespace ingot::onnx
